"""What the speed benchmarks share: clocks, the references, and a tenfold bin."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import timm
import torch

from grasp_suck.actions import Situation
from grasp_suck.learning.learner import Learner
from grasp_suck.perception.heightmap import Heightmap


def timed(work: Callable[[], Any], repeats: int = 1, warm: bool = False) -> float:
    """The median, in seconds."""
    seconds = []
    for _ in range(repeats + warm):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[warm:])


def in_turns(work: Callable[[Any], Any], sizes: Sequence[Any], rounds: int) -> list[float]:
    """The median for each size. They take turns, so that a slow spell of the machine hits all."""
    seconds = [[timed(partial(work, size)) for size in sizes] for _ in range(rounds)]
    return np.median(seconds, 0).tolist()


def over(situations: list[Any], decide: Callable[[Any], Any]) -> float:
    """The median over all but the last, which warms up."""
    decide(situations[-1])
    return statistics.median(timed(lambda each=each: decide(each)) for each in situations[:-1])


def references(device: str = "cpu") -> tuple[float, float]:
    """A decision is 12 DenseNet-121 passes at 640 x 640; a transition 14, and 2 with gradients."""
    trunk = timm.create_model("densenet121").features.eval().to(device)
    image = torch.rand(1, 3, 640, 640, device=device)

    def backward() -> None:
        trunk(image).sum().backward()
        trunk.conv0.weight.grad.sum().item()  # Reading a result waits for a GPU.

    with torch.no_grad():
        forward = timed(lambda: trunk(image).sum().item(), 5, warm=True)
    return 12 * forward, 14 * forward + 2 * timed(backward, 2, warm=True)


def per_transition(learner: Learner, batch_size: int) -> float:
    """With the target refresh, and the making of samples that are not cached."""
    return timed(lambda: [learner.update() for _ in range(20)], warm=True) / 20 / batch_size


def tenfold(situation: Situation) -> Situation:
    """Ten bins' worth of workspace and objects."""
    old, space = situation.heightmap, situation.heightmap.workspace
    spans = {
        "x": (space.x[0], space.x[0] + 5 * np.ptp(space.x)),
        "y": (space.y[0], space.y[0] + 2 * np.ptp(space.y)),
    }
    planes = (
        np.tile(old.color, (2, 5, 1)),
        np.tile(old.height, (2, 5)),
        np.tile(old.objects, (2, 5)),
    )
    return Situation(Heightmap(*planes, space.model_copy(update=spans)), situation.mounted)
