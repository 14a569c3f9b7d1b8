"""Acting with a Q network."""

import logging
import math
from functools import cache
from importlib.util import find_spec

import numpy as np
import torch

from grasp_suck.actions import PUSH, Action, Attempt, Situation
from grasp_suck.config import Config, Learning
from grasp_suck.learning.choice import Values, choose, explore, q_value
from grasp_suck.learning.geometry.survey import Survey, feature_names
from grasp_suck.learning.geometry.sweep import Sweeper
from grasp_suck.learning.network import QNetwork

BORDER = 8  # Pixels around the heightmap, so that its edge looks as it does in a training crop.
# What is left of a tool's chance on a body after 0 to 4 misses there. The network learns little of
# this from a few hundred attempts, and a miss often has a hidden cause, such as weight.
DOUBT = np.array([1, 0.8, 0.55, 0.3, 0.1], np.float32)
MISSES = ("failed_on_body", "failed_elsewhere")
CHUNK = 2048  # Actions at a time, which keeps the heads' work in the CPU's cache.
log = logging.getLogger(__name__)


@cache
def sweeper_for(device: torch.device) -> type[Sweeper]:
    if device.type != "cuda":
        return Sweeper
    # numba-cuda 0.30 uses np.row_stack, which NumPy 2.5 removed.
    if not (find_spec("numba_cuda") and hasattr(np, "row_stack")):
        log.warning(
            "geometry stays on the CPU; `pip install 'grasp-suck[cuda]'` moves it to the GPU"
        )
        return Sweeper
    from grasp_suck.learning.geometry.cuda import CudaSweeper

    return CudaSweeper


@torch.inference_mode()
def action_values(network: QNetwork, survey: Survey) -> dict[str, Values]:
    """The value of every open action."""
    found = survey.options(sweeper_for(network.device))
    if not found:
        return {}
    # Only the part of the bin that holds objects goes through the trunk.
    pixels = survey.scene.pixels()
    low, high = pixels.min(0) // 4 * 4, pixels.max(0) + 1
    image = np.pad(survey.scene.image, ((BORDER, BORDER), (BORDER, BORDER), (0, 0)), "edge")
    image = image[low[0] : high[0] + 2 * BORDER, low[1] : high[1] + 2 * BORDER]
    maps = network.see(network.tensor(image[None]))[0]
    embeddings = maps.reshape(-1, maps.shape[2])
    values = {}
    for head, options in found.items():
        rows, columns = options.rows - low[0] + BORDER, options.columns - low[1] + BORDER
        cells = rows // 2 * maps.shape[1] + columns // 2
        inputs = (
            network.tensor(array).split(len(cells) if maps.is_cuda else CHUNK)
            for array in (options.features, cells, options.prior)
        )
        judged = [
            network.judge(head, features, embeddings.index_select(0, where), prior)
            for features, where, prior in zip(*inputs, strict=True)
        ]
        logit, future = (torch.cat(column) for column in zip(*judged, strict=True))
        probability = None
        if head != PUSH:
            columns = [feature_names(network.kinds[head]).index(name) for name in MISSES]
            misses = network.tensor(options.features)[:, columns].sum(1).int().cpu().numpy()
            probability = logit.sigmoid().cpu().numpy() * DOUBT.take(misses, mode="clip")
        q = q_value(probability, future.cpu().numpy())
        values[head] = Values(options, np.zeros_like(q) if probability is None else probability, q)
    return values


def exploration_rate(experience: int, settings: Learning) -> float:
    """It follows all the attempts that the model has learned from, not the episode or the run."""
    decay = math.exp(-experience / settings.exploration_attempts)
    return (
        settings.exploration_end + (settings.exploration_start - settings.exploration_end) * decay
    )


class Policy:
    """Greedy, with frozen weights, unless it is given a rate to explore at."""

    def __init__(self, network: QNetwork, config: Config) -> None:
        self.network, self.config = network, config
        self.values: dict[str, Values] = {}  # Behind the latest decision.
        self.exploration, self.rng = 0.0, np.random.default_rng(0)

    def decide(
        self, situation: Situation, exploration: float = 0.0, rng: np.random.Generator | None = None
    ) -> tuple[Action | None, dict[str, Values]]:
        if not situation.heightmap.objects.any():
            return None, {}
        survey = Survey(situation, self.config)
        values = action_values(self.network, survey)
        action = choose(survey, values, self.config)
        if action and rng and rng.random() < exploration:
            drawn = explore(survey, values, str(rng.choice(list(values))), rng)
            action = drawn if survey.admits(drawn) else action
        return action, values

    def act(self, situation: Situation) -> Action | None:
        action, self.values = self.decide(situation, self.exploration, self.rng)
        return action

    def remember(self, attempt: Attempt) -> None:
        pass
