"""Chooses one action from the values of all of them, counting the cost of a tool change."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from grasp_suck.actions import PICK_REWARD, PUSH, Action
from grasp_suck.arrays import Array
from grasp_suck.config import Config, Gripper
from grasp_suck.learning.geometry.bodies import AREA
from grasp_suck.learning.geometry.pushes import frees_for, lies_ready
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.geometry.sweep import Options
from grasp_suck.learning.planning import plan_tools, seconds_lost

Numbers = TypeVar("Numbers", bound=Any)  # Arrays or tensors.
# mm^2. A body this small is often false depth, or the tip of something buried, so it goes last.
SPECK = 400.0
GEOMETRY_SAY = 0.5
# A body that a wall keeps from the fingers is pushed clear and then gripped. These are the pushes
# that this takes on average, and the grasp's chance afterwards.
FREEING_PUSHES, FREED_CHANCE = 1.3, 0.95
FREEING_TRIES = 2
MAX_SETBACKS = 3  # Misses and pushes on one body. After these, pushing it again is a waste of time.
MAX_STRUCK, STRUCK = (
    30,
    5.0,
)  # Actions that the check may refuse, and the mm around each that go too.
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
    """The greedy action, or None when nothing is worth trying. The safety check accepts it."""
    for _ in range(MAX_STRUCK):
        if (action := _best(survey, values, config)) is None or survey.admits(action):
            return action
        own = values[action.head]
        apart = np.hypot(own.options.rows - action.pixel[0], own.options.columns - action.pixel[1])
        struck = apart * survey.scene.mm <= STRUCK
        left = Values(own.options, own.probability * ~struck, np.where(struck, -np.inf, own.q))
        values = values | {action.head: left}
    return None


def _best(survey: Survey, values: dict[str, Values], config: Config) -> Action | None:
    tools, labels, times = list(config.tools), survey.scene.labels, config.times
    missed, pushed = survey.setbacks_by_body
    needed = np.where(missed, config.policy.min_retry_probability, config.policy.min_probability)
    # A speck on the rim of a missed body is most likely a sliver of its side, and no fresh start.
    sliver = survey.scene.beside(missed > 0) & (survey.scene.bodies[:, AREA] < SPECK)
    needed[sliver] = np.inf
    chances = np.zeros((len(tools), len(missed)), np.float32)
    choices, best_pick = np.zeros(chances.shape, int), -np.inf
    for tool, name in enumerate(tools):
        if own := values.get(name):
            bodies, indices = best_on_each_body(own, labels)
            worth = (own.probability[indices] >= needed[bodies]) & np.isfinite(own.q[indices])
            bodies, indices = bodies[worth], indices[worth]
            chances[tool, bodies], choices[tool, bodies] = own.probability[indices], indices
            best_pick = max(best_pick, own.q[indices].max(initial=-np.inf))

    seconds, by_push = seconds_lost(chances, times), np.zeros(chances.shape, bool)
    if own := values.get(PUSH):
        bodies = labels[own.options.rows, own.options.columns]
        futile = (
            sliver | (missed + pushed >= MAX_SETBACKS) | lies_ready(survey.scene, survey.widest)
        )
        q = np.where(futile[bodies], -np.inf, own.q)
        if q.max() > best_pick:
            return own.action(survey, PUSH, int(q.argmax()))
        detour = FREEING_PUSHES * times.push + seconds_lost(FREED_CHANCE, times)
        headings = np.take(survey.headings(PUSH), own.options.turns)
        for tool, gripper in enumerate(config.tools.values()):
            if not isinstance(gripper, Gripper):
                continue
            worth = (missed + pushed < FREEING_TRIES) & (detour < seconds[tool]) & ~futile
            frees = frees_for(gripper, survey.scene, bodies, headings) & worth[bodies]
            frees &= np.isfinite(q)
            for body in np.unique(bodies[frees]):
                seconds[tool, body], chances[tool, body] = detour, FREED_CHANCE
                choices[tool, body] = np.where(frees & (bodies == body), q, -np.inf).argmax()
                by_push[tool, body] = True
    if not chances.any():
        return None

    trust = 1 - np.exp(-survey.scene.bodies[:, AREA] / SPECK)
    mounted = tools.index(survey.situation.mounted) if survey.situation.mounted in tools else None
    tool, mine = plan_tools(seconds, chances.max(0), trust, mounted, times)
    if by_push[tool, mine].all():
        return values[PUSH].action(survey, PUSH, choices[tool, np.where(mine, trust, 0).argmax()])
    mine &= ~by_push[tool]  # Taking the others out first makes room.
    own, indices = values[tools[tool]], choices[tool, mine]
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
    luck = own.q / softness + rng.gumbel(size=len(bodies))
    index = np.where(bodies == body, luck, -np.inf).argmax()
    return replace(own.action(survey, head, int(index)), explored=True)
