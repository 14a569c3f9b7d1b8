"""The Q network: one DenseNet pass over the heightmap, then a small head for each tool.

The trunk supplies what geometry cannot, such as the look of foam or fabric. Everything that turns
with the tool is measured in the tool's own frame, so no rotated passes are needed.
"""

import contextlib

import torch
from torch import Tensor, nn

from grasp_suck.actions import PUSH
from grasp_suck.arrays import Array
from grasp_suck.learning.geometry.survey import WHOLE_BIN, feature_names
from grasp_suck.learning.trunk import CHANNELS, Trunk

EMBEDDING = 32
HIDDEN = 64
TYPICAL_FUTURE = 3.0
# Good picks differ by a fraction of a unit of Q, which a noisy next value would drown.
PICK_ADVANTAGE = 0.1


class Head(nn.Module):
    """Corrects the hand-set score. It starts at zero, so a new head acts on geometry alone."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.geometry = nn.Linear(features, HIDDEN)
        self.look = nn.Linear(EMBEDDING, HIDDEN, bias=False)
        self.hidden = nn.Linear(HIDDEN, HIDDEN)
        self.output = _zeroed(nn.Linear(HIDDEN, 2))
        self.direct = _zeroed(nn.Linear(features + EMBEDDING, 1))

    def forward(self, features: Tensor, embedding: Tensor) -> tuple[Tensor, Tensor]:
        centred = features - 0.5
        hidden = torch.relu(self.hidden(torch.relu(self.geometry(centred) + self.look(embedding))))
        correction, advantage = self.output(hidden).unbind(1)
        return correction + self.direct(torch.cat([centred, embedding], 1))[:, 0], advantage


class QNetwork(nn.Module):
    def __init__(self, kinds: dict[str, str], imagenet: bool = False) -> None:
        """`kinds` gives the kind of each head, by name."""
        super().__init__()
        self.kinds = kinds
        self.experience = 0  # Attempts learned from before the present run.
        self.trunk = Trunk()
        if imagenet:
            self.trunk.load_imagenet()
        self.embed = nn.Conv2d(CHANNELS, EMBEDDING, 1)
        self.state_value = nn.Sequential(
            nn.Linear(len(WHOLE_BIN), 16), nn.ReLU(), _zeroed(nn.Linear(16, 1))
        )
        self.heads = nn.ModuleDict(
            {_key(name): Head(len(feature_names(kind))) for name, kind in kinds.items()}
        )
        self.to(memory_format=torch.channels_last)

    @property
    def device(self) -> torch.device:
        return self.embed.weight.device

    def head(self, name: str) -> nn.Module:
        return self.heads[_key(name)]

    def tensor(self, array: Array | Tensor) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def see(self, images: Tensor) -> Tensor:
        """(n, rows, columns, 4) in 0..255, to embeddings at every second pixel, channels last."""
        # Only the trunk is worth half precision. A CPU stays in float32, which all do quickly.
        mixed = images.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast("cuda", torch.bfloat16) if mixed else contextlib.nullcontext():
            maps = self.trunk((images.permute(0, 3, 1, 2) - 120.0) / 60)
        maps = self.embed(maps.float())
        # Material changes slowly across an object. Unsmoothed, the best pixel is mostly noise.
        maps = nn.functional.avg_pool2d(maps, 3, 1, 1, count_include_pad=False)
        maps = nn.functional.interpolate(maps, scale_factor=2, mode="bilinear")
        return torch.tanh(maps).permute(0, 2, 3, 1)

    def judge(
        self, name: str, features: Tensor, embedding: Tensor, prior: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The logit of success, and the discounted next value: the bin's part plus the action's."""
        correction, advantage = self.head(name)(features, embedding)
        state = TYPICAL_FUTURE + 5 * self.state_value(features[:, -len(WHOLE_BIN) :])[:, 0]
        if name == PUSH:
            return torch.zeros_like(prior), state + prior + 2 * correction + advantage
        return prior + correction, state + PICK_ADVANTAGE * advantage


def _key(name: str) -> str:
    return f"for_{name}"  # A tool may be called 'train' or 'keys', which modules already have.


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
