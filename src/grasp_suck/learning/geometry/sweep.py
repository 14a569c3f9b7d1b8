"""Runs a tool's kernel over the pixels of a scene, on the CPU. `cuda.py` does so on a GPU.

A kernel takes (first, step, pixels, kept, features, motion, *its own arguments). For every
`step`th pixel from the `first`, if the action there is open, it sets `kept` and fills that row of
`features` and `motion`. It allocates nothing, so the same function compiles for both processors.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.learning.cores import on_all_cores
from grasp_suck.learning.geometry.scene import NO_LOWER, Scene
from grasp_suck.robot.shapes import Solid

MOTION = 8
Plane = Any  # An array, in the memory of the processor that sweeps.
Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Options:
    """The actions of one Q map that are free of collisions."""

    rows: Array  # In the heightmap.
    columns: Array
    turns: Array  # Index of the gripper's angle or of the push's direction.
    features: Plane  # float32 (n, f), each of about unit size.
    prior: Array  # A hand-set score, which the network corrects.
    # (n, 8): the tip's x and y from the pixel and its height, in mm; yaw; the axis' x and y; the
    # stroke's x and y, in mm.
    motion: Plane

    def __len__(self) -> int:
        return len(self.rows)


class Sweeper:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.height, self.raw = self.put(scene.height), self.put(scene.raw)
        self.unknown, self.contrast = self.put(scene.unknown), self.put(scene.contrast)
        self.body, self.bodies = self.put(scene.body), self.put(scene.bodies)
        self.top, self.fixed = self.put(scene.top), self.put(scene.fixed)
        inner = np.s_[scene.pad : -scene.pad, scene.pad : -scene.pad]
        higher = scene.top > scene.height
        self._level = bool(higher.sum() == higher[inner].sum())
        self._grown: dict[tuple[float, ...], Plane] = {}

    def put(self, array: Array) -> Plane:
        return array

    def highest_within(self, half_length: float, half_width: float = 0, yaw: float = 0) -> Plane:
        """The top of the free space under a rectangle, or with one size a disc, at each pixel."""
        key = (half_length, half_width, yaw)
        if key not in self._grown:
            self._grown[key] = self._dilated(self.top, _footprint(*key, self.scene.mm))
        return self._grown[key]

    def under_cup(self, radius: float, probing: float) -> Plane:
        """The same for a disc that may go `probing` into the doubt over a dark surface."""
        scene = self.scene
        if not scene.guessed.any():
            return self.highest_within(radius)
        lowered = np.where(scene.guessed, np.maximum(scene.top - probing, scene.height), scene.top)
        return self._dilated(self.put(lowered.astype("f")), _footprint(radius, 0, 0, scene.mm))

    def lowest_tip(self, solids: Iterable[Solid], clearance: float) -> Plane:
        """How far down the tip can go, for some round and upright `solids` above it."""
        scene = self.scene
        lowest = np.full(scene.top.shape, -1e3, np.float32)
        for solid in solids:
            if (start := 1000 * solid.start - clearance) < scene.top.max() - NO_LOWER:
                radius = 1000 * solid.half + clearance + scene.mm / 2
                lowest = np.maximum(lowest, _under_disc(scene.top, radius, scene.mm) - start)
        return self.put(lowest)

    def each(self, survey: Callable[[str], Options], heads: list[str]) -> list[Options]:
        return on_all_cores(survey, heads)

    def sweep(
        self,
        kernel: Callable[..., None],
        calls: list[Arguments],
        pixels: Array,
        shared: Array,
        weights: Array,
        bias: float,
    ) -> Options:
        """One call for each heading.

        An action's features are the kernel's, then its pixel's row of `shared`. `weights` and
        `bias` make the prior of them.
        """
        shape, width = (len(calls), len(pixels)), len(weights) - shared.shape[1]
        kept, padded = np.zeros(shape, bool), pixels + self.scene.pad
        own, motion = np.empty((*shape, width), np.float32), np.zeros((*shape, MOTION), np.float32)
        for turn, arguments in enumerate(calls):
            kernel(0, 1, padded, kept[turn], own[turn], motion[turn], *arguments)
        found = np.flatnonzero(kept)
        turns, at = np.divmod(found, len(pixels))
        features = np.hstack([own.reshape(-1, width).take(found, 0), shared.take(at, 0)])
        prior = np.einsum("nf,f->n", features, weights) + np.float32(bias)
        motion = motion.reshape(-1, MOTION).take(found, 0)
        return Options(pixels[at, 0], pixels[at, 1], turns, features, prior, motion)

    def _dilated(self, top: Plane, footprint: Array) -> Plane:
        """Out of the footprint's reach of the bin, there is usually only level wall."""
        grown, skip = top.copy(), max(self.scene.pad - len(footprint) // 2 - 1, 0)
        near = tuple(slice(skip * self._level, size - skip * self._level) for size in grown.shape)
        grown[near] = cv2.dilate(top[near], footprint.view(np.uint8))
        return grown


def _under_disc(top: Array, radius: float, mm: float) -> Array:
    """A wide disc is swept over blocks of three by three, which makes it a little wider."""
    if radius < 10 * mm:
        return cv2.dilate(top, _footprint(radius, 0, 0, mm).view(np.uint8))
    blocks = cv2.dilate(np.pad(top, (0, 2), "edge"), None)[1::3, 1::3]
    grown = cv2.dilate(blocks, _footprint(radius + 3 * mm, 0, 0, 3 * mm).view(np.uint8))
    return grown.repeat(3, 0).repeat(3, 1)[: top.shape[0], : top.shape[1]]


@lru_cache(maxsize=256)
def _footprint(half_length: float, half_width: float, yaw: float, mm: float) -> Array:
    radius = int(math.hypot(half_length, half_width) / mm)
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1] * mm
    if not half_width:
        return np.hypot(x, y) <= half_length
    along, across = x * math.cos(yaw) + y * math.sin(yaw), y * math.cos(yaw) - x * math.sin(yaw)
    return (abs(along) <= half_length) & (abs(across) <= half_width)
