"""A heightmap prepared for the tools: holes filled, walls added, objects split into bodies.

Geometry works in millimetres and in pixels of a padded grid.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array
from grasp_suck.perception.foreground import nearest_known
from grasp_suck.perception.heightmap import Heightmap

CREASE = 1.6  # How far a pixel lies under its blurred surroundings at a step or a valley.
MIN_GAP = 4  # Pixels.
MIN_CORE = 6  # Pixels.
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
        smooth = np.where(~objects & (abs(raw - floor) < 5), cv2.blur(floor, (3, 3)).clip(floor - 2, floor + 2), smooth)
        self.raw, self.height = self._padded(raw, self.wall), self._padded(smooth, self.wall)
        # A lone unseen cell just fell between the camera's pixels. A run of them is a real gap.
        unseen = np.isnan(heightmap.height)
        _, patches = cv2.connectedComponents(unseen.view(np.uint8))
        gaps = unseen & (np.bincount(patches.ravel()) >= MIN_GAP)[patches]
        self.unknown = self._padded(gaps.astype(np.float32), 0)
        self._inner = smooth

        crease = smooth - cv2.GaussianBlur(smooth, (5, 5), 1.2) < -CREASE
        solid = objects.reshape(-1)[nearest] & ~gaps
        count, cores = cv2.connectedComponents((solid & ~crease).view(np.uint8), connectivity=4)
        cores[(np.bincount(cores.ravel()) < MIN_CORE)[cores]] = 0
        grown = _grow(cores, smooth, solid)
        _, rest = cv2.connectedComponents((solid & (grown == 0)).view(np.uint8))
        self.labels = np.where(rest > 0, rest + count - 1, grown).astype(np.int32)
        self.body = self._padded(self.labels, 0)

        grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY).astype(np.float32)
        contrast = np.minimum(abs(grey - cv2.medianBlur(grey, 3)) / (grey + 10), 0.05) * 50
        self.contrast = self._padded(contrast, 0)
        self.bodies = _measure_bodies(self.labels, smooth, contrast, self.mm)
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
            along, across = x * math.cos(yaw) + y * math.sin(yaw), y * math.cos(yaw) - x * math.sin(yaw)
            kernel = (abs(along) <= half_length) & (abs(across) <= half_width) if half_width else np.hypot(x, y) <= half_length
            self._grown[key] = cv2.dilate(self.height, kernel.view(np.uint8))
        return self._grown[key]

    @cached_property
    def inside(self) -> Array:
        """Pixels from each one to the rim of its body."""
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        rims = cv2.morphologyEx(self.labels.astype(np.float32), cv2.MORPH_GRADIENT, cross)
        return cv2.distanceTransform(np.pad(rims == 0, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1].copy()

    @cached_property
    def surroundings(self) -> Array:
        """What every action at a pixel shares, (rows, columns, len(SURROUNDINGS))."""
        local = self._inner - cv2.blur(self._inner, (21, 21))
        return _surroundings(self.labels, self.bodies, self._inner, self.inside, local, self.mm)

    def _padded(self, image: Array, value: float) -> Array:
        return cv2.copyMakeBorder(image, *[self.pad] * 4, cv2.BORDER_CONSTANT, value=[value])


# Columns of Scene.bodies. Centres and extents are in pixels, the rest in mm.
AREA, ROW, COLUMN, TOP, THICKNESS, COVERED, GRAIN, LENGTH, WIDTH, ROW0, ROW1, COLUMN0, COLUMN1 = range(13)
SURROUNDINGS = (
    "off_centre", "size", "height", "under_top", "thickness", "covered", "grain", "length", "width",
    "to_edge", "to_wall", "prominence", "lever", "under_body_top", "fragment", "off_ridge",
)  # fmt: skip


@njit(cache=True, nogil=True)
def _grow(labels: Array, height: Array, solid: Array) -> Array:
    """Gives each crease pixel to the neighbouring body that is closest in height."""
    rows, columns = labels.shape
    for _ in range(3):
        grown = labels.copy()
        for r in range(rows):
            for c in range(columns):
                if labels[r, c] or not solid[r, c]:
                    continue
                best = 15.0
                for y in range(max(r - 1, 0), min(r + 2, rows)):
                    for x in range(max(c - 1, 0), min(c + 2, columns)):
                        if labels[y, x] and abs(height[y, x] - height[r, c]) < best:
                            best, grown[r, c] = abs(height[y, x] - height[r, c]), labels[y, x]
        labels = grown
    return labels


@njit(cache=True, nogil=True)
def _measure_bodies(labels: Array, height: Array, contrast: Array, mm: float) -> Array:
    rows, columns = labels.shape
    table = np.zeros((labels.max() + 1, 13))
    sums = np.zeros((len(table), 6))  # Second moments, height, rim pixels, and the drop at the rim.
    table[:, ROW0], table[:, COLUMN0], table[:, TOP] = rows, columns, -1e3
    for r in range(rows):
        for c in range(columns):
            label, z = labels[r, c], height[r, c]
            if label == 0:
                continue
            body, total = table[label], sums[label]
            body[AREA] += 1
            body[ROW] += r
            body[COLUMN] += c
            body[GRAIN] += contrast[r, c]
            body[TOP] = max(body[TOP], z)
            body[ROW0], body[ROW1] = min(body[ROW0], r), max(body[ROW1], r)
            body[COLUMN0], body[COLUMN1] = min(body[COLUMN0], c), max(body[COLUMN1], c)
            total[0] += r * r
            total[1] += c * c
            total[2] += r * c
            for dr, dc in ((0, 3), (3, 0), (0, -3), (-3, 0)):
                y, x = min(max(r + dr, 0), rows - 1), min(max(c + dc, 0), columns - 1)
                if labels[y, x] != label:
                    total[4] += 1
                    total[5] += max(z - height[y, x], 0)
                    body[COVERED] += height[y, x] > z + 4
    for label in range(1, len(table)):
        body, total = table[label], sums[label]
        count = max(body[AREA], 1)
        body[ROW] /= count
        body[COLUMN] /= count
        body[GRAIN] /= count
        body[AREA] = count * mm * mm
        body[COVERED] /= max(total[4], 1)
        body[THICKNESS] = total[5] / max(total[4], 1)
        yy, xx = total[0] / count - body[ROW] ** 2, total[1] / count - body[COLUMN] ** 2
        split = math.hypot((yy - xx) / 2, total[2] / count - body[ROW] * body[COLUMN])
        body[LENGTH] = mm * math.sqrt(12 * max((yy + xx) / 2 + split, 0))
        body[WIDTH] = mm * math.sqrt(12 * max((yy + xx) / 2 - split, 0))
    return table


@njit(cache=True, nogil=True)
def _surroundings(labels: Array, bodies: Array, height: Array, inside: Array, local: Array, mm: float) -> Array:
    rows, columns = labels.shape
    out = np.zeros((rows, columns, 16), np.float32)
    top, widest = bodies[:, TOP].max(), np.zeros(len(bodies))
    for r in range(rows):
        for c in range(columns):
            widest[labels[r, c]] = max(widest[labels[r, c]], inside[r, c])
    for r in range(rows):
        for c in range(columns):
            if labels[r, c] == 0:
                continue
            body, f = bodies[labels[r, c]], out[r, c]
            off_centre = mm * math.sqrt((r - body[ROW]) ** 2 + (c - body[COLUMN]) ** 2)
            f[0] = min(off_centre / 30, 4)
            f[1] = min(math.sqrt(body[AREA]) / 60, 3)
            f[2] = min(height[r, c] / 50, 3)
            f[3] = min((top - height[r, c]) / 50, 3)
            f[4] = min(body[THICKNESS] / 20, 4)
            f[5] = 3 * body[COVERED]
            f[6] = body[GRAIN]
            f[7] = min(body[LENGTH] / 80, 4)
            f[8] = min(body[WIDTH] / 60, 4)
            f[9] = min(inside[r, c] * mm / 15, 3)
            f[10] = min(min(r, c, rows - 1 - r, columns - 1 - c) * mm / 40, 2)
            f[11] = min(max(local[r, c] / 20, -3), 3)
            f[12] = min(off_centre * body[AREA] * (body[THICKNESS] + 5) / 5e6, 4)
            f[13] = min((body[TOP] - height[r, c]) / 20, 4)
            f[14] = 2 * math.exp(-body[AREA] / 500)
            f[15] = min((widest[labels[r, c]] - inside[r, c]) * mm / 15, 3)
    return out


def hand_score(features: Array, names: tuple[str, ...], bias: float, weights: dict[str, float]) -> Array:
    vector = np.zeros(features.shape[1], np.float32)
    vector[[names.index(name) for name in weights]] = list(weights.values())
    return np.einsum("nf,f->n", features, vector) + np.float32(bias)
