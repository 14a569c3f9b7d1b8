"""Adam with a pull towards the starting weights, and a check on every step.

It calls PyTorch's Adam as a function: the `Optimizer` class imports the compiler, which would
double the time that a run takes to resume.
"""

import math
from typing import cast

import torch
from torch import Tensor
from torch.optim.adam import adam

from grasp_suck.config import Learning
from grasp_suck.learning.models import Tensors, prefixed, unprefixed
from grasp_suck.learning.network import QNetwork

SETTLED = 600  # Attempts. A model with more experience than this learns more slowly.
ANCHOR = 3.0
DIRECT_RATE = 5  # The linear part of a head can take larger steps than its hidden layers,
MIN_DIRECT_PACE = 0.3  # and slows down less.
MAX_GRADIENT = 2.0
MAX_STEP = 0.5  # Of any one weight.


class Optimizer:
    def __init__(self, network: QNetwork, settings: Learning) -> None:
        self._weights = dict(network.named_parameters())
        self._start = {name: value.detach().clone() for name, value in self._weights.items()}
        pace = 1 / math.sqrt(1 + network.experience / SETTLED)
        self._stiffness = ANCHOR / pace
        self.rates = dict.fromkeys(self._weights, settings.head_rate * pace)
        for name in self.rates:
            if name.startswith("trunk."):
                self.rates[name] = settings.trunk_rate * pace
            elif ".direct." in name:
                self.rates[name] = DIRECT_RATE * settings.head_rate * max(pace, MIN_DIRECT_PACE)
        self.moments: dict[str, Tensors] = {}  # Of the weights that have had a gradient.

    @torch.no_grad()
    def step(self, transitions: int, anneal: float) -> bool:
        """Returns False if the gradients or the step were out of all bounds.

        The pull is a Gaussian prior, so it fades with the number of `transitions`. A few hundred
        outcomes are easily learned by heart, and the best of 30,000 actions is then often one
        whose value is a fluke.
        """
        names = [name for name, weight in self._weights.items() if weight.grad is not None]
        weights: list[Tensor] = [self._weights[name] for name in names]
        moved = torch._foreach_sub(weights, [self._start[name] for name in names])
        torch._foreach_add_(self._gradients(names), moved, alpha=2 * self._stiffness / transitions)
        norm = torch.nn.utils.clip_grad_norm_(weights, MAX_GRADIENT, foreach=True)
        before = [weight.clone() for weight in weights]
        for rate in set(self.rates.values()):
            self._adam([name for name in names if self.rates[name] == rate], anneal * rate)
        steps = torch._foreach_sub(weights, before)
        largest = torch.nn.utils.get_total_norm(steps, math.inf, foreach=True)
        return bool(norm.isfinite() & (largest < MAX_STEP))

    def tensors(self) -> Tensors:
        tensors = prefixed("start.", self._start)
        for name, own in self.moments.items():
            tensors |= prefixed(f"optimizer.{name}.", own)
        return tensors

    def restore(self, tensors: Tensors) -> None:
        for name, value in unprefixed("start.", tensors).items():
            self._start[name].copy_(value)
        for name in self._weights:
            for key, value in unprefixed(f"optimizer.{name}.", tensors).items():
                self._moments_of(name)[key].copy_(value)

    def _adam(self, names: list[str], rate: float) -> None:
        means, squares, counts = (
            [self._moments_of(name)[key] for name in names]
            for key in ("exp_avg", "exp_avg_sq", "step")
        )
        adam(
            [self._weights[name] for name in names], self._gradients(names), means, squares, [],
            counts, fused=True, lr=rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=0,
            amsgrad=False, maximize=False,
        )  # fmt: skip

    def _gradients(self, names: list[str]) -> list[Tensor]:
        return [cast(Tensor, self._weights[name].grad) for name in names]

    def _moments_of(self, name: str) -> Tensors:
        if name not in self.moments:
            weight = self._weights[name]
            self.moments[name] = {
                "step": weight.new_zeros(()),
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
            }
        return self.moments[name]
