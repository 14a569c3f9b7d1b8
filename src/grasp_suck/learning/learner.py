"""Double DQN on a prioritized memory. One `update` serves online and offline training alike.

Q = 5 (2p - 1) + future. p is trained by cross-entropy, so it stays a probability; `future` is
trained on the rest of the Double DQN target. The target network is a running average of the
online one, and it is also the one that acts.
"""

import copy
import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from grasp_suck.actions import PICK_REWARD, REWARDS, Attempt, Outcome
from grasp_suck.arrays import Array
from grasp_suck.config import Config
from grasp_suck.learning import models
from grasp_suck.learning.cores import on_all_cores
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.memory import Entry, Memory
from grasp_suck.learning.network import QNetwork
from grasp_suck.learning.optimizer import Optimizer
from grasp_suck.learning.policy import action_values
from grasp_suck.learning.samples import Judgement, Sample, judge_samples

BETA_UPDATES = 1000  # Importance weights are complete after this many.
VALUE_WEIGHT = 0.1
MARGIN = 1.0  # By which a demonstrated action should lead (DQfD, Hester et al. 2018).
MARGIN_WEIGHT = 0.05
MAX_Q = 100.0
SAVED_COLUMNS = ("number", "error", "next_value", "refreshed")
log = logging.getLogger(__name__)


