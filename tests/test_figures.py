"""A figure means what it says."""

import json
from dataclasses import replace

import pytest
from stored import SMALL
from support import CONFIG, an_attempt

from grasp_suck.actions import Outcome, Primitive
from grasp_suck.learning.models import fingerprint
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.runs.folder import Run, checkpoints
from grasp_suck.runs.writer import RunWriter

FIGURES = ("attempts", "success_rate", "cleared", "per_tool")
WORN = "sim: {count: 2, image: [200, 200], force_scale: {small_cup: 0}}\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score(command, *flags):
    return json.loads(command("evaluate", "--bins", 1, "--json", *flags))


def test_a_run_is_scored_in_its_own_cell_unless_told_otherwise(command, tmp_path):
    (tmp_path / "worn.yaml").write_text(WORN)
    (tmp_path / "small.yaml").write_text(SMALL)
    flags = ("--config", "worn.yaml", "--tools", "small_cup")
    command("train", "--run", "run", "--attempts", 1, *flags)
    own, told = score(command, "--model", "run"), score(command, "--model", "run", *flags)
    assert (own["cell"], own["objects"], own["cleared"]) == ("that of run", "novel", 0)
    assert told["cell"] == "worn.yaml" and all(own[key] == told[key] for key in FIGURES)
    assert score(command, "--model", "run", "--config", "small.yaml")["cleared"] > 0
    latest = checkpoints(tmp_path / "run")[-1]
    printed = command("evaluate", "--model", latest, "--bins", 1, "--tools", "bag_cup")
    assert f"cell: that of {tmp_path / 'run'}, with bag_cup" in printed


def test_a_robots_run_is_scored_without_its_cameras_files(command, tmp_path):
    changes = {"camera": {"background": "empty_bin.npy"}, "sim": {"count": 1}}
    config = CONFIG.changed(changes)
    with RunWriter(tmp_path / "run", config, source="robot") as run:
        OnlineAgent(run, config, None, 0).store(an_attempt())
    assert score(command, "--model", "run")["cleared"] == 1


def test_an_evaluation_keeps_its_attempts_apart_from_training(command, tmp_path, shipped):
    (tmp_path / "small.yaml").write_text(SMALL)
    alone = score(command, "--config", "small.yaml")
    kept = score(command, "--config", "small.yaml", "--run", "test")
    assert all(alone[key] == kept[key] for key in FIGURES)
    report = json.loads(command("report", "test", "--image", "pick.png", "--json"))
    assert (report["attempts"], report["updates"]) == (kept["attempts"], 0)
    with Run(tmp_path / "test") as run:
        assert run.attempt(1).action.weights == fingerprint(shipped) and run.capture(1)
        assert run.attempt(1).config.sim.objects == "novel"
    assert "run of evaluation" in command("train", "--run", "test", "--attempts", 99, fails=True)
    score(command, "--config", "small.yaml", "--run", "baseline", "--policy", "heuristic")
    with Run(tmp_path / "baseline") as run:
        assert run.attempt(1).action.weights == "heuristic"


def test_every_attempt_is_in_a_count_of_the_report(command, run, tmp_path):
    for outcome in (Outcome.SUCCESS, Outcome.INVALID, Outcome.UNKNOWN):
        run.append(an_attempt(outcome))
    for outcome in (Outcome.PUSHED, Outcome.INVALID, Outcome.INVALID, Outcome.UNKNOWN):
        push = an_attempt(outcome, "gripper")
        run.append(replace(push, action=replace(push.action, primitive=Primitive.PUSH)))
    report = json.loads(command("report", run.path, "--json"))
    keys = ("attempts", "picks", "pushes", "unknown", "refused", "refused_pushes")
    assert [report[key] for key in keys] == [7, 2, 3, 2, 3, 2]
    assert "1 of the picks, 2 of the pushes" in command("report", run.path)


@pytest.mark.parametrize(
    "words",
    [
        ("train", "--run", "run", "--attempts", 2),
        ("train", "--run", "run", "--attempts", 10**6),
        ("evaluate", "--bins", 1),
        ("evaluate", "--bins", 10**6),
    ],
    ids=["short train", "endless train", "short evaluate", "endless evaluate"],
)
def test_a_cell_in_which_every_pick_faults_is_an_error(command, tmp_path, words):
    (tmp_path / "high.yaml").write_text(SMALL + "motion: {travel_height: 1.2}")
    message = command(*words, "--config", "high.yaml", "--tools", "gripper", fails=True)
    assert "camera" in message or "arm" in message, message
