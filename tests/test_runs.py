"""The run folder, resuming, and what is made from a run."""

import contextlib
import csv
import json
import resource
import shutil
import signal
import sqlite3
from collections import Counter
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch
from support import CONFIG, ROOT, an_attempt, cli_json

from grasp_suck.actions import Outcome
from grasp_suck.config_files import load_config
from grasp_suck.errors import InputError, StorageError
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.models import load_model
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.learning.policy import Policy
from grasp_suck.learning.samples import Sample, judge_samples
from grasp_suck.loop import run_episode
from grasp_suck.runs.folder import Run, checkpoints
from grasp_suck.runs.settings import run_settings
from grasp_suck.runs.trials import Trial, save_trial
from grasp_suck.runs.writer import RunWriter
from grasp_suck_sim.collection import Brancher, restyled
from grasp_suck_sim.objects.sets import object_set
from grasp_suck_sim.simulation import Simulation

QUICK = CONFIG.changed({"learning": {"batch_size": 4, "checkpoint_period": 2}})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "trained"
    assert cli_json("train", "--run", path, "--attempts", 8)["attempts"] == 8
    return path


def test_an_attempt_comes_back_as_it_was_and_a_repeat_is_stored_once(run):
    attempt = an_attempt(Outcome.FAILURE, probability=0.625)
    assert [run.append(attempt), run.append(an_attempt()), run.append(attempt), run.count()] == [
        1,
        2,
        1,
        2,
    ]
    with Run(run.path) as reader:
        again = reader.attempt(1)
    assert replace(again, before=None, after=None) == replace(attempt, before=None, after=None)
    assert again.after.setbacks == attempt.after.setbacks != ()
    assert np.array_equal(again.before.heightmap.height, attempt.before.heightmap.height)


def test_a_run_keeps_its_configuration(run):
    assert load_config(run.path / "config.yaml", whole=True) == CONFIG


