"""A heightmap prepared for the tools: holes filled, walls added, objects split into bodies.

Geometry works in millimetres and in pixels of a padded grid.
"""

import math
from functools import cached_property

import cv2
import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.learning.geometry.bodies import find_bodies, measure_bodies
from grasp_suck.learning.geometry.surroundings import describe_pixels
from grasp_suck.perception.foreground import nearest_known
from grasp_suck.perception.free_space import Mark
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.robot.sweep import Obstacles

MIN_GAP = 4  # Pixels.
NOISE = 2.0
NO_LOWER = -3.0  # The lowest that a tip may go.


class Scene:
    """Bodies are patches bounded by steps and valleys. They only roughly match objects."""

    def __init__(self, heightmap: Heightmap, reach: float) -> None:
        """`reach` is how far from its pixel any tool looks, in metres."""
        space = heightmap.workspace
        self.heightmap = heightmap
        self.mm = 1000 * space.resolution
        self.pad = math.ceil(reach / space.resolution) + 2
        self.wall = 1000 * space.wall_height
        nearest = nearest_known(~np.isnan(heightmap.height))
        raw = 1000 * heightmap.height.reshape(-1)[nearest]
        color = heightmap.color.reshape(-1, 3)[nearest]
        smooth = cv2.bilateralFilter(raw, 5, 2.5, 1.2)
        objects = heightmap.objects
        # Bare floor is smoothed hard, or its noise would keep the fingers off it.
        floor = cv2.medianBlur(raw, 5)
        smooth = np.where(
            ~objects & (abs(raw - floor) < 5),
            cv2.blur(floor, (3, 3)).clip(floor - 2, floor + 2),
            smooth,
        )
        self.raw, self.height = self._padded(raw, self.wall), self._padded(smooth, self.wall)
        self.top, self.fixed, self.guessed = self._free_space()
        # A lone unseen cell just fell between the camera's pixels. A run of them is a real gap.
        unseen = np.isnan(heightmap.height)
        _, patches = cv2.connectedComponents(unseen.view(np.uint8))
        gaps = unseen & (np.bincount(patches.ravel()) >= MIN_GAP)[patches]
        self.unknown = self._padded(gaps.astype(np.float32), 0)
        self._inner, self._pixels = smooth, np.ascontiguousarray(np.argwhere(objects))
        # Most of any scene is smooth, so the usual scatter about a local median is the camera's.
        self.noise = (
            float(np.quantile(abs(raw - floor)[~unseen][::7], 0.6)) if (~unseen).any() else 0.0
        )

        self.labels = find_bodies(smooth, color, objects.reshape(-1)[nearest] & ~gaps, self.noise)
        self.body = self._padded(self.labels, 0)

        grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY).astype(np.float32)
        contrast = np.minimum(abs(grey - cv2.medianBlur(grey, 3)) / (grey + 10), 0.05) * 50
        self.contrast = self._padded(contrast, 0)
        self.bodies = measure_bodies(self.labels, smooth, contrast, gaps, self.mm)
        relief = np.clip(128 + 6 * (smooth - cv2.GaussianBlur(smooth, (0, 0), 4)), 0, 255)
        self.image = np.dstack([color, relief.astype(np.uint8)])  # What the DenseNet sees.

    def pixels(self, stride: int = 1) -> Array:
        """Object pixels, (n, 2). With a stride, one from each block that has any."""
        if stride == 1:
            return self._pixels
        objects = self.heightmap.objects
        objects = np.pad(objects, [(0, -size % stride) for size in objects.shape])
        offsets = np.argwhere(np.ones((stride, stride)))
        offsets = offsets[abs(offsets - stride // 2).sum(1).argsort(kind="stable")]  # Middle first.
        layers = np.stack([objects[row::stride, column::stride] for row, column in offsets])
        filled = layers.any(0)
        found = stride * np.argwhere(filled) + offsets[layers.argmax(0)[filled]]
        return np.ascontiguousarray(found)

    def beside(self, chosen: Array) -> Array:
        """Which bodies touch any of the `chosen` ones. Both are masks over the labels."""
        near = cv2.dilate(chosen[self.labels].view(np.uint8), None, iterations=2)
        return (np.bincount(self.labels[near > 0], minlength=len(chosen)) > 0) & ~chosen

    def body_at(self, pixel: tuple[int, int]) -> int:
        """The commonest body around a pixel, which itself may have become a hole or a crease."""
        near = self.labels[tuple(slice(max(index - 2, 0), index + 3) for index in pixel)]
        return int(np.bincount(near[near > 0], minlength=1).argmax())

    @cached_property
    def inside(self) -> Array:
        """Pixels from each one to the rim of its body."""
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        rims = cv2.morphologyEx(self.labels.astype(np.float32), cv2.MORPH_GRADIENT, cross)
        distances = cv2.distanceTransform(np.pad(rims == 0, 1).view(np.uint8), cv2.DIST_L2, 5)
        return distances[1:-1, 1:-1].copy()

    @cached_property
    def surroundings(self) -> Array:
        """What every action at a pixel shares, (rows, columns, len(SURROUNDINGS))."""
        local = self._inner - cv2.blur(self._inner, (21, 21))
        return describe_pixels(self.labels, self.bodies, self._inner, self.inside, local, self.mm)

    def _free_space(self) -> tuple[Array, Array, Array]:
        """What the tools must stay above, what a push must stay off, and what a cup may probe."""
        obstacles, pad = Obstacles.of(self.heightmap), self.pad
        rows, columns = (slice(side.start, side.stop + 2 * pad) for side in obstacles.inner)
        top, marks = (
            np.pad(grid, pad, "edge")[rows, columns] for grid in (obstacles.top, obstacles.marks)
        )
        top = 1000 * (top - np.float32(self.heightmap.workspace.z[0]))
        # The ceiling already errs upwards by the camera's noise, and outwards by a cell, which
        # would add to the masks' own clearance. What is fixed or thin keeps both.
        fixed, inner = marks & int(Mark.FIXED) > 0, cv2.erode(top, None)
        top = np.where(fixed | (top > cv2.dilate(inner, None) + NOISE), top, inner)
        return (
            np.maximum(self.height, top - np.float32(NOISE)),
            fixed,
            marks & int(Mark.GUESSED) > 0,
        )

    def _padded(self, image: Array, value: float) -> Array:
        return cv2.copyMakeBorder(image, *[self.pad] * 4, cv2.BORDER_CONSTANT, value=[value])
