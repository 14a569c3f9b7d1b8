"""The agent for trials: it starts each one from the same weights, and may adapt within it."""

import copy
import threading
from dataclasses import replace

from grasp_suck.actions import Action, Attempt, Outcome, Situation
from grasp_suck.config import Config
from grasp_suck.learning.choice import Values
from grasp_suck.learning.learner import Learner
from grasp_suck.learning.memory import Entry
from grasp_suck.learning.models import fingerprint
from grasp_suck.learning.network import QNetwork
from grasp_suck.learning.policy import Policy
from grasp_suck.runs.trials import Adaptation
from grasp_suck.runs.writer import RunWriter


class TrialAgent:
    """Greedy. It learns before it answers, so that a trial does not depend on thread timing."""

    def __init__(
        self, run: RunWriter, config: Config, network: QNetwork, adaptation: Adaptation, seed: int
    ) -> None:
        self.run, self._network, self._adaptation, self._seed = run, network, adaptation, seed
        # A trial is too short for the acting weights to trail behind the learning ones.
        self._config = config.changed({"learning": {"target_update_period": 1}})
        self._lock = threading.Lock()
        self.attempts = run.count()
        self.reset()

    def reset(self) -> None:
        """New weights, optimizer and memory."""
        with self._lock:
            self.learner = Learner(
                copy.deepcopy(self._network), self._config, self.run.attempt, self._seed
            )
            self._weights, self._began_after = fingerprint(self._network), self.attempts

    def decide(self, situation: Situation) -> tuple[Action | None, dict[str, Values]]:
        with self._lock:
            action, values = Policy(self.learner.target, self._config).decide(situation)
            return action and replace(action, weights=self._weights), values

    def store(self, attempt: Attempt) -> int:
        with self._lock:
            number = self.run.append(attempt)
            if number > self.attempts:
                self.attempts = number
                self._learn(number, attempt)
            return number

    def correct(self, number: int, outcome: str) -> None:
        with self._lock:
            self.run.correct(number, outcome)
            if number > self._began_after:
                self.learner.memory.discard(number)
                self._learn(number, self.run.attempt(number))

    def _learn(self, number: int, attempt: Attempt) -> None:
        if not (entry := Entry.of(number, attempt)):
            return
        self.learner.memory.add(entry)
        missed = attempt.outcome in (Outcome.FAILURE, Outcome.INVALID)
        if self._adaptation is Adaptation.ALWAYS or (
            self._adaptation is Adaptation.FAILURES and missed
        ):
            for _ in range(self._config.learning.updates_per_attempt):
                self.learner.update()
            self._weights = fingerprint(self.learner.target)
