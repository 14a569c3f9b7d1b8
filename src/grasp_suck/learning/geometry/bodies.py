"""Splits the objects of a heightmap into bodies, and measures them. Heights are in mm.

The map is first cut at every crease and change of colour. Pieces are then joined again wherever
their border is, on average, no valley or step. Averaging is what keeps two bags apart when the
crease between them fades for a pixel or two, and it lets print and wrinkles heal.
"""

import math

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array

CUT_DEPTH = 0.5  # How far a pixel lies under its blurred surroundings at a crease.
QUIET = 0.9  # With more noise than this, a crease must be deeper in proportion.
CUT_COLOR = 45.0
BORDER = 1.8  # The mean evidence that keeps two pieces apart.
COLOR_WEIGHT = 0.5
MIN_CORE = 4  # Pixels.

# Columns of the table of bodies. Centres and extents are in pixels, the rest in mm.
AREA, ROW, COLUMN, TOP, THICKNESS, COVERED, GRAIN, LENGTH, WIDTH, ROW0, ROW1, COLUMN0, COLUMN1 = (
    range(13)
)
# Shares of the rim beside other bodies and beside gaps, the volume that lies on it, and its plane.
TOUCHED, SHADOWED, BURDEN, SLOPE, ROUGH = range(13, 18)


def find_bodies(height: Array, color: Array, solid: Array, noise: float) -> Array:
    """A label from 1 for each `solid` pixel, and 0 elsewhere."""
    hollow = cv2.GaussianBlur(height, (7, 7), 1.5) - height
    hollow /= max(noise / QUIET, 1)
    shades = cv2.morphologyEx(
        cv2.GaussianBlur(color, (5, 5), 1.2), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
    )
    change = np.maximum(np.maximum(shades[..., 0], shades[..., 1]), shades[..., 2]).astype(
        np.float32
    )
    _, cores = cv2.connectedComponents(
        (solid & (hollow < CUT_DEPTH) & (change < CUT_COLOR)).view(np.uint8), connectivity=4
    )
    cores[(np.bincount(cores.ravel()) < MIN_CORE)[cores]] = 0
    grown = _grow(cores, height, solid)
    _, rest = cv2.connectedComponents((solid & (grown == 0)).view(np.uint8))
    pieces = np.where(rest > 0, rest + grown.max(), grown)
    evidence = cv2.dilate(hollow, np.ones((3, 3), np.uint8)).clip(0, 3)
    return _join(pieces, evidence + np.float32(COLOR_WEIGHT) * np.minimum(change / CUT_COLOR, 1))


@njit(cache=True, nogil=True)
def _grow(labels: Array, height: Array, solid: Array) -> Array:
    """Gives each pixel of a cut to the neighbouring piece that is closest in height."""
    rows, columns = labels.shape
    for _ in range(4):
        grown = labels.copy()
        for r in range(rows):
            for c in range(columns):
                if labels[r, c] or not solid[r, c]:
                    continue
                best = 8.0
                for y in range(max(r - 1, 0), min(r + 2, rows)):
                    for x in range(max(c - 1, 0), min(c + 2, columns)):
                        if labels[y, x] and abs(height[y, x] - height[r, c]) < best:
                            best, grown[r, c] = abs(height[y, x] - height[r, c]), labels[y, x]
        labels = grown
    return labels


@njit(cache=True, nogil=True)
def _join(pieces: Array, evidence: Array) -> Array:
    """Joins across ever stronger borders, pooling the borders of what is already joined."""
    count = pieces.max() + 1
    borders = [
        (pieces[r, c], pieces[r + dr, c + dc], evidence[r, c] + evidence[r + dr, c + dc])
        for dr, dc in ((0, 1), (1, 0))
        for r in range(pieces.shape[0] - dr)
        for c in range(pieces.shape[1] - dc)
        if 0 != pieces[r, c] != pieces[r + dr, c + dc] != 0
    ]
    owner = np.arange(count)
    for limit in (0.5, 0.65, 0.8, 0.9, 1.0, 1.0, 1.0):
        pooled = {0: (0.0, 0)}
        for first, second, strength in borders:
            a, b = owner[first], owner[second]
            if a != b:
                key = min(a, b) * count + max(a, b)
                total, length = pooled.get(key, (0.0, 0))
                pooled[key] = total + strength / 2, length + 1
        # A short border says little, so it starts from some doubt.
        weakest = sorted(
            [((total + 2 * BORDER) / (length + 1), key) for key, (total, length) in pooled.items()]
        )
        joined_to, moved = np.arange(count), np.zeros(count, np.bool_)
        for strength, key in weakest:
            a, b = key // count, key % count
            if strength < limit * BORDER and not (moved[a] and moved[b]):
                a, b = (b, a) if moved[b] else (a, b)
                joined_to[b], moved[a], moved[b] = joined_to[a], True, True
        owner = joined_to[owner]
    numbers = np.cumsum(np.bincount(owner[pieces.ravel()], minlength=count)[1:] > 0)
    labels = np.zeros(pieces.shape, np.int32)
    for r in range(pieces.shape[0]):
        for c in range(pieces.shape[1]):
            if pieces[r, c]:
                labels[r, c] = numbers[owner[pieces[r, c]] - 1]
    return labels


