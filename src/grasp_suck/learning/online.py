"""The agent that learns as it works: policy, learner and run folder together."""

import copy
import logging
import math
import threading
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from grasp_suck.actions import Action, Attempt, Situation
from grasp_suck.config import Config
from grasp_suck.errors import DamagedAttempt
from grasp_suck.learning import models
from grasp_suck.learning.choice import Values
from grasp_suck.learning.geometry.survey import head_kinds
from grasp_suck.learning.learner import Learner
from grasp_suck.learning.memory import Entry
from grasp_suck.learning.network import QNetwork
from grasp_suck.learning.policy import Policy, exploration_rate
from grasp_suck.runs.folder import Row
from grasp_suck.runs.writer import RunWriter

MAX_BACKLOG = 100  # Updates. A learner that falls further behind than this skips the rest.
log = logging.getLogger(__name__)


class Lesson(NamedTuple):
    """An attempt that the memory has yet to take in."""

    number: int
    entry: Entry | None  # None for an unknown outcome.
    correction: int = 0  # The number of the correction that brings it back, if one does.


class OnlineAgent:
    """`decide` and `store` may run on other threads than `learn`, and never wait for it."""

    def __init__(self, run: RunWriter, config: Config, model: str | Path | None, seed: int) -> None:
        """A run that has checkpoints goes on from them, and `model` is not used."""
        self.run, self._config, self._seed = run, config, seed
        self._inbox: deque[Lesson] = deque()
        self._store_lock = threading.Lock()
        self.attempts = run.count()

        header, tensors = models.read_latest(run.path) if run.checkpoints() else ({}, {})
        if header:
            network = models.build_network(
                header, models.unprefixed(models.ACTING, tensors), config, str(run.path)
            )
            network.experience = header["inherited"]
        else:
            network = models.load_model(model, config, seed, run.cell)
        self._inherited = network.experience
        self.learner = Learner(network, config, run.attempt, seed)
        self._saved = header.get("attempts"), header.get("updates")
        self._take_up(header, tensors)
        self.policy, self.weights = Policy(network, config), models.fingerprint(network)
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
            action, values = self.policy.decide(situation, self.exploration, rng)
            return action and replace(action, weights=self.weights), values

    def store(self, attempt: Attempt) -> int:
        """Makes the attempt durable, once, however often it is sent. Returns its number."""
        with self._store_lock:
            number = self.run.append(attempt)
            if number > self.attempts:
                self._inbox.append(Lesson(number, Entry.of(number, attempt)))
                self.attempts = number
            return number

    def correct(self, number: int, outcome: str) -> None:
        with self._store_lock:
            correction = self.run.correct(number, outcome)
            entry = Entry.of(number, self.run.attempt(number))
            self._inbox.append(Lesson(number, entry, correction))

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
        weights = models.fingerprint(self.learner.target)
        self.run.log_update(self.learner.updates, self.learned_to, loss, weights)
        self._spare.load_state_dict(self.learner.target.state_dict())
        with self._acting_lock:
            self.policy.network, self._spare = self._spare, self.policy.network
            self.weights = weights
        if self.learned_to - self._saved_at >= self._config.learning.checkpoint_period:
            self.save()
        return loss

    def save(self) -> None:
        self._wait_for_decision()
        if self.learned_to >= self._relearn_to:
            self._take_in()
        self._saved_at = done = self.learned_to
        self.learner.save(
            self.run.checkpoint_path(done, self.learner.updates),
            self._inherited + done,
            inherited=self._inherited,
            attempts=done,
            owed=self._owed,
            corrections=self._corrected_to,
        )
        self._saved = done, self.learner.updates
        self.run.prune_checkpoints()

    def finish(self) -> None:
        """Saves, unless the last checkpoint already has everything."""
        self._take_in()
        if self._saved != (self.learned_to, self.learner.updates):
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

    def _take_up(self, header: dict[str, Any], tensors: models.Tensors) -> None:
        """Fills the memory, and queues what has happened to the run since the checkpoint."""
        run, saved = self.run, header.get("attempts", 0)
        self._relearn_to = run.relearn_to() if header else 0
        self._saved_at = self.learned_to = saved if saved < self._relearn_to else self.attempts
        rows = run.rows()
        for entry in remembered(rows[: self.learned_to], self._config):
            self.learner.memory.add(entry, error=1.0)
        if header:
            self.learner.restore(header, tensors)
        behind = (self.learned_to - saved) * self._config.learning.updates_per_attempt
        self._owed = min(header.get("owed", 0) + behind, MAX_BACKLOG)
        corrections = run.corrections(header.get("corrections", 0))
        self._corrected_to = max(corrections, default=header.get("corrections", 0))
        for correction, number in corrections.items():
            corrected = Entry.of_row(rows[number - 1])
            if corrected and number <= saved:  # Its priority is from before the correction.
                self._inbox.append(Lesson(number, corrected, correction))
        if self.learned_to < self.attempts:
            self.learner.updates = max(self.learner.updates, run.update_count())
            self._inbox += (Lesson(row.number, Entry.of_row(row)) for row in rows[saved:])

    def _take_in(self) -> None:
        """After a retraction the attempts come one by one, each with its updates, as at first."""
        while self._inbox:
            is_busy = self._owed > 0 and len(self.learner.memory) > 0
            if is_busy and self.learned_to < self._inbox[0].number <= self._relearn_to:
                return
            number, entry, correction = self._inbox.popleft()
            self.learned_to = max(self.learned_to, number)
            if correction:
                self._corrected_to = max(self._corrected_to, correction)
                self.learner.memory.discard(number)
            if entry and entry.head in head_kinds(self._config):
                self.learner.memory.add(entry)
                self._owed = min(
                    self._owed + self._config.learning.updates_per_attempt, MAX_BACKLOG
                )


def remembered(rows: list[Row], config: Config) -> list[Entry]:
    """What a run leaves in the memory: every demonstration, and the newest of the rest."""
    heads = head_kinds(config)
    entries = [entry for entry in map(Entry.of_row, rows) if entry and entry.head in heads]
    ordinary = [entry.number for entry in entries if not entry.demonstrated]
    oldest = min(ordinary[-config.learning.capacity :], default=0)
    return [entry for entry in entries if entry.demonstrated or entry.number >= oldest]


def save_start(run: RunWriter, network: QNetwork, config: Config, updates: int) -> None:
    """A checkpoint of weights that have learned from no attempt of this run."""
    learner, experience = Learner(network, config, run.attempt, 0), network.experience
    learner.updates = updates
    path = run.checkpoint_path(0, updates)
    learner.save(path, experience, inherited=experience, attempts=0, owed=0)
