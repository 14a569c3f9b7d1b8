"""Corrections and retractions reach the memory, the weights, the trials and the curves."""

import json
import shutil
from dataclasses import replace

import pytest
from stored import killed_at_each_step, released_run
from support import CONFIG, an_attempt
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from grasp_suck.actions import Outcome
from grasp_suck.learning.adaptation import TrialAgent
from grasp_suck.learning.models import fingerprint, load_model
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.learning.retraction import retract
from grasp_suck.runs.folder import Run, attempts_behind, checkpoints
from grasp_suck.runs.trials import Adaptation, Trial, save_trial
from grasp_suck.runs.writer import RunWriter

QUICK = CONFIG.changed(
    {"learning": {"batch_size": 2, "updates_per_attempt": 1, "checkpoint_period": 2}}
)
OUTCOMES = {"s": Outcome.SUCCESS, "f": Outcome.FAILURE}


def learned(path, outcomes):
    """A run that has learned online from picks with these outcomes, as in 'ssf'."""
    with RunWriter(path, QUICK) as run:
        agent = OnlineAgent(run, QUICK, None, 0)
        for index, letter in enumerate(outcomes):
            agent.remember(an_attempt(OUTCOMES[letter], x=index / 200, last=True))
        agent.finish()
    return path


def weights_of(model):
    return fingerprint(load_model(model, CONFIG))


@pytest.mark.parametrize(
    ("sensed", "corrections", "result"),
    [
        ("sfs", {}, "pass"),
        ("s", {}, "pass"),  # Both objects at once.
        ("sfs", {1: "failure", 3: "failure"}, "fail"),
        ("sfs", {1: "failure"}, "fail"),
        ("sfs", {1: "failure", 2: "success"}, "pass"),
        ("sss", {1: "failure"}, "pass"),  # It stayed in the bin, and was picked later.
        ("sfs", {1: "unknown"}, "unknown"),
        ("sfs", {1: "unknown", 3: "failure"}, "fail"),
    ],
)
def test_a_trials_result_follows_corrections(command, run, sensed, corrections, result):
    for letter in sensed:
        run.append(an_attempt(OUTCOMES[letter]))
    save_trial(run.path, Trial("known", "shipped", "bag_cup", "never", 2, 0.5, "episode", "empty"))
    shutil.copy(run.path / "trials/episode.json", run.path / "trials/backup.json")
    for number, outcome in corrections.items():
        run.correct(number, outcome)
    (trial,) = json.loads(command("trials", run.path, "--json"))["trials"]
    assert trial["result"] == result


def test_the_curves_follow_corrections(command, tmp_path):
    def curve():
        events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
        return {event.step: event.value for event in events.Scalars("picking/success_rate")}

    for _ in range(2):
        with RunWriter(tmp_path, CONFIG) as run:
            run.append(an_attempt())
            run.append(an_attempt())
    command("correct", tmp_path, 4, "failure")
    assert curve() == {1: 1, 2: 1, 3: 1, 4: 0.75}
    command("correct", tmp_path, 1, "failure")
    command("retract", tmp_path, 2, 2)
    assert curve() == pytest.approx({1: 0, 2: 0, 3: 1 / 2, 4: 1 / 3})


def test_a_correction_of_a_stopped_run_is_learned_from_once(command, tmp_path):
    command("correct", learned(tmp_path, "sss"), 2, "failure")
    for updates in (1, 0):
        with RunWriter(tmp_path, QUICK) as run:
            agent = OnlineAgent(run, QUICK, None, 0)
            assert len(list(iter(agent.learn, None))) == updates
            agent.finish()
            (entry,) = (each for each in agent.learner.memory.entries if each.number == 2)
            assert agent.learner.sample(entry).outcome is Outcome.FAILURE


def test_a_correction_reaches_the_memory_of_a_trial(run, shipped):
    agent = TrialAgent(run, QUICK, shipped, Adaptation.FAILURES, 0)
    situation = an_attempt().before
    agent.store(an_attempt())
    assert agent.decide(situation)[0].weights == fingerprint(shipped)
    agent.correct(1, "failure")
    assert agent.learner.updates == 1 and agent.decide(situation)[0].weights != fingerprint(shipped)
    agent.correct(1, "unknown")
    assert not len(agent.learner.memory)


def test_after_a_retraction_the_weights_do_not_depend_on_the_range(command, tmp_path):
    """The range is older than every checkpoint that is kept."""
    one, other = learned(tmp_path / "a", "sssfsfsfsf"), learned(tmp_path / "b", "sfffsfsfsf")
    before = weights_of(one)
    assert before != weights_of(other) and attempts_behind(checkpoints(one)[0]) > 3
    for path in (one, other):
        assert json.loads(command("retract", path, 2, 3, "--json"))["updates"] == 8
    assert weights_of(one) == weights_of(other) != weights_of(None)
    assert weights_of(one / "checkpoints/retraction-1.safetensors") == before
    assert json.loads(command("report", one, "--json"))["unknown"] == 2
    assert json.loads(command("retract", one, 2, 3, "--json"))["updates"] == 0

    kept = next(path for path in checkpoints(one) if attempts_behind(path) == 8)
    expected = weights_of(kept)
    command("retract", one, 9)
    assert weights_of(one) == expected
    command("retract", one, 1)
    assert weights_of(one) == weights_of(None)
    assert "has attempts 1 to 10" in command("retract", one, 4, 3, fails=True)


def test_a_run_of_format_1_goes_back_to_the_weights_that_it_started_with(command, tmp_path):
    path = released_run(tmp_path)
    assert weights_of(path) != weights_of(None)
    command("retract", path, 1)
    assert weights_of(path) == weights_of(None)
    assert json.loads(command("trials", path, "--json"))["trials"][0]["result"] == "unknown"


def test_a_retraction_survives_a_kill_at_every_step(command, tmp_path):
    path = learned(tmp_path / "run", "sss")
    tainted = {weights_of(each) for each in checkpoints(path)[1:]}
    copies = killed_at_each_step(path, tmp_path / "killed", "retract", 1, 1)
    finished, marked = weights_of(copies[-1]), []
    for copy in copies:
        with Run(copy) as run:
            marked.append(run.rows()[0].outcome is Outcome.UNKNOWN)
        assert (weights_of(copy) in tainted) != marked[-1]
        command("retract", copy, 1, 1)
        assert weights_of(copy) == finished
        shutil.rmtree(copy)
    assert marked == sorted(marked) and marked.count(False) > 2 and marked.count(True) > 5


def test_training_finishes_the_learning_that_a_retraction_left(tmp_path):
    with RunWriter(learned(tmp_path, "sssss"), QUICK) as run:
        retract(run, QUICK, 1, 1)
        agent = OnlineAgent(run, QUICK, None, 0)
        before = agent.learner.updates
        agent.remember(replace(an_attempt(), episode="next"))
        assert (agent.learner.updates - before, len(agent.learner.memory)) == (5, 5)
