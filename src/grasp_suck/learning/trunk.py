"""DenseNet-121 up to the end of its first dense block, with frozen batch statistics.

timm has the same layers, but importing it takes longer than all the rest of a command. It is
only used to fetch the ImageNet weights.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

IMAGENET = "densenet121.tv_in1k"
STEM, GROWTH, BOTTLENECK, LAYERS = 64, 32, 128, 6
CHANNELS = STEM + LAYERS * GROWTH


class Norm(nn.BatchNorm2d):
    """With its ReLU. The statistics never move: a batch of near-identical crops would ruin them."""

    def forward(self, maps: Tensor) -> Tensor:
        statistics = self.running_mean, self.running_var
        return functional.batch_norm(maps, *statistics, self.weight, self.bias).relu_()

    def after(self, conv: nn.Conv2d, maps: Tensor) -> Tensor:
        """The same as self(conv(maps)), with the norm folded into the convolution."""
        assert self.running_var is not None and self.running_mean is not None
        scale = self.weight * (self.running_var + self.eps).rsqrt()
        weight, bias = conv.weight * scale.view(-1, 1, 1, 1), self.bias - self.running_mean * scale
        return functional.conv2d(maps, weight, bias, conv.stride, conv.padding).relu_()


class DenseLayer(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = Norm(channels), nn.Conv2d(channels, BOTTLENECK, 1, bias=False)
        self.norm2 = Norm(BOTTLENECK)
        self.conv2 = nn.Conv2d(BOTTLENECK, GROWTH, 3, padding=1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([maps, self.conv2(self.norm2.after(self.conv1, self.norm1(maps)))], 1)


class Trunk(nn.Module):
    """Four channels in; `CHANNELS` out, at a quarter of the resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.conv0, self.norm0 = nn.Conv2d(4, STEM, 7, 2, 3, bias=False), Norm(STEM)
        self.block = nn.Sequential(*(DenseLayer(STEM + k * GROWTH) for k in range(LAYERS)))
        self.norm = Norm(CHANNELS)

    def forward(self, images: Tensor) -> Tensor:
        stem = functional.max_pool2d(self.norm0.after(self.conv0, images), 3, 2, 1)
        return self.norm(self.block(stem))

    def load_imagenet(self) -> None:
        import timm

        full = timm.create_model(IMAGENET, pretrained=True, in_chans=4).get_submodule("features")
        ours = (self.conv0, self.norm0, *self.block, self.norm)
        theirs = (full.conv0, full.norm0, *full.denseblock1.values(), full.transition1.norm)
        for layer, source in zip(ours, theirs, strict=True):
            layer.load_state_dict(source.state_dict())
