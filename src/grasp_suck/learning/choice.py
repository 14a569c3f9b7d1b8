"""Chooses one action from the values of all of them, counting the cost of a tool change."""

import itertools
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from grasp_suck.actions import PICK_REWARD, PUSH, Action
from grasp_suck.arrays import Array
from grasp_suck.config import Config, Times
from grasp_suck.learning.geometry.bodies import AREA
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.geometry.sweep import Options

Numbers = TypeVar("Numbers", bound=Any)  # Arrays or tensors.
# A body whose chance is further than this below the best one's can wait: the heap will change.
READY = 0.15
# mm^2. A body this small is often false depth, or the tip of something buried, so it goes last.
SPECK = 400.0
GEOMETRY_SAY = 0.5
MAX_BODIES = 12  # The most promising ones are planned for.
SOFTNESS = 0.7  # Exploration's temperature, in units of Q.


@dataclass(frozen=True)
class Values:
    options: Options
    probability: Array
    q: Array

    def action(self, survey: Survey, head: str, index: int) -> Action:
        action = survey.action(head, self.options, index)
        return replace(
            action, probability=float(self.probability[index]), value=float(self.q[index])
        )


def q_value(probability: Numbers | None, future: Numbers) -> Numbers:
    """The expected reward plus `future`, the discounted next value. A push has no reward."""
    return future + (0 if probability is None else PICK_REWARD * (2 * probability - 1))


def choose(survey: Survey, values: dict[str, Values], config: Config) -> Action | None:
    """The greedy action, or None when nothing is worth trying."""
    picks = {
        head: each for head, each in values.items()
        if head != PUSH and each.probability.max() >= config.policy.min_probability
    }  # fmt: skip
    best_pick = max((each.q.max() for each in picks.values()), default=-np.inf)
    if PUSH in values and values[PUSH].q.max() > best_pick:
        return values[PUSH].action(survey, PUSH, int(values[PUSH].q.argmax()))
    if not picks:
        return None
    tools, labels = list(picks), survey.scene.labels
    chances = np.zeros((len(tools), labels.max() + 1), np.float32)
    choices = np.zeros(chances.shape, int)
    for chance, choice, own in zip(chances, choices, picks.values(), strict=True):
        bodies, indices = best_on_each_body(own, labels)
        chance[bodies], choice[bodies] = own.probability[indices], indices
    trust = 1 - np.exp(-survey.scene.bodies[:, AREA] / SPECK)
    mounted = tools.index(survey.situation.mounted) if survey.situation.mounted in tools else None
    tool, mine = plan_tools(chances, mounted, config.times, trust)
    own, indices = picks[tools[tool]], choices[tool, mine]
    merit = own.q[indices] - 2 * PICK_REWARD * (1 - trust[mine])
    return own.action(survey, tools[tool], int(indices[merit.argmax()]))


def best_on_each_body(own: Values, labels: Array) -> tuple[Array, Array]:
    """The highest of thousands of estimates is mostly luck, so geometry has a say of its own."""
    p = own.probability.clip(1e-6, 1 - 1e-6)
    score = np.log(p / (1 - p)) + GEOMETRY_SAY * own.options.prior
    bodies = labels[own.options.rows, own.options.columns]
    best = np.full(labels.max() + 1, -np.inf, score.dtype)
    np.maximum.at(best, bodies, score)
    indices = np.flatnonzero(score == best[bodies])
    return bodies[indices], indices


def plan_tools(
    chances: Array, mounted: int | None, times: Times, trust: Array | float = 1.0
) -> tuple[int, Array]:
    """The tool to use now and the bodies that fall to it, from each tool's best chance per body.

    Every body has to be picked in the end, so the plan is the set of tools that does the visible
    ones in the least expected time. A miss costs its own time and, as in the reward, is two picks'
    worth below a pick.
    """
    best = chances.max(0) * trust
    planned = np.zeros(len(best), bool)
    planned[np.argsort(-best)[:MAX_BODIES]] = True
    planned &= (best >= best.max() - READY) & (best > 0)
    seconds = (times.failure + 2 * times.success) * (1 / np.maximum(chances[:, planned], 0.05) - 1)
    tools = range(len(chances))
    plans = [list(plan) for size in tools for plan in itertools.combinations(tools, size + 1)]
    plan = min(
        plans, key=lambda p: seconds[p].min(0).sum() + times.tool_change * (len(p) - (mounted in p))
    )
    owner = np.where(planned, np.array(plan)[chances[plan].argmax(0)], -1)
    if times.tool_change and (owner == mounted).any():
        assert mounted is not None
        return mounted, owner == mounted
    tool = int(owner[np.where(planned, chances[plan].max(0) * trust, -1).argmax()])
    return tool, owner == tool


def explore(
    survey: Survey,
    values: dict[str, Values],
    head: str,
    rng: np.random.Generator,
    softness: float = SOFTNESS,
) -> Action:
    """Draws a body, favouring the promising ones, then an action on it, softly."""
    own = values[head]
    bodies = survey.scene.labels[own.options.rows, own.options.columns]
    best = np.full(bodies.max() + 1, -np.inf)
    np.maximum.at(best, bodies, own.q)
    body = (best / (3 * softness) + rng.gumbel(size=len(best))).argmax()
    index = np.where(
        bodies == body, own.q / softness + rng.gumbel(size=len(bodies)), -np.inf
    ).argmax()
    return replace(own.action(survey, head, int(index)), explored=True)
