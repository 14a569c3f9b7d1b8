"""The one pick loop: for training, evaluation and demonstration, in one process or over ROS."""

import enum
import time
import uuid
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Protocol

from grasp_suck.actions import Action, Attempt, Outcome, Situation
from grasp_suck.errors import DeviceFault
from grasp_suck.robot.cell import Cell


class Ending(enum.StrEnum):
    EMPTY = "empty"
    STUCK = "stuck"  # The bin is not seen to be empty, and nothing is worth trying.
    BUDGET = "budget"
    STOPPED = "stopped"


class Agent(Protocol):
    def act(self, situation: Situation) -> Action | None: ...

    def remember(self, attempt: Attempt) -> None:
        """Returns once the attempt is stored."""


class Observer:
    """Override what you need. An attempt is reported only after the agent has stored it."""

    def on_start(self, episode: str) -> None:
        pass

    def may_continue(self) -> bool:
        """Asked before each decision, with the arm at home."""
        return True

    def on_action(self, situation: Situation, action: Action) -> None:
        pass

    def on_attempt(self, attempt: Attempt) -> None:
        pass

    def on_end(self, ending: Ending) -> None:
        pass


def run_episode(cell: Cell, agent: Agent, observers: Sequence[Observer], budget: int) -> Ending:
    """Works on one bin. A `DeviceFault` is recorded as an unknown outcome, then raised."""
    steps = episode_steps(cell, agent, observers, budget)
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return Ending(end.value)


def episode_steps(
    cell: Cell, agent: Agent, observers: Sequence[Observer], budget: int
) -> Generator[Attempt, None, Ending]:
    """The same, an attempt at a time, for a caller that has a loop of its own."""
    episode = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
    ending = Ending.STOPPED
    for observer in observers:
        observer.on_start(episode)
    try:
        ending = yield from _work(cell, agent, observers, budget, episode)
        return ending
    finally:
        for observer in observers:
            observer.on_end(ending)


def _work(
    cell: Cell, agent: Agent, observers: Sequence[Observer], budget: int, episode: str
) -> Generator[Attempt, None, Ending]:
    cell.prepare()
    situation = Situation(cell.observe(), cell.motions.mounted())
    restless_since: float | None = None
    while True:
        action, started = None, time.perf_counter()
        if situation.heightmap.objects.any():
            if budget <= 0:
                return Ending.BUDGET
            if not all(observer.may_continue() for observer in observers):
                return Ending.STOPPED
            started = time.perf_counter()
            action = agent.act(situation)
        seconds = {"decide": time.perf_counter() - started}
        # The second look comes after the decision, so it also covers the time that this took.
        if unrest := cell.unrest():
            restless_since = restless_since or time.monotonic()
            if time.monotonic() - restless_since > cell.config.limits.settle_seconds:
                raise DeviceFault(f"camera: {unrest}")
            situation = replace(situation, heightmap=cell.observe())
            continue
        restless_since = None
        if action is None:
            return Ending.EMPTY if situation.heightmap.is_empty else Ending.STUCK
        for observer in observers:
            observer.on_action(situation, action)

        outcome, detail, after, fault = Outcome.UNKNOWN, "", None, None
        capture = cell.seen
        try:
            started = time.perf_counter()
            outcome, detail = cell.execute(action)
            seconds["move"] = time.perf_counter() - started
            outcome, detail, heightmap = cell.verify(action, outcome, detail)
            after = situation.after(action, outcome, heightmap)
            seconds["look"] = time.perf_counter() - started - seconds["move"]
        except DeviceFault as error:
            sensed = f" (after {outcome}: {detail})" if "move" in seconds else ""
            outcome, detail, fault = Outcome.UNKNOWN, f"{error}{sensed}", error

        attempt = Attempt(
            situation,
            action,
            outcome,
            after,
            episode,
            detail,
            seconds,
            source=cell.source,
            config=cell.config,
            pose=cell.reached,
            capture=capture,
        )
        agent.remember(attempt)
        for observer in observers:
            observer.on_attempt(attempt)
        if fault:
            raise fault
        yield attempt
        assert after is not None
        situation, budget = after, budget - 1
