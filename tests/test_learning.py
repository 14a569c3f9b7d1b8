import copy
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CONFIG, an_attempt

from grasp_suck.actions import Outcome
from grasp_suck.learning.adaptation import TrialAgent
from grasp_suck.learning.geometry.survey import Survey, head_kinds
from grasp_suck.learning.learner import Learner
from grasp_suck.learning.memory import MIN_ERROR, Entry, Memory
from grasp_suck.learning.network import QNetwork
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.learning.optimizer import Optimizer
from grasp_suck.learning.policy import action_values, exploration_rate
from grasp_suck.learning.samples import Judgement, Sample, judge_samples
from grasp_suck.runs.trials import Adaptation

SMALL = CONFIG.changed({"learning": {"batch_size": 4, "target_update_period": 2}})


def learner_with(*attempts, config=SMALL):
    torch.manual_seed(0)
    learner = Learner(QNetwork(head_kinds(config)), config, lambda number: attempts[number - 1], 0)
    for number, attempt in enumerate(attempts, 1):
        learner.memory.add(Entry.of(number, attempt))
    return learner


def weights(network):
    return torch.cat([value.flatten() for value in network.parameters()]).detach().clone()


def test_draws_follow_the_priorities():
    memory, errors = Memory(10, alpha=0.6), np.array([0.0, 1, 4, 9])
    for number, error in enumerate(errors):
        memory.add(Entry(number, "gripper"), error)
    slots, importance = memory.draw(100_000, 1.0, np.random.default_rng(0))
    expected = (errors + MIN_ERROR) ** 0.6
    assert np.bincount(slots) / 100_000 == pytest.approx(expected / expected.sum(), abs=0.005)
    assert np.bincount(slots, importance) / 100_000 == pytest.approx([0.25] * 4, abs=0.01)


def test_a_rare_tool_is_drawn_more_than_its_share():
    memory = Memory(200, 0.6)
    for number in range(100):
        memory.add(Entry(number, "small_cup" if number < 10 else "gripper"), 1.0)
    assert memory.probabilities()[:10].sum() == pytest.approx(0.25)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.integers(1, 12),
    st.lists(
        st.tuples(st.sampled_from("abc"), st.booleans(), st.floats(0, 30)), min_size=1, max_size=50
    ),
)
def test_the_memory_keeps_every_demonstration_and_the_newest_of_the_rest(capacity, added):
    memory = Memory(capacity, 0.6)
    for number, (head, demonstrated, error) in enumerate(added):
        memory.add(Entry(number, head, demonstrated), error)
    taught = [number for number, each in enumerate(added) if each[1]]
    others = [number for number, each in enumerate(added) if not each[1]]
    assert sorted(memory.table["number"]) == sorted(taught + others[-capacity:])
    assert [entry.number for entry in memory.entries] == memory.table["number"].tolist()
    assert memory.probabilities().sum() == pytest.approx(1) and memory.probabilities().min() > 0


def test_td_errors_worked_by_hand():
    outcomes = (Outcome.SUCCESS, Outcome.FAILURE, Outcome.INVALID, Outcome.PUSHED)
    samples = [Sample("any", np.zeros(0), np.zeros(0), 0.0, outcome) for outcome in outcomes]
    # p = 0.8 and future = 1, so a pick's Q is 5 (1.6 - 1) + 1 = 4 and the push's is 1.
    judged = Judgement(
        torch.full((4,), math.log(4)), torch.ones(4), torch.tensor([True, True, True, False])
    )
    _, errors = learner_with()._losses(judged, samples, np.float32([6, 2, 0, 8]))
    # Targets: 5 + 3, -5 + 1, -15 + 0, and 0 + 4.
    assert errors == pytest.approx([8 - 4, 4 + 4, 15 + 4, 4 - 1])


def test_the_online_network_picks_the_next_action_and_the_target_values_it():
    attempt = an_attempt()
    learner = learner_with(attempt, an_attempt(last=True))
    with torch.no_grad():
        for tool in ("bag_cup", "gripper", "push"):
            learner.online.head(tool).direct.bias.fill_(-20)
        learner.target.head("small_cup").direct.bias.fill_(-30)
    learner.refresh(0)
    learner.refresh(1)
    best_of_target = max(
        own.q.max() for own in action_values(learner.target, Survey(attempt.after, SMALL)).values()
    )
    assert best_of_target > 6
    assert learner.memory.table["next_value"] == pytest.approx([-5 + 3, 0], abs=0.01)