def test_a_newer_or_damaged_run_is_refused(command, run, tmp_path):
    with contextlib.closing(sqlite3.connect(run.path / "attempts.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    assert "newer" in command("report", run.path, fails=True)
    assert "not a run folder" in command("report", tmp_path, fails=True)
    assert "not a run folder" in command("correct", tmp_path / "absent", 1, "failure", fails=True)
    assert not (tmp_path / "absent").exists()
    (tmp_path / "attempts.sqlite").write_text("no database" * 100)
    assert "damaged" in command("report", tmp_path, fails=True)


def test_a_second_writer_is_refused(run, command):
    assert "another process" in command("train", "--run", run.path, "--attempts", 1, fails=True)


def test_a_full_disk_loses_nothing_that_was_reported(tmp_path):
    previous = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with RunWriter(tmp_path, QUICK) as run:
        agent, stored = OnlineAgent(run, QUICK, None, 0), []
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
            with pytest.raises(StorageError, match="disk"):
                for step in range(1000):
                    attempt = an_attempt(x=step * 0.003 % 0.1)
                    agent.store(attempt)
                    stored.append(attempt.id)
            with pytest.raises(OSError, match="too large"):
                agent.save()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, previous)
        agent.store(attempt)
    with RunWriter(tmp_path, QUICK) as run:
        assert [row.id for row in run.rows()] == [*stored, attempt.id]
        assert len(OnlineAgent(run, QUICK, None, 0).learner.memory) == len(stored) + 1


def test_low_disk_stops_training_before_it_fills(command, tmp_path):
    (tmp_path / "c.yaml").write_text("limits: {min_free_disk_mb: 1e12}")
    assert "MB is free" in command(
        "train",
        "--run",
        tmp_path / "run",
        "--attempts",
        1,
        "--config",
        tmp_path / "c.yaml",
        fails=True,
    )


def test_a_resumed_and_moved_run_goes_on_exactly_as_an_unbroken_one(tmp_path):
    attempts = [
        an_attempt(Outcome.FAILURE if i % 3 else Outcome.SUCCESS, x=i / 100) for i in range(9)
    ]

    def feed(path, some):
        with RunWriter(path, QUICK) as run:
            agent = OnlineAgent(run, QUICK, None, 0)
            for attempt in some:
                agent.remember(attempt)
            agent.finish()
        return agent

    whole = feed(tmp_path / "whole", attempts)
    feed(tmp_path / "first", attempts[:5])
    resumed = feed((tmp_path / "first").rename(tmp_path / "déplacé"), attempts[5:])
    for name in ("online", "target"):
        assert all(
            map(
                torch.equal,
                getattr(whole.learner, name).parameters(),
                getattr(resumed.learner, name).parameters(),
            )
        )
    assert whole.learner.memory.table.tobytes() == resumed.learner.memory.table.tobytes()
    assert (resumed.attempts, resumed.learner.updates, resumed.exploration) == (
        9,
        18,
        whole.exploration,
    )
    assert len(checkpoints(tmp_path / "whole")) == 3


def test_a_damaged_checkpoint_falls_back_and_says_so(trained, tmp_path, caplog):
    path = shutil.copytree(trained, tmp_path / "copy")
    latest = checkpoints(path)[-1]
    latest.write_bytes(latest.read_bytes()[:-9] + b"corrupted")
    with RunWriter(path, CONFIG) as run:
        agent = OnlineAgent(run, CONFIG, None, 0)
        assert "falling back" in caplog.text and len(agent.learner.memory) == 8
        while agent.learn() is not None:
            pass
        agent.finish()
        assert agent.learner.updates == 16
        caplog.clear()
        load_model(path, CONFIG)
        assert not caplog.text


def test_training_resumes_with_the_same_command_and_its_own_settings(command, tmp_path):
    path = tmp_path / "run"
    command("train", "--run", path, "--attempts", 2, "--tools", "gripper")
    result = json.loads(command("train", "--run", path, "--attempts", 5, "--json"))
    assert (result["attempts"], result["updates"], list(result["per_tool"])) == (5, 10, ["gripper"])
    assert json.loads(command("report", path, "--json")) == result


def test_a_refused_start_leaves_the_runs_settings_alone(command, trained, tmp_path):
    path = shutil.copytree(trained, tmp_path / "copy")
    settings = (path / "config.yaml").read_bytes()
    (tmp_path / "c.yaml").write_text("sim: {camera_height: 0.01}")
    flags = ("train", "--run", path, "--attempts", 9)
    assert "camera" in command(*flags, "--config", tmp_path / "c.yaml", fails=True)
    assert (path / "config.yaml").read_bytes() == settings
    command(*flags, "--objects", "novel")
    assert "objects: novel" in (path / "config.yaml").read_text()

    flags = ("train", "--run", tmp_path / "new", "--attempts", 1)
    assert "no model" in command(*flags, "--tools", "gripper", "--model", "absent", fails=True)
    command(*flags)
    with Run(tmp_path / "new") as run:
        assert run_settings(run).picking == CONFIG


def test_learning_goes_on_without_a_damaged_attempt(command, trained, tmp_path, caplog):
    path = shutil.copytree(trained, tmp_path / "copy")
    with contextlib.closing(sqlite3.connect(path / "attempts.sqlite")) as database, database:
        database.execute("UPDATE heightmaps SET cells = substr(cells, 1, 99) WHERE id = 1")
    result = json.loads(command("train", "--run", path, "--attempts", 14, "--json"))
    assert result["attempts"] == 14 and result["updates"] >= 27 - 2 * result["unknown"]
    assert caplog.text.count("attempt 1 of") == 1


def test_in_an_export_each_next_state_is_the_following_state(command, trained, tmp_path):
    command("export", trained, tmp_path / "out.h5")
    with h5py.File(tmp_path / "out.h5") as file:
        follows = np.flatnonzero(file["episode"][:-1] == file["episode"][1:])
        assert len(follows) >= 6 and len(file["reward"]) == 8
        for name in ("color", "height", "objects", "mounted"):
            np.testing.assert_array_equal(
                file["next_state"][name][follows], file["state"][name][follows + 1]
            )
        assert (file["reward"][:] == 5).tolist() == [
            outcome == b"success" for outcome in file["outcome"]
        ]


def test_an_export_stops_before_it_fills_the_disk(command, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("grasp_suck.runs.export.RESERVE_MB", 10**12)
    assert "disk" in command("export", trained, tmp_path / "out.h5", fails=True)
    assert not list(tmp_path.iterdir())


def test_a_correction_counts_and_the_original_is_kept(command, trained, tmp_path):
    path = shutil.copytree(trained, tmp_path / "copy")
    with Run(path) as run:
        number = next(row.number for row in run.rows() if row.outcome is Outcome.SUCCESS)
    before = json.loads(command("report", path, "--json"))["successes"]
    assert "sensed as success" in command("correct", path, number, "failure")
    assert json.loads(command("report", path, "--json"))["successes"] == before - 1
    assert "no attempt 99" in command("correct", path, 99, "failure", fails=True)


def test_fit_reports_on_held_out_episodes_and_gives_a_run_to_go_on_from(
    command, run, trained, tmp_path
):
    for episode in range(20):
        run.append(replace(an_attempt(Outcome.FAILURE, x=episode / 300), episode=str(episode)))
    arguments = (
        "fit",
        run.path,
        trained,
        "--run",
        tmp_path / "fit",
        "--updates",
        40,
        "--model",
        "scratch",
    )
    result = json.loads(command(*arguments, "--json"))
    assert (result["attempts"], result["held_out"]["picks"]) == (26, 2)
    assert result["held_out"]["log_loss"] < result["held_out"]["geometry_log_loss"] / 2
    assert "already holds a run" in command(*arguments, fails=True)
    assert (
        json.loads(command("train", "--run", tmp_path / "fit", "--attempts", 1, "--json"))[
            "updates"
        ]
        == 42
    )


def test_labels_stay_text_in_the_page_and_the_csv(command, run, trained, tmp_path):
    label = '=HYPERLINK("x")<script>alert(1)</script>'
    for outcome in (Outcome.SUCCESS, Outcome.FAILURE, Outcome.SUCCESS):
        run.append(an_attempt(outcome))
    save_trial(run.path, Trial(label, "shipped", "gripper", "never", 2, 0.5, "episode", "empty"))
    assert "1 of 1 passed" in command("trials", run.path, "--csv", tmp_path / "t.csv")
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert (row["label"], float(row["return"])) == (f"'{label}", 5 - 2.5 + 1.25)
    command(
        "report", run.path, trained, "--html", tmp_path / "r.html", "--image", tmp_path / "p.png"
    )
    page = (tmp_path / "r.html").read_text()
    assert (
        "<script" not in page and "&lt;script&gt;" in page and "http" not in page.split("base64")[0]
    )
    assert page.count("<figure") == 11 and 'class="miss"' in page and "trained" in page


def test_a_correction_takes_only_the_outcomes_of_a_pick(run):
    with pytest.raises(InputError, match="success, failure, unknown"):
        run.correct(1, "pushed")


def test_the_run_and_model_of_format_1_still_open(command, tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/version1.tar.xz", tmp_path)
    path, expected = tmp_path / "run", json.loads((tmp_path / "expected.json").read_text())
    command("export", path, tmp_path / "exported.safetensors")
    with Run(path) as run:
        assert [str(row.outcome) for row in run.rows()] == expected["outcomes"]
        first = run.attempt(1)
    survey = Survey(first.before, CONFIG)
    sample = Sample.of(survey, first.action.head, survey.taken(first.action), 0)
    for source in (path, tmp_path / "exported.safetensors", tmp_path / "model.safetensors"):
        probability = judge_samples(load_model(source, CONFIG), [sample]).logit.sigmoid().item()
        assert probability == pytest.approx(expected["probability"], abs=0.002)
    more = len(expected["outcomes"]) + 1
    assert (
        json.loads(command("train", "--run", path, "--attempts", more, "--json"))["updates"]
        == 2 * more
    )


def test_collecting_tries_several_actions_from_one_state(tmp_path):
    config = CONFIG.changed({"sim": {"image": (160, 160)}})
    simulation, rng = Simulation(config), np.random.default_rng(0)
    simulation.draw = lambda rng: restyled(object_set("train")(rng), rng)
    simulation.refill(0, count=4)
    assert all(0.01 <= item.mass <= 1 for item in simulation.world.items)
    with RunWriter(tmp_path, config) as run:
        brancher = Brancher(simulation, Policy(load_model(None, config), config), run, rng)
        run_episode(brancher.cell, brancher, [], 3)
        attempts = [run.attempt(row.number) for row in run.rows()]
    states = Counter(attempt.before.heightmap.counts.tobytes() for attempt in attempts)
    assert max(states.values()) > 2 and len({attempt.action.head for attempt in attempts}) > 1
    successes = sum(attempt.outcome is Outcome.SUCCESS for attempt in attempts)
    assert successes > len(simulation.world.placed) > 0  # What a branch picks is put back.