class Learner:
    def __init__(
        self, network: QNetwork, config: Config, fetch: Callable[[int], Attempt], seed: int
    ) -> None:
        """`fetch` returns an attempt by its number."""
        self._config, self._settings, self._fetch = config, config.learning, fetch
        self.online = copy.deepcopy(network)
        self.target = copy.deepcopy(network).requires_grad_(False)
        self.optimizer = Optimizer(self.online, self._settings)
        self.memory = Memory(self._settings.capacity, self._settings.priority_alpha)
        self.updates = self.rejected = 0
        self.anneal = 1.0  # Scales the learning rates.
        self.give_way: Callable[[], Any] = lambda: None  # Called between the stages of an update.
        self._rng = np.random.default_rng(seed)

    def update(self, newest: bool = True, refresh: bool = True) -> float:
        """One step on one batch, which includes the `newest` transition. Returns the loss."""
        memory, settings = self.memory, self._settings
        self.give_way()
        if refresh and (slot := memory.stalest()) is not None:
            self.refresh(slot)
        beta = min(
            1.0, settings.priority_beta + (1 - settings.priority_beta) * self.updates / BETA_UPDATES
        )
        slots, weights = memory.draw(settings.batch_size, beta, self._rng)
        if newest:
            slots[0], weights[0] = memory.newest, weights.min()
        entries = [memory.entries[slot] for slot in slots]
        on_all_cores(self.sample, {entry for entry in entries if entry.samples is None})
        samples = [self.sample(entry) for entry in entries]
        contests = [(i, rival) for i, entry in enumerate(entries) for rival in entry.rivals or ()]
        self.give_way()
        judged = judge_samples(self.online, samples + [rival for _, rival in contests], self._rng)
        losses, errors = self._losses(judged, samples, memory.table["next_value"][slots])
        loss = (losses * self.online.tensor(weights.astype(np.float32))).mean()
        if contests:
            lead = judged.q[[i for i, _ in contests]] - judged.q[len(slots) :]
            loss = loss + MARGIN_WEIGHT * torch.relu(MARGIN - lead).sum() / len(slots)

        self.online.zero_grad()
        loss.backward()
        self.give_way()
        self.updates += 1
        if not (judged.q.abs().max() < MAX_Q and self.optimizer.step(len(memory), self.anneal)):
            self._reject()
            return math.nan
        with torch.no_grad():
            torch._foreach_lerp_(
                list(self.target.parameters()),
                list(self.online.parameters()),
                1 / settings.target_update_period,
            )
        memory.table["error"][slots] = errors
        return loss.item()

    def refresh(self, slot: int) -> None:
        """Double DQN: the online network picks the next action and the target network values it."""
        entry = self.memory.entries[slot]
        attempt = self._fetch(entry.number)
        assert attempt.after is not None
        value = 0.0
        if not attempt.terminal:
            self.give_way()
            best = self._favourites(Survey(attempt.after, self._config))[:1]
            with torch.inference_mode():
                value = judge_samples(self.target, best).q.item() if best else -PICK_REWARD
        if entry.demonstrated and attempt.outcome is not Outcome.FAILURE:
            entry.rivals = self._favourites(Survey(attempt.before, self._config))[:1]
        if math.isfinite(value):
            self.memory.table["next_value"][slot] = value
        self.memory.table["refreshed"][slot] = self.updates

    def save(self, path: Path, experience: int, **header: Any) -> None:
        table = self.memory.table
        tensors = models.prefixed("online.", self.online.state_dict()) | self.optimizer.tensors()
        tensors |= {f"memory.{key}": torch.from_numpy(table[key].copy()) for key in SAVED_COLUMNS}
        models.save_model(
            path, self.target, experience, tensors, updates=self.updates, rejected=self.rejected,
            rng=self._rng.bit_generator.state, **header,
        )  # fmt: skip

    def restore(self, header: dict[str, Any], tensors: models.Tensors) -> None:
        """Takes up a checkpoint. The memory must hold its entries already."""
        self.online.load_state_dict(models.unprefixed("online.", tensors), strict=False)
        self.optimizer.restore(tensors)
        self.updates, self.rejected = header["updates"], header["rejected"]
        self._rng.bit_generator.state = header["rng"]
        saved = {key: tensors[f"memory.{key}"].numpy() for key in SAVED_COLUMNS}
        _, slots, rows = np.intersect1d(
            self.memory.table["number"], saved["number"], return_indices=True
        )
        for key in SAVED_COLUMNS:
            self.memory.table[key][slots] = saved[key][rows]

    def _losses(
        self, judged: Judgement, samples: list[Sample], next_values: Array
    ) -> tuple[Tensor, Array]:
        """Each transition's loss, and the size of its TD error."""
        count, tensor = len(samples), self.online.tensor
        success = tensor(
            np.array([sample.outcome is Outcome.SUCCESS for sample in samples], np.float32)
        )
        reward = np.array([REWARDS[sample.outcome] for sample in samples], np.float32)
        target = tensor(reward + self._settings.discount * next_values)
        is_pick, future = judged.is_pick[:count], judged.future[:count]
        # `future` takes what p cannot express: the next state, and an invalid target's extra cost.
        explained = PICK_REWARD * (2 * success - 1) * is_pick
        wanted = (target - explained).where(target.isfinite(), future.detach())
        logit = judged.logit[:count]
        losses = functional.binary_cross_entropy_with_logits(logit, success, reduction="none")
        value_losses = functional.smooth_l1_loss(future, wanted, reduction="none")
        losses = losses * is_pick + VALUE_WEIGHT * value_losses
        return losses, (explained + wanted - judged.q[:count]).abs().detach().cpu().numpy()

    def sample(self, entry: Entry) -> Sample:
        if entry.samples is None:
            self.give_way()
            attempt = self._fetch(entry.number)
            survey = Survey(attempt.before, self._config)
            heads = list(self._config.tools) if attempt.bars_every_tool else [entry.head]
            taken = {head: survey.taken(replace(attempt.action, tool=head)) for head in heads}
            entry.samples = [
                Sample.of(survey, head, options, 0, attempt.outcome).to(self.online.device)
                for head, options in taken.items()
            ]
        return entry.samples[self.updates % len(entry.samples)]

    def _favourites(self, survey: Survey) -> list[Sample]:
        """The online network's best action of each head, best first."""
        values = sorted(
            action_values(self.online, survey).items(), key=lambda pair: -pair[1].q.max()
        )
        return [Sample.of(survey, head, own.options, int(own.q.argmax())) for head, own in values]

    def _reject(self) -> None:
        self.rejected += 1
        log.warning("update %d diverged; going on from the weights that act", self.updates)
        self.online.load_state_dict(self.target.state_dict())
        self.optimizer.moments.clear()