def test_it_learns_which_tool_fails_and_its_statistics_stay_frozen():
    attempts = [
        an_attempt(
            Outcome.FAILURE if i % 2 else Outcome.SUCCESS,
            "small_cup" if i % 2 else "bag_cup",
            i / 500,
        )
        for i in range(40)
    ]
    learner = learner_with(*attempts)
    statistics = [buffer.clone() for buffer in learner.online.buffers()]
    for _ in range(80):
        learner.update(refresh=False)
    values = action_values(learner.target, Survey(attempts[20].before, SMALL))
    assert (
        values["small_cup"].probability.max() < 0.4 and values["bag_cup"].probability.max() > 0.85
    )
    assert all(map(torch.equal, statistics, learner.online.buffers()))
    rates = [learner.optimizer.rates[name] for name in ("trunk.conv0.weight", "embed.weight")]
    assert rates == [SMALL.learning.trunk_rate, SMALL.learning.head_rate]


@pytest.mark.parametrize("poison", [math.nan, 1e6])
def test_a_bad_update_never_reaches_the_weights_that_act(poison):
    learner = learner_with(an_attempt())
    learner.update()
    acting = weights(learner.target)
    with torch.no_grad():
        learner.online.state_value[2].bias.fill_(poison)
    assert math.isnan(learner.update(refresh=False))
    assert torch.equal(weights(learner.target), acting) and torch.equal(
        weights(learner.online), acting
    )
    assert math.isfinite(learner.update())


def test_an_absurd_learning_rate_never_reaches_them_either():
    learner = learner_with(an_attempt(), config=SMALL.changed({"learning": {"head_rate": 100}}))
    acting = weights(learner.target)
    learner.update()
    assert learner.rejected == 1 and torch.equal(weights(learner.target), acting)


def test_with_no_pull_the_optimizer_is_pytorchs_adam():
    ours = QNetwork(head_kinds(SMALL))
    theirs, optimizer = copy.deepcopy(ours), Optimizer(ours, SMALL.learning)
    adam = torch.optim.Adam(theirs.embed.parameters(), SMALL.learning.head_rate, (0.9, 0.99))
    for _ in range(3):
        for network in (ours, theirs):
            network.zero_grad()
            (network.embed.weight.square().sum() / 100).backward()
        assert optimizer.step(transitions=10**15, anneal=1.0)
        adam.step()
    assert torch.allclose(weights(ours), weights(theirs), atol=1e-6)


def test_a_demonstration_is_pushed_above_the_networks_favourite():
    def lead(demonstrated):
        learner = learner_with(an_attempt(tool="gripper", yaw=1.2, demonstrated=demonstrated))
        for _ in range(10):
            learner.update()
        rival = learner._favourites(Survey(learner._fetch(1).before, SMALL))[0]
        taught, other = judge_samples(
            learner.online, [learner.sample(learner.memory.entries[0]), rival]
        ).q
        return (taught - other).item()

    assert lead(True) > lead(False)


def test_a_refused_spot_teaches_every_tool():
    attempt = an_attempt(Outcome.INVALID)
    learner = learner_with(attempt)
    learner.update()
    assert {sample.head for sample in learner.memory.entries[0].samples} == set(CONFIG.tools)
    assert [setback.head for setback in attempt.after.setbacks] == ["*"]


def test_unknown_outcomes_are_stored_and_not_learned_from(run):
    agent = OnlineAgent(run, SMALL, None, 0)
    agent.remember(an_attempt(Outcome.UNKNOWN))
    assert (run.count(), len(agent.learner.memory), agent.learner.updates) == (1, 0, 0)
    agent.correct(1, "failure")
    assert agent.learn() is not None
    assert agent.learner.sample(agent.learner.memory.entries[0]).outcome is Outcome.FAILURE


def test_exploration_decays_with_experience():
    rates = [exploration_rate(count, CONFIG.learning) for count in (0, 150, 10_000)]
    assert rates[0] == CONFIG.learning.exploration_start > rates[1] > rates[2]


@pytest.mark.parametrize(("adaptation", "updates"), [("never", 0), ("failures", 2), ("always", 4)])
def test_a_trial_adapts_as_told_and_is_then_reset(run, shipped, adaptation, updates):
    agent = TrialAgent(run, SMALL, shipped, Adaptation(adaptation), 0)
    agent.store(an_attempt())
    agent.store(an_attempt(Outcome.FAILURE))
    assert agent.learner.updates == updates
    assert torch.equal(weights(agent.learner.target), weights(shipped)) == (updates == 0)
    agent.reset()
    assert torch.equal(weights(agent.learner.target), weights(shipped))
    assert not agent.learner.optimizer.moments and not len(agent.learner.memory)
