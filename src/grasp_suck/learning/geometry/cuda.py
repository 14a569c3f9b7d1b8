"""The tools' kernels on an NVIDIA GPU, where masks and features then stay for the network."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import cuda

from grasp_suck.arrays import Array
from grasp_suck.learning.geometry.cups import fit_cup
from grasp_suck.learning.geometry.grasps import close_fingers
from grasp_suck.learning.geometry.pushes import plan_push
from grasp_suck.learning.geometry.sweep import MOTION, Arguments, Options, Plane, Sweeper

THREADS = 64
warnings.filterwarnings("ignore", "(?s).*Grid size .* GPU under-utilization")  # A bin is small.


class CudaSweeper(Sweeper):
    def put(self, array: Array) -> Plane:
        return _shared(torch.from_numpy(np.ascontiguousarray(array)).cuda())

    def each(self, survey: Callable[[str], Options], heads: list[str]) -> list[Options]:
        return [survey(head) for head in heads]

    def sweep(
        self,
        kernel: Callable[..., None],
        calls: list[Arguments],
        pixels: Array,
        shared: Array,
        weights: Array,
        bias: float,
    ) -> Options:
        shape, width = (len(calls), len(pixels)), len(weights) - shared.shape[1]
        kept = torch.zeros(shape, dtype=torch.bool, device="cuda")
        own, motion = (torch.zeros((*shape, size), device="cuda") for size in (width, MOTION))
        launch = _LAUNCHERS[kernel][len(pixels) // THREADS + 1, THREADS]
        padded = self.put(pixels + self.scene.pad)
        for turn, arguments in enumerate(calls):
            launch((padded, *(_shared(each[turn]) for each in (kept, own, motion)), *arguments))
        found = kept.nonzero(as_tuple=True)
        features = torch.hstack([own[found], torch.from_numpy(shared).cuda()[found[1]]])
        prior = (features * torch.from_numpy(weights).cuda()).sum(1) + bias
        turns, at = torch.stack(found).cpu().numpy()
        return Options(
            pixels[at, 0], pixels[at, 1], turns, features, prior.cpu().numpy(), motion[found]
        )

    def _dilated(self, top: Plane, footprint: Array) -> Plane:
        grown = _shared(torch.empty(self.height.shape, device="cuda"))
        offsets = self.put(np.argwhere(footprint) - len(footprint) // 2)
        _dilate[grown.size // THREADS + 1, THREADS](top, offsets, grown)
        return grown


def _shared(tensor: torch.Tensor) -> Plane:
    """Numba's view of a tensor. Both libraries work on the default stream, so neither waits."""
    return cuda.as_cuda_array(tensor, sync=False)


@cuda.jit(cache=True)
def _dilate(height: Plane, offsets: Plane, grown: Plane) -> None:
    (rows, columns), cell = height.shape, cuda.grid(1)
    r, c = cell // columns, cell % columns
    if r < rows:
        top = height[r, c]
        for k in range(len(offsets)):
            y, x = r + offsets[k, 0], c + offsets[k, 1]
            if 0 <= y < rows and 0 <= x < columns:
                top = max(top, height[y, x])
        grown[r, c] = top


# Numba cannot cache a kernel that is made by a function, so each has its own.
@cuda.jit(cache=True)
def _cups(arguments: Any) -> None:
    fit_cup(cuda.grid(1), cuda.gridsize(1), *arguments)


@cuda.jit(cache=True)
def _grasps(arguments: Any) -> None:
    close_fingers(cuda.grid(1), cuda.gridsize(1), *arguments)


@cuda.jit(cache=True)
def _pushes(arguments: Any) -> None:
    plan_push(cuda.grid(1), cuda.gridsize(1), *arguments)


_LAUNCHERS = {fit_cup: _cups, close_fingers: _grasps, plan_push: _pushes}
