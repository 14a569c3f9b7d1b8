"""What the network needs to value one action: a crop around its pixel, and its geometry."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from grasp_suck.actions import PUSH, Outcome
from grasp_suck.learning.choice import q_value
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.geometry.sweep import Options
from grasp_suck.learning.network import QNetwork

CROP = 40
SHIFT = 2
REACH = CROP // 2 + SHIFT
SIDE = 2 * REACH + 1
RECOLOURED = 0.7  # Of the crops. In the rest, colour can still tell a cell's usual goods apart.
JITTER = 0.15


@dataclass(frozen=True)
class Sample:
    head: str
    crop: Tensor  # uint8 (SIDE * SIDE, 4), centred on the pixel.
    features: Tensor
    prior: float
    outcome: Outcome = Outcome.UNKNOWN

    @classmethod
    def of(
        cls,
        survey: Survey,
        head: str,
        options: Options,
        index: int,
        outcome: Outcome = Outcome.UNKNOWN,
    ) -> "Sample":
        image, around = survey.scene.image, np.arange(-REACH, REACH + 1)
        crop = image.take(options.rows[index] + around, 0, mode="clip")
        crop = crop.take(options.columns[index] + around, 1, mode="clip")
        features, prior = torch.as_tensor(options.features[index]).clone(), options.prior[index]
        return cls(head, torch.from_numpy(crop).view(-1, 4), features, float(prior), outcome)

    def to(self, device: torch.device) -> "Sample":
        return replace(self, crop=self.crop.to(device), features=self.features.to(device))


@dataclass(frozen=True)
class Judgement:
    logit: Tensor
    future: Tensor
    is_pick: Tensor

    @property
    def q(self) -> Tensor:
        return q_value(self.logit.sigmoid(), self.future).where(self.is_pick, self.future)


def judge_samples(
    network: QNetwork, samples: list[Sample], rng: np.random.Generator | None = None
) -> Judgement:
    """With `rng`, each crop is turned, mirrored, shifted and relit, and the features are jittered.

    Otherwise an object's look or exact size would do to learn its outcomes by heart.
    """
    count = len(samples)
    samples = [sample.to(network.device) for sample in samples]  # Those in the memory are there.
    corners = rng.integers(0, 2 * SHIFT + 1, (count, 2)) if rng else np.full((count, 2), SHIFT)
    turns = rng.integers(8, size=count) if rng else np.zeros(count, int)
    cells = _windows(network.device)[turns, corners[:, 0], corners[:, 1]]
    crops = torch.stack([sample.crop for sample in samples]).view(torch.int32)[..., 0]
    images = crops.gather(1, cells).view(torch.uint8).view(count, CROP, CROP, 4).float()
    if rng:
        gains = rng.uniform(0.7, 1.3, (count, 1, 1, 1)) * rng.uniform(0.85, 1.15, (count, 1, 1, 3))
        mix = np.eye(3)[rng.permuted(np.tile(range(3), (count, 1)), axis=1)]
        mix[rng.random(count) > RECOLOURED] = np.eye(3)
        mix = network.tensor((mix * gains[:, 0]).astype(np.float32))
        colors = images.view(count, -1, 4)[..., :3]
        colors.copy_((colors @ mix).clamp(max=255))
    rows, columns = network.tensor((REACH - corners) // 2).T
    embeddings = network.see(images)[torch.arange(count), rows, columns]

    heads = np.array([sample.head for sample in samples])
    order, judged = [], []
    for head in np.unique(heads):
        own = np.flatnonzero(heads == head)
        features = torch.stack([samples[i].features for i in own])
        if rng:
            features = features + JITTER * network.tensor(rng.standard_normal(features.shape, "f"))
        prior = network.tensor(np.array([samples[i].prior for i in own], np.float32))
        judged.append(torch.stack(network.judge(head, features, embeddings[own], prior)))
        order.append(own)
    logit, future = torch.cat(judged, 1)[:, np.argsort(np.concatenate(order))]
    return Judgement(logit, future, network.tensor(heads != PUSH))


@cache
@torch.inference_mode(False)
def _windows(device: torch.device) -> Tensor:
    """Which cells of a crop the network sees, by turn and by the window's row and column.

    Quarter turns and mirrors only: interpolation would blur the texture that tells foam from card.
    """
    cells = torch.arange(SIDE * SIDE, device=device).view(SIDE, SIDE)
    turned = torch.stack([side.rot90(k) for side in (cells, cells.flip(0)) for k in range(4)])
    return turned.unfold(1, CROP, 1).unfold(2, CROP, 1).flatten(3)
