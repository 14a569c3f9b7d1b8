"""What the network needs to value one action: a crop around its pixel, and its geometry."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from grasp_suck.actions import PUSH, Outcome
from grasp_suck.arrays import Array
from grasp_suck.learning.choice import q_value
from grasp_suck.learning.geometry.scene import Options
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.network import QNetwork

CROP = 40
SHIFT = 2
REACH = CROP // 2 + SHIFT


@dataclass(frozen=True)
class Sample:
    head: str
    crop: Array  # uint8 (2 REACH + 1, 2 REACH + 1, 4), centred on the pixel.
    features: Array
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
        return cls(head, crop, options.features[index].copy(), float(options.prior[index]), outcome)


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
    """With `rng`, each crop is turned, mirrored, shifted and relit at random."""
    count = len(samples)
    corners = rng.integers(0, 2 * SHIFT + 1, (count, 2)) if rng else np.full((count, 2), SHIFT)
    crops = [_turned(sample.crop, rng) if rng else sample.crop for sample in samples]
    windows = [
        crop[r : r + CROP, c : c + CROP] for crop, (r, c) in zip(crops, corners, strict=True)
    ]
    images = network.tensor(np.stack(windows)).float()
    if rng:
        gains = rng.uniform(0.7, 1.3, (count, 1, 1, 1)) * rng.uniform(0.85, 1.15, (count, 1, 1, 3))
        images[..., :3] = (images[..., :3] * network.tensor(gains.astype(np.float32))).clamp(
            max=255
        )
    rows, columns = network.tensor((REACH - corners) // 2).T
    embeddings = network.see(images)[torch.arange(count), rows, columns]

    heads = np.array([sample.head for sample in samples])
    order, judged = [], []
    for head in np.unique(heads):
        own = np.flatnonzero(heads == head)
        features = network.tensor(np.stack([samples[i].features for i in own]))
        prior = network.tensor(np.array([samples[i].prior for i in own], np.float32))
        judged.append(torch.stack(network.judge(head, features, embeddings[own], prior)))
        order.append(own)
    logit, future = torch.cat(judged, 1)[:, np.argsort(np.concatenate(order))]
    return Judgement(logit, future, network.tensor(heads != PUSH))


def _turned(crop: Array, rng: np.random.Generator) -> Array:
    """Quarter turns only: interpolation would blur the texture that tells foam from card."""
    crop = np.rot90(crop, int(rng.integers(4)))[:: rng.choice((1, -1))]
    return crop[..., [*rng.permutation(3), 3]]
