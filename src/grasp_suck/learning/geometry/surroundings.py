"""The features that every action at a pixel shares: its body, and its place on that body."""

import math

import numpy as np
from numba import njit

from grasp_suck.arrays import Array
from grasp_suck.learning.geometry.bodies import (
    AREA,
    BURDEN,
    COLUMN,
    COLUMN0,
    COLUMN1,
    COVERED,
    GRAIN,
    LENGTH,
    ROUGH,
    ROW,
    ROW0,
    ROW1,
    SHADOWED,
    SLOPE,
    THICKNESS,
    TOP,
    TOUCHED,
    WIDTH,
)

SURROUNDINGS = (
    "off_centre", "size", "height", "under_top", "thickness", "covered", "grain", "length", "width",
    "to_edge", "to_wall", "prominence", "lever", "under_body_top", "fragment", "off_ridge",
    "volume", "bulk", "fill", "near_wall", "far_wall", "crowded_rim", "shadowed", "burden",
    "body_slope", "body_rough",
)  # fmt: skip


@njit(cache=True, nogil=True)
def describe_pixels(
    labels: Array, bodies: Array, height: Array, inside: Array, local: Array, mm: float
) -> Array:
    rows, columns = labels.shape
    out = np.zeros((rows, columns, 26), np.float32)
    whole = _describe_bodies(bodies, rows, columns, mm)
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
            for k in range(10):
                f[16 + k] = whole[labels[r, c], k]
    return out


@njit(cache=True, nogil=True)
def _describe_bodies(bodies: Array, rows: int, columns: int, mm: float) -> Array:
    """What hints at a body's weight, and at what holds it down or wedges it."""
    out = np.zeros((len(bodies), 10), np.float32)
    for label in range(1, len(bodies)):
        body, f = bodies[label], out[label]
        gap_y = min(body[ROW0], rows - 1 - body[ROW1]) * mm
        gap_x = min(body[COLUMN0], columns - 1 - body[COLUMN1]) * mm
        f[0] = min(math.sqrt(body[AREA] * body[THICKNESS]) / 500, 4)
        f[1] = min(math.sqrt(body[AREA] * max(body[TOP], 0)) / 600, 4)
        f[2] = min(body[AREA] / (body[LENGTH] * body[WIDTH] + 50), 1.5)
        f[3], f[4] = min(min(gap_x, gap_y) / 20, 1.5), min(max(gap_x, gap_y) / 20, 1.5)
        f[5], f[6] = 2 * body[TOUCHED], 2 * body[SHADOWED]
        f[7] = min(math.sqrt(body[BURDEN]) / 150, 4)
        f[8], f[9] = min(2 * body[SLOPE], 3), min(body[ROUGH] / 4, 3)
    return out
