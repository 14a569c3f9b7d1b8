"""The agent that learns as it works: policy, learner and run folder together."""

import copy
import logging
import math
import threading
from collections import deque
from pathlib import Path

import numpy as np

from grasp_suck.actions import Action, Attempt, Outcome, Situation
from grasp_suck.config import Config
from grasp_suck.errors import DamagedAttempt
from grasp_suck.learning import models
from grasp_suck.learning.choice import Values
from grasp_suck.learning.geometry.survey import head_kinds
from grasp_suck.learning.learner import Learner
from grasp_suck.learning.memory import Entry
from grasp_suck.learning.policy import Policy, exploration_rate
from grasp_suck.runs.folder import Run, checkpoints
from grasp_suck.runs.writer import RunWriter

MAX_BACKLOG = 100  # Updates. A learner that falls further behind than this skips the rest.
log = logging.getLogger(__name__)


class OnlineAgent:
    """`decide` and `store` may run on other threads than `learn`, and never wait for it."""

    def __init__(self, run: RunWriter, config: Config, model: str | Path | None, seed: int) -> None:
        """A run that has checkpoints goes on from them, and `model` is not used."""
        self.run, self._config, self._seed = run, config, seed
        self._inbox: deque[tuple[int, Entry | None, bool]] = deque()  # The last: a correction.
        self._store_lock = threading.Lock()
        self.attempts = run.count()
        self._saved_at = self._learned_to = self.attempts
        self._owed = 0

        header, tensors = models.read_latest(run.path) if checkpoints(run.path) else ({}, {})
        if header:
            network = models.build_network(
                header, models.unprefixed(models.ACTING, tensors), config, str(run.path)
            )
            network.experience = header["inherited"]
        else:
            network = models.load_model(model, config, seed)
        self._inherited = network.experience
        self.learner = Learner(network, config, run.attempt, seed)
        for entry in remembered(run, config):
            self.learner.memory.add(entry, error=1.0)
        if header:
            self.learner.restore(header, tensors)
        self._saved = header.get("attempts"), header.get("updates")
        behind = self.attempts - header.get("attempts", 0)
        self._owed = min(
            header.get("owed", 0) + behind * config.learning.updates_per_attempt, MAX_BACKLOG
        )
        self.policy = Policy(network, config)
        self._spare = copy.deepcopy(network)
        self._acting_lock = threading.Lock()
        self.learner.give_way = self._wait_for_decision
        if not header:
            self.save()

    @property
    def exploration(self) -> float:
        return exploration_rate(self._inherited + self.attempts, self._config.learning)

    def decide(self, situation: Situation) -> tuple[Action | None, dict[str, Values]]:
        rng = np.random.default_rng([self._seed, self.attempts])
        with self._acting_lock:
            return self.policy.decide(situation, self.exploration, rng)

    def store(self, attempt: Attempt) -> int:
        """Makes the attempt durable, once, however often it is sent. Returns its number."""
        with self._store_lock:
            number = self.run.append(attempt)
            if number > self.attempts:
                self._inbox.append((number, Entry.of(number, attempt), False))
                self.attempts = number
            return number

    def correct(self, number: int, outcome: str) -> None:
        self.run.correct(number, outcome)
        self._inbox.append((number, Entry.of(number, self.run.attempt(number)), True))

    def learn(self) -> float | None:
        """Makes one update if one is due, and returns its loss."""
        self._take_in()
        if self._owed <= 0 or not len(self.learner.memory):
            return None
        self._owed -= 1
        try:
            loss = self.learner.update()
        except DamagedAttempt as error:
            log.warning("%s; learning goes on without it", error)
            self.learner.memory.discard(error.number)
            return math.nan
        self.run.log_update(self.learner.updates, self._learned_to, loss)
        self._spare.load_state_dict(self.learner.target.state_dict())
        with self._acting_lock:
            self.policy.network, self._spare = self._spare, self.policy.network
        if self._learned_to - self._saved_at >= self._config.learning.checkpoint_period:
            self.save()
        return loss

    def save(self) -> None:
        self._wait_for_decision()
        self._take_in()
        self._saved_at = done = self._learned_to
        self.learner.save(
            self.run.checkpoint_path(done, self.learner.updates), self._inherited + done,
            inherited=self._inherited, attempts=done, owed=self._owed,
        )  # fmt: skip
        self._saved = done, self.learner.updates
        self.run.prune_checkpoints()

    def finish(self) -> None:
        """Saves, unless the last checkpoint already has everything."""
        self._take_in()
        if self._saved != (self._learned_to, self.learner.updates):
            self.save()

    def act(self, situation: Situation) -> Action | None:
        return self.decide(situation)[0]

    def remember(self, attempt: Attempt) -> None:
        self.store(attempt)
        while self.learn() is not None:
            pass

    def _wait_for_decision(self) -> None:
        """The two would slow each other through Python's lock, and the arm waits for only one."""
        with self._acting_lock:
            pass

    def _take_in(self) -> None:
        while self._inbox:
            number, entry, is_correction = self._inbox.popleft()
            self._learned_to = max(self._learned_to, number)
            if is_correction:
                self.learner.memory.discard(number)
            if entry and entry.head in self.policy.network.kinds:
                self.learner.memory.add(entry)
                self._owed = min(
                    self._owed + self._config.learning.updates_per_attempt, MAX_BACKLOG
                )


def remembered(run: Run, config: Config) -> list[Entry]:
    """What a run leaves in the memory: every demonstration, and the newest of the rest."""
    heads = head_kinds(config)
    entries = [
        Entry(row.number, row.head, row.demonstrated, row.has_next)
        for row in run.rows() if row.outcome is not Outcome.UNKNOWN and row.head in heads
    ]  # fmt: skip
    ordinary = [entry.number for entry in entries if not entry.demonstrated]
    oldest = min(ordinary[-config.learning.capacity :], default=0)
    return [entry for entry in entries if entry.demonstrated or entry.number >= oldest]
