"""Whole launches, as a user starts and ends them."""

import contextlib
import json
import signal
import subprocess
import sys

import cv2
import pytest
from support import ROOT, ros_environment, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from grasp_suck.runs.folder import Run


@pytest.fixture
def launch(tmp_path):
    """Starts a launch file in `tmp_path`, where relative paths must then be resolved."""
    environment, log = ros_environment(tmp_path) | {"PWD": str(tmp_path)}, tmp_path / "output"

    @contextlib.contextmanager
    def start(file, *arguments, config=None):
        if config:
            (tmp_path / "c.yaml").write_text(config)
            arguments += ("config:=c.yaml",)
        port = environment["ROS_MASTER_URI"].rpartition(":")[2]
        command = ["roslaunch", "-p", port, "grasp_suck", file, "run:=my run", *arguments]
        with log.open("w") as output:
            process = subprocess.Popen(
                command, cwd=tmp_path, env=environment, stdout=output, stderr=subprocess.STDOUT
            )
        process.said = log.read_text
        process.run = lambda *words: subprocess.run(
            words, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=100
        )
        process.call = lambda name: process.run("rosservice", "call", name)
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(40)
        assert "Traceback" not in log.read_text() and "escalating" not in log.read_text(), (
            log.read_text()
        )

    return start


def test_it_exits_by_itself_and_its_bags_are_of_use(launch, command, tmp_path):
    with launch("sim.launch", "attempts:=8", "count:=4") as process:
        assert process.wait(200) == 0
    report = json.loads(command("report", tmp_path / "my run", "--json"))
    bags = sorted(tmp_path.glob("my run/bags/*"))
    assert report["attempts"] == 8 and report["updates"] > 0 and len(bags) == report["episodes"] > 1
    for bag in bags:
        assert (
            "grasp_suck/Attempt"
            in subprocess.run(
                ["rosbag", "info", bag], capture_output=True, text=True, check=True
            ).stdout
        )

    statistics = json.loads(command("bag", *bags, "--video", tmp_path / "v.mp4", "--json"))
    assert (statistics["attempts"], statistics["successes"]) == (8, report["successes"])
    assert cv2.VideoCapture(str(tmp_path / "v.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 64
    frames = json.loads(command("replay", bags[0], "--json"))["frames"]
    assert (
        len(frames) == json.loads(command("bag", bags[0], "--json"))["attempts"]
        and frames[0]["tool"]
    )
    assert "cannot read the bag" in command("bag", tmp_path / "output", fails=True)

    board = EventAccumulator(str(tmp_path / "my run/tensorboard")).Reload()
    assert {"learning/loss", "picking/success_rate"} < set(board.Tags()["scalars"])


def test_trials_have_a_bag_each_and_overwrite_nothing(launch, command, tmp_path):
    for label in ("known", "=1+1"):
        with launch(
            "sim.launch",
            "trials:=2",
            f"label:={label}",
            "count:=2",
            "adapt:=failures",
            "tools:=gripper",
        ) as process:
            assert process.wait(200) == 0
    trials = json.loads(command("trials", tmp_path / "my run", "--json"))["trials"]
    assert [trial["label"] for trial in trials] == ["known"] * 2 + ["=1+1"] * 2
    assert all(trial["attempts"] <= 4 and trial["result"] in ("pass", "fail") for trial in trials)
    assert all(
        (tmp_path / "my run" / trial["bag"]).exists() for trial in trials if trial["attempts"]
    )
    assert set(json.loads(command("report", tmp_path / "my run", "--json"))["per_tool"]) == {
        "gripper"
    }


def test_two_cells_share_one_predictor(launch, tmp_path):
    with launch("fleet.launch", "attempts:=14") as process:
        assert process.wait(300) == 0
    with Run(tmp_path / "my run") as run:
        episodes = [row.episode for row in run.rows()]
        assert run.update_count() > 0
    assert episodes != sorted(episodes, key=episodes.index), (
        "the two cells' attempts are interleaved"
    )
    assert process.said().count("predictor (grasp_suck/predictor)") == 1


def test_a_streak_of_failures_pauses_and_stop_ends_the_launch(launch):
    config = "limits: {failure_streak: 3}\nsim: {force_scale: {bag_cup: 0}}"
    with launch("sim.launch", "tools:=bag_cup", config=config) as process:
        wait_until(lambda: "3 picks failed in a row" in process.said())
        process.call("executor/stop")
        assert process.wait(60) == 0 and process.said().count(": failure") == 3


def test_a_second_launch_is_refused_and_the_first_works_on(launch, tmp_path):
    with launch("sim.launch", "attempts:=6", "paused:=true") as first:
        wait_until(lambda: "ready" in first.said())
        second = first.run("roslaunch", "grasp_suck", "sim.launch", "run:=other")
        assert "is already running" in second.stderr
        wait_until(lambda: first.run("rosparam", "get", "grasp_suck/run").stdout == "my run\n")
        first.call("executor/start")
        assert first.wait(200) == 0
    assert "finished with 6 attempts" in first.said() and not (tmp_path / "other").exists()


def test_low_disk_pauses_before_any_attempt_and_ctrl_c_is_clean(launch):
    with launch("sim.launch", config="limits: {min_free_disk_mb: 1e12}") as process:
        wait_until(lambda: "MB is free" in process.said())
    assert "attempt 1" not in process.said()


@pytest.mark.parametrize(
    ("file", "arguments", "config", "cause"),
    [
        ("sim.launch", [], "learning: {discont: 1}", "unknown key 'learning.discont'"),
        ("sim.launch", ["model:=output"], None, "not a grasp_suck model"),
        ("robot.launch", [f"config:={ROOT}/config/twin.yaml"], None, "address has no default"),
    ],
)
def test_wrong_input_ends_the_launch_with_its_cause(launch, file, arguments, config, cause):
    with launch(file, *arguments, config=config) as process:
        process.wait(100)
    assert cause in process.said()


def test_a_launch_in_which_no_attempt_works_exits_with_an_error(launch):
    with launch("sim.launch", "attempts:=3", config="motion: {travel_height: 1.2}") as process:
        assert process.wait(200) == 1
    assert "every attempt faulted or was refused" in process.said()


def test_kills_lose_nothing(tmp_path):
    command = [sys.executable, ROOT / "benchmarks/kills.py", "--kills", "4", "--folder", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert (result["lost"], result["doubled"], result["resumed"], result["bags_left_open"]) == (
        0,
        0,
        4,
        0,
    )
