"""A heightmap prepared for the tools: holes filled, walls added, objects split into bodies.

Geometry works in millimetres and in pixels of a padded grid.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.learning.geometry.bodies import find_bodies, measure_bodies
from grasp_suck.learning.geometry.surroundings import describe_pixels
from grasp_suck.perception.foreground import nearest_known
from grasp_suck.perception.heightmap import Heightmap

MIN_GAP = 4  # Pixels.
NO_LOWER = -3.0  # The lowest that a tip may go.


@dataclass(frozen=True)
class Options:
    """The actions of one Q map that are free of collisions."""

    rows: Array  # In the heightmap.
    columns: Array
    turns: Array  # Index of the gripper's angle or of the push's direction.
    features: Array  # float32 (n, f), each of about unit size.
    prior: Array  # A hand-set score, which the network corrects.
    motion: Array  # (n, 8): the tip's x and y from the pixel and its height, in mm; yaw;
    # the axis' x and y; the stroke's x and y, in mm.

    def __len__(self) -> int:
        return len(self.rows)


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
        # A lone unseen cell just fell between the camera's pixels. A run of them is a real gap.
        unseen = np.isnan(heightmap.height)
        _, patches = cv2.connectedComponents(unseen.view(np.uint8))
        gaps = unseen & (np.bincount(patches.ravel()) >= MIN_GAP)[patches]
        self.unknown = self._padded(gaps.astype(np.float32), 0)
        self._inner = smooth
        # Most of any scene is smooth, so the usual scatter about a local median is the camera's.
        self.noise = (
            float(np.quantile(abs(raw - floor)[~unseen][::7], 0.6)) if (~unseen).any() else 0.0
        )

        self.labels = find_bodies(smooth, color, objects.reshape(-1)[nearest] & ~gaps)
        self.body = self._padded(self.labels, 0)

        grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY).astype(np.float32)
        contrast = np.minimum(abs(grey - cv2.medianBlur(grey, 3)) / (grey + 10), 0.05) * 50
        self.contrast = self._padded(contrast, 0)
        self.bodies = measure_bodies(self.labels, smooth, contrast, gaps, self.mm)
        relief = np.clip(128 + 6 * (smooth - cv2.GaussianBlur(smooth, (0, 0), 4)), 0, 255)
        self.image = np.dstack([color, relief.astype(np.uint8)])  # What the DenseNet sees.
        self._grown: dict[tuple[float, ...], Array] = {}

    def pixels(self, stride: int = 1) -> Array:
        """Object pixels, (n, 2). With a stride, one from each block that has any."""
        found = np.argwhere(self.heightmap.objects)
        if stride > 1:
            blocks = found // stride
            off_centre = abs(found % stride - stride // 2).sum(1)
            keys = blocks[:, 0] * self.labels.shape[1] + blocks[:, 1]
            order = np.lexsort((off_centre, keys))
            found = found[order[np.unique(keys[order], return_index=True)[1]]]
        return np.ascontiguousarray(found)

    def highest_within(self, half_length: float, half_width: float = 0, yaw: float = 0) -> Array:
        """The highest point under a rectangle, or with one size a disc, centred on each pixel."""
        key = (half_length, half_width, yaw)
        if key not in self._grown:
            radius = int(math.hypot(half_length, half_width) / self.mm)
            y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1] * self.mm
            along, across = (
                x * math.cos(yaw) + y * math.sin(yaw),
                y * math.cos(yaw) - x * math.sin(yaw),
            )
            kernel = (
                (abs(along) <= half_length) & (abs(across) <= half_width)
                if half_width
                else np.hypot(x, y) <= half_length
            )
            self._grown[key] = cv2.dilate(self.height, kernel.view(np.uint8))
        return self._grown[key]

    @cached_property
    def inside(self) -> Array:
        """Pixels from each one to the rim of its body."""
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        rims = cv2.morphologyEx(self.labels.astype(np.float32), cv2.MORPH_GRADIENT, cross)
        return cv2.distanceTransform(np.pad(rims == 0, 1).view(np.uint8), cv2.DIST_L2, 5)[
            1:-1, 1:-1
        ].copy()

    @cached_property
    def surroundings(self) -> Array:
        """What every action at a pixel shares, (rows, columns, len(SURROUNDINGS))."""
        local = self._inner - cv2.blur(self._inner, (21, 21))
        return describe_pixels(self.labels, self.bodies, self._inner, self.inside, local, self.mm)

    def _padded(self, image: Array, value: float) -> Array:
        return cv2.copyMakeBorder(image, *[self.pad] * 4, cv2.BORDER_CONSTANT, value=[value])


def hand_score(
    features: Array, names: tuple[str, ...], bias: float, weights: dict[str, float]
) -> Array:
    vector = np.zeros(features.shape[1], np.float32)
    vector[[names.index(name) for name in weights]] = list(weights.values())
    return np.einsum("nf,f->n", features, vector) + np.float32(bias)
