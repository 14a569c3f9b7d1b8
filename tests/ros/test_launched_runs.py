"""What launches store, and which runs they leave alone."""

import pytest
from stored import contents
from support import CONFIG, an_attempt
from test_launches import launch  # noqa: F401

from grasp_suck.learning.models import fingerprint
from grasp_suck.ros.bags import read_attempts
from grasp_suck.runs.folder import Run
from grasp_suck.runs.settings import run_settings
from grasp_suck.runs.writer import RunWriter


def test_a_launch_stores_each_attempts_context_in_the_run_and_its_bags(launch, tmp_path, shipped):  # noqa: F811
    with launch("sim.launch", "attempts:=2", "count:=3", "tools:=gripper") as process:
        assert process.wait(200) == 0
    with Run(tmp_path / "my run") as run:
        stored, settings = [run.attempt(1), run.attempt(2)], run_settings(run)
        assert run.capture(1).color.shape == run.capture(2).color.shape == (320, 320, 3)
    assert (list(settings.cell.tools), settings.tools) == (list(CONFIG.tools), ("gripper",))
    recorded = [each for each, _ in read_attempts(sorted(tmp_path.glob("my run/bags/*")))]
    for first, _ in (stored, recorded):
        assert (first.source, first.config.sim.count) == ("pybullet", 3)
        assert first.action.weights == fingerprint(shipped)
        assert first.pose[:3, 3] == pytest.approx(first.action.target, abs=0.03)


@pytest.mark.parametrize("file", ["sim.launch", "twin.launch"])
def test_a_robots_run_is_left_alone(launch, tmp_path, file):  # noqa: F811
    with RunWriter(tmp_path / "my run", CONFIG, source="robot") as run:
        run.append(an_attempt())
    before = contents(run.path)
    with launch(file, "attempts:=2") as process:
        process.wait(100)
        assert "holds robot attempts" in process.said()
    assert contents(run.path) == before and not (run.path / "twin").exists()
