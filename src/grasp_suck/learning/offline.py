"""Learning from stored runs, with a report on attempts that were held out."""

import bisect
import itertools
import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from grasp_suck.actions import PUSH, Attempt, Outcome
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.learning.learner import Learner
from grasp_suck.learning.memory import Entry
from grasp_suck.learning.network import QNetwork
from grasp_suck.learning.online import remembered, save_start
from grasp_suck.learning.samples import judge_samples
from grasp_suck.runs.folder import Run
from grasp_suck.runs.writer import RunWriter

HELD_OUT_EVERY = 10  # Episodes. Attempts in one bin resemble each other, so they stay together.
MIN_EPISODES = 4  # With fewer, none can be spared.
UNREFRESHED = 0.3  # Of the updates, at the start. Until then the next values would be poor.
PUSH_WEIGHT = 4  # A push has only its next value to learn from, so those are refreshed first.


class OfflineFit:
    def __init__(self, runs: list[Run], network: QNetwork, config: Config, seed: int) -> None:
        self._runs, self._rng = runs, np.random.default_rng(seed)
        self._starts = [0, *itertools.accumulate(run.count() for run in runs)]
        config = config.changed({"learning": {"capacity": max(self._starts[-1], 16)}})
        self._config = config
        self.learner = Learner(network, config, self._fetch, seed)
        self._held_out: list[Entry] = []
        episodes: dict[str, int] = {}
        count = len({row.episode for run in runs for row in run.rows()})
        every = min(HELD_OUT_EVERY, max(count, MIN_EPISODES))
        for run, start in zip(runs, self._starts, strict=False):
            episode_of = {row.number: row.episode for row in run.rows()}
            for entry in remembered(run.rows(), config):
                place = episodes.setdefault(episode_of[entry.number], len(episodes))
                moved = replace(entry, number=start + entry.number)
                if place % every == every - 1:
                    self._held_out.append(moved)
                else:
                    self.learner.memory.add(moved, error=3.0)
        if not len(self.learner.memory):
            raise InputError("the runs hold no attempts with a known outcome for these tools")
        self.experience = network.experience + len(self.learner.memory)

    def train(self, output: RunWriter, steps: Collection[int]) -> None:
        """The rates fall to zero along a cosine.

        `output` can then be used as a model, or trained on.
        """
        learner, entries = self.learner, self.learner.memory.entries
        if len(steps) * self._config.learning.batch_size > len(entries):
            for entry in entries:  # Most will be drawn, and in order they share their scenes.
                learner.sample(entry)
        turns = {
            slot: self._rng.random() / (PUSH_WEIGHT if entry.head == PUSH else 1)
            for slot, entry in enumerate(entries)
            if entry.has_next
        }
        due = itertools.cycle(sorted(turns, key=turns.__getitem__))
        for step in steps:
            if step >= UNREFRESHED * len(steps) and (slot := next(due, None)) is not None:
                learner.refresh(slot)
            learner.anneal = (1 + math.cos(math.pi * step / len(steps))) / 2
            loss = learner.update(newest=False, refresh=False)
            output.log_update(learner.updates, 0, loss)
        # Saved as the start of a new run: the memory's numbers mean nothing outside this fit.
        learner.target.experience = self.experience
        save_start(output, learner.target, self._config, learner.updates)

    def held_out_report(self) -> dict[str, Any]:
        samples = [self.learner.sample(entry) for entry in self._held_out if entry.head != PUSH]
        if not samples:
            return {"picks": 0}
        with torch.inference_mode():
            batches = (samples[i : i + 64] for i in range(0, len(samples), 64))
            logit = torch.cat(
                [judge_samples(self.learner.target, batch).logit for batch in batches]
            )
        sign = np.array([1 if sample.outcome is Outcome.SUCCESS else -1 for sample in samples])
        learned, geometry = sign * logit.cpu().numpy(), sign * np.array([s.prior for s in samples])
        return {
            "picks": len(samples),
            "accuracy": float(np.mean(learned > 0)),
            "log_loss": float(np.logaddexp(0, -learned).mean()),
            "geometry_accuracy": float(np.mean(geometry > 0)),
            "geometry_log_loss": float(np.logaddexp(0, -geometry).mean()),
        }

    def _fetch(self, number: int) -> Attempt:
        index = bisect.bisect_left(self._starts, number) - 1
        return self._runs[index].attempt(number - self._starts[index])
