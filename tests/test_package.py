"""The package as a whole: its layers, and the tools built on the loop."""

import ast
import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import CONFIG, ROOT, SPACE, cli

import grasp_suck_sim.environment  # noqa: F401  (registers the environment)
from grasp_suck_sim.evaluation import BinResult, Score, summarize

ROS = {
    "rospy",
    "rosbag",
    "rosgraph",
    "tf2_ros",
    "tf2_py",
    "std_srvs",
    "grasp_suck.msg",
    "grasp_suck.srv",
    "grasp_suck.ros",
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_dependencies_point_inward():
    for path in (ROOT / "src/grasp_suck").rglob("*.py"):
        layer = path.relative_to(ROOT / "src/grasp_suck").parts[0]
        banned = (
            {"pybullet"}
            | (set() if layer in ("ros", "cli") else ROS)
            | (set() if layer == "cli" else {"grasp_suck_sim"})
        )
        if layer in (
            "perception",
            "cell",
            "robot",
            "core",
            "app",
            "drivers",
            "loop.py",
            "actions.py",
            "config.py",
        ):
            banned |= {"torch", "grasp_suck.learning", "grasp_suck.runs"}
        assert not [
            name for name in imports(path) for ban in banned if f"{name}.".startswith(f"{ban}.")
        ], path


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("grasp_suck.ros.executor, grasp_suck.teaching", "torch pybullet"),
        ("grasp_suck.learning.online, grasp_suck.api", "rospy pybullet open3d ray"),
        ("grasp_suck.cli.simulate", "ray rospy"),
        ("grasp_suck.cli.main", "numpy pydantic"),
    ],
)
def test_what_is_not_imported(module, absent):
    code = (
        f"import sys, {module}; print([name for name in '{absent}'.split() if name in sys.modules])"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "[]\n"
    )


@pytest.mark.parametrize("module", ["grasp_suck.ros.predictor", "grasp_suck.api"])
def test_pytorch_is_imported_after_its_caches_are_capped(module):
    hook = "lambda event, what: event == 'import' and what[0] == 'torch' and print(*os.environ)"
    code = f"import os, sys; os.environ.clear(); sys.addaudithook({hook}); import {module}"
    assert b"LRU_CACHE_CAPACITY" in subprocess.check_output([sys.executable, "-c", code])


def test_help_and_bad_flags():
    assert "evaluate" in cli("--help").stdout and "--bins" in cli("evaluate", "--help").stdout
    done = cli("evaluate", "--bins", "0")
    assert done.returncode == 2 and done.stderr.count("\n") == 1


def test_the_benchmarks_arithmetic():
    scores = [
        Score("gripper", 0.95, 2, True, True, 0.5),
        Score("gripper", 0.55, 0, False, False, 0.5),
        Score("push", 0, 0, False, False, 1),
    ]
    result = summarize([BinResult(4, scores)], CONFIG.times)
    assert (result["success_rate"], result["cleared"], result["double_picks"]) == (0.5, 0.5, 1)
    assert result["picks_per_hour"] == pytest.approx(3600 / (7 + 4 + 4 + 6 + 2))
    assert result["calibration_error"] == pytest.approx((0.05 + 0.55) / 2)


def test_the_shipped_model_beats_a_random_policy(command):
    learned, random = (
        json.loads(command("evaluate", "--bins", 2, "--policy", name, "--json"))
        for name in ("learned", "random")
    )
    assert learned["success_rate"] > 0.7 > 0.45 > random["success_rate"]


def test_another_bin_and_other_tools_need_only_configuration(command, tmp_path):
    (tmp_path / "c.yaml").write_text(
        "workspace: {x: [0.6, 1.0], y: [-0.45, -0.17], z: [0.05, 0.3], wall_height: "
        "0.08}\nsim: {count: 4}\n"
        "tools:\n  small_cup: null\n  bag_cup: null\n  gripper: {opening: 0.06}\n"
        "  middle_cup: {kind: cup, length: 0.6, shaft_radius: 0.008, diameter: 0.03, "
        "pressure: 50e3,\n"
        "               conforms: 0.005, max_tilt: 30, leaky_force: 0.3, hold_threshold: 430}\n"
    )
    result = json.loads(command("evaluate", "--config", tmp_path / "c.yaml", "--bins", 3, "--json"))
    assert result["per_tool"]["middle_cup"]["successes"] > 0 and result["cleared"] > 0.5


def test_the_gymnasium_environment():
    env = gymnasium.make(
        "GraspSuck-v0", config=CONFIG.changed({"sim": {"count": 3}}), render_mode="rgb_array"
    )
    check_env(env.unwrapped)
    observation, _ = env.reset(seed=0)
    assert env.step(np.array([0, *np.argwhere(observation["objects"] == 0)[0], 0]))[1] == -15
    rewards, done = [], False
    while not done:
        top = np.unravel_index(
            (observation["height"] * observation["objects"]).argmax(), SPACE.shape
        )
        observation, reward, *ends, _ = env.step(np.array([2, *top, 3 * len(rewards)]))
        rewards, done = [*rewards, reward], any(ends)
    assert len(rewards) <= 5 and {5, -5} & set(rewards)