@njit(cache=True, nogil=True)
def measure_bodies(labels: Array, height: Array, contrast: Array, gaps: Array, mm: float) -> Array:
    table = _measure_faces(labels, height, contrast, mm)
    rows, columns = labels.shape
    rim = np.zeros(len(table))
    for first_pass in (True, False):  # A burden needs the thickness of every other body.
        for r in range(rows):
            for c in range(columns):
                label, z = labels[r, c], height[r, c]
                if label == 0:
                    continue
                body = table[label]
                for dr, dc in ((0, 3), (3, 0), (0, -3), (-3, 0)):
                    y, x = min(max(r + dr, 0), rows - 1), min(max(c + dc, 0), columns - 1)
                    other, higher = labels[y, x], height[y, x] > z + 4
                    if other == label:
                        continue
                    if first_pass:
                        rim[label] += 1
                        body[THICKNESS] += max(z - height[y, x], 0)
                        body[COVERED] += higher
                        body[TOUCHED] += other != 0
                        body[SHADOWED] += gaps[y, x]
                    elif higher and other:
                        above = table[other]
                        body[BURDEN] += above[AREA] * above[THICKNESS] / max(rim[other], 1)
        if first_pass:
            for column in (THICKNESS, COVERED, TOUCHED, SHADOWED):
                table[:, column] /= np.maximum(rim, 1)
    return table


@njit(cache=True, nogil=True)
def _measure_faces(labels: Array, height: Array, contrast: Array, mm: float) -> Array:
    """Everything that does not depend on a body's neighbours."""
    rows, columns = labels.shape
    table = np.zeros((labels.max() + 1, 18))
    moments = np.zeros((len(table), 4, 4))  # Of row, column, height and 1.
    table[:, ROW0], table[:, COLUMN0], table[:, TOP] = rows, columns, -1e3
    for r in range(rows):
        for c in range(columns):
            label, point = labels[r, c], (float(r), float(c), np.float64(height[r, c]), 1.0)
            if label == 0:
                continue
            body = table[label]
            body[GRAIN] += contrast[r, c]
            body[TOP] = max(body[TOP], point[2])
            body[ROW0], body[ROW1] = min(body[ROW0], r), max(body[ROW1], r)
            body[COLUMN0], body[COLUMN1] = min(body[COLUMN0], c), max(body[COLUMN1], c)
            for i in range(4):
                for j in range(i, 4):
                    moments[label, i, j] += point[i] * point[j]
    for label in range(1, len(table)):
        body, count = table[label], max(moments[label, 3, 3], 1)
        m = moments[label] / count
        y, x, z = m[0, 3], m[1, 3], m[2, 3]
        body[ROW], body[COLUMN], body[AREA] = y, x, count * mm * mm
        body[GRAIN] /= count
        yy, xx, xy = m[0, 0] - y * y, m[1, 1] - x * x, m[0, 1] - y * x
        split = math.hypot((yy - xx) / 2, xy)
        body[LENGTH] = mm * math.sqrt(12 * max((yy + xx) / 2 + split, 0))
        body[WIDTH] = mm * math.sqrt(12 * max((yy + xx) / 2 - split, 0))
        yz, xz, area = m[0, 2] - y * z, m[1, 2] - x * z, (yy + 0.1) * (xx + 0.1) - xy * xy
        per_row, per_column = (yz * (xx + 0.1) - xz * xy) / area, (xz * (yy + 0.1) - yz * xy) / area
        body[SLOPE] = math.hypot(per_row, per_column) / mm
        body[ROUGH] = math.sqrt(max(m[2, 2] - z * z - per_row * yz - per_column * xz, 0))
    return table
