import subprocess

import pytest
from support import ROOT, free_port, ros_environment


@pytest.mark.parametrize("name", ["sim", "twin", "faults", "sensors"])
def test_rostest(name, tmp_path):
    command = ["rostest", ROOT / f"tests/ros/{name}.test", f"run:={tmp_path}/run"]
    command += [f"port:={free_port()}"] if name != "sim" else []
    done = subprocess.run(
        command, env=ros_environment(tmp_path), capture_output=True, text=True, timeout=700
    )
    assert done.returncode == 0 and "RESULT: SUCCESS" in done.stdout, (
        done.stdout[-6000:] + done.stderr[-3000:]
    )
    assert " * TESTS: 0" not in done.stdout
