"""From a wheel, from a git URL, and into a catkin install space."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import ROOT, SPACE, overhead_frame, ros_environment


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as a repository of its own."""
    folder = tmp_path_factory.mktemp("workspace") / "src/grasp_suck"
    shutil.copytree(
        ROOT,
        folder,
        ignore=lambda at, names: [
            n
            for n in names
            if n[0] == "."
            or n in ("__pycache__", "docs", "tests", "build")
            or (n == "runs" and at == str(ROOT))
        ],
    )
    for words in (
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@localhost commit -qm test",
    ):
        subprocess.run(["git", *words.split()], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_works_outside_the_checkout_without_ros(clone, tmp_path, route):
    pip = [sys.executable, "-m", "pip", "-q"]
    flags = ["--no-deps", "--no-build-isolation", "--no-index"]
    source = f"git+file://{clone}"
    if route == "wheel":
        subprocess.run([*pip, "wheel", *flags, "-w", tmp_path, clone], check=True)
        (source,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", *flags, "--target", tmp_path / "site", source], check=True)
    (tmp_path / "site/rospy.py").write_text("raise ImportError('no ROS here')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}

    def installed(*words):
        return subprocess.run(
            [*map(str, words)],
            cwd=tmp_path,
            env=environment,
            check=True,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout

    assert str(tmp_path) in installed(
        sys.executable, "-c", "from grasp_suck.assets import MODEL; print(MODEL)"
    )
    frame, program = overhead_frame(), tmp_path / "site/bin/grasp-suck"
    np.save(tmp_path / "d.npy", frame.depth)
    np.savetxt(tmp_path / "k.txt", frame.intrinsics.matrix)
    np.savetxt(tmp_path / "p.txt", frame.T_base_camera)
    Image.fromarray(frame.color).save(tmp_path / "c.png")
    files = "--color c.png --depth d.npy --intrinsics k.txt --camera-pose p.txt"
    assert json.loads(
        installed(
            program,
            "predict",
            *files.split(),
            "--workspace",
            *SPACE.x,
            *SPACE.y,
            *SPACE.z,
            "--json",
        )
    )["tool"]
    assert (
        json.loads(installed(program, "train", "--run", "run", "--attempts", 2, "--json"))[
            "updates"
        ]
        == 4
    )
    assert json.loads(installed(program, "evaluate", "--bins", 1, "--json"))["cleared"] > 0.5


def test_sim_launch_works_from_an_install_space_of_the_users_own(clone, tmp_path):
    workspace = clone.parents[1]
    own = ("CMAKE_PREFIX_PATH", "ROS_PACKAGE_PATH", "PYTHONPATH", "ROS_IP")
    environment = {key: value for key, value in ros_environment(tmp_path).items() if key not in own}
    script = (
        f"catkin_make install -DPYTHON_EXECUTABLE={sys.executable} && rm -r build devel && . "
        "install/setup.bash && "
        "python -c 'import grasp_suck.api as a; print(a.__file__)' && echo ROS_IP=$ROS_IP && "
        "roslaunch -p ${ROS_MASTER_URI##*:} grasp_suck sim.launch run:=run attempts:=2"
    )
    done = subprocess.run(
        ["bash", "-c", script],
        cwd=workspace,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert f"{workspace}/install/lib" in done.stdout and "ROS_IP=127.0.0.1" in done.stdout, (
        done.stdout + done.stderr
    )
    assert (
        "finished with 2 attempts" in done.stdout and (workspace / "run/attempts.sqlite").exists()
    )
