"""Where a cup can go, along which axis, and how well its lip would fit."""

import math

import numpy as np
from numba import njit

from grasp_suck.arrays import Array
from grasp_suck.config import Cup
from grasp_suck.learning.geometry.scene import NO_LOWER
from grasp_suck.learning.geometry.sweep import Arguments, Sweeper
from grasp_suck.robot.safety import STANDOFF, probing_depth
from grasp_suck.robot.shapes import WRIST_RADIUS, tool_solids

FEATURES = (
    "uneven",
    "rough",
    "misfit",
    "rim_above",
    "rim_below",
    "bump",
    "dent",
    "dome",
    "slope",
    "lean",
    "off_axis",
    "too_steep",
    "unseen",
    "other_body",
    "rim_other_body",
    "contrast",
    "broken",
    "overhang",
    "curved",
    "rim_curved",
)
BIAS = 3.0
WEIGHTS = {
    "broken": -0.8,
    "curved": -0.8,
    "overhang": -0.5,
    "uneven": -0.2,
    "misfit": -1.5,
    "rim_above": -0.3,
    "rim_below": -0.3,
    "dent": -0.3,
    "off_axis": -0.5,
    "too_steep": -3.0,
    "unseen": -1.0,
    "other_body": -2.0,
    "rim_other_body": -0.5,
    "off_centre": -0.6,
    "lever": -1.0,
    "covered": -1.2,
    "under_top": -0.2,
    "off_ridge": -0.3,
    "fragment": -0.5,
    "failed_here": -3.0,
    "failed_on_body": -1.5,
    "other_cup_failed": -1.0,
}
CLEARANCE = 2.0
WRIST = 1000 * WRIST_RADIUS
APPROACH = 1000 * STANDOFF  # The cup sweeps this far along its axis on the way in.


def cup_arguments(on: Sweeper, cup: Cup, masked: bool) -> Arguments:
    """For `fit_cup`."""
    lip, shaft, *arm = tool_solids(cup)
    scene, radius, probing = on.scene, 1000 * lip.half, 1000 * probing_depth(cup)
    rings = (_ring(radius, scene.mm, 16), _ring(radius + 5, scene.mm, 16), _disc(radius, scene.mm))
    return (
        on.height, on.raw, on.unknown, on.contrast, on.body, on.put(scene.inside),
        *map(on.put, rings), on.under_cup(radius + CLEARANCE, probing),
        on.under_cup(1000 * shaft.half + CLEARANCE, probing), float(scene.top.max()),
        on.lowest_tip(arm, CLEARANCE + 1000 * cup.press), 1000 * arm[0].start,
        scene.pad, scene.mm, radius, 1000 * lip.end, 1000 * cup.conforms,
        math.radians(cup.max_tilt), math.radians(cup.max_lean), masked,
    )  # fmt: skip


def _ring(radius: float, mm: float, count: int) -> Array:
    angles = np.arange(count) * math.tau / count
    return np.rint(np.c_[np.sin(angles), np.cos(angles)] * radius / mm).astype(np.int64)


def _disc(radius: float, mm: float) -> Array:
    reach = int(radius / mm)
    offsets = np.argwhere(np.ones((2 * reach + 1,) * 2)) - reach
    inside = offsets[np.hypot(*offsets.T) * mm <= radius]
    return np.ascontiguousarray(inside[inside.sum(1) % 2 == 0] if len(inside) > 60 else inside)


@njit(cache=True, nogil=True, fastmath=True)
def _is_clear(
    head: Array, shaft: Array, r: int, c: int, z: float, toward_x: float, toward_y: float,
    lean: float, slope: float, radius: float, cup_height: float, mm: float, ceiling: float,
    lowest: Array, housing: float,
) -> bool:  # fmt: skip
    """Follows the axis up from the tip: the cup's width must fit, the shaft's, and the wrist."""
    sideways, upward = math.sin(lean) / mm, math.cos(lean)
    own_rise = (radius + CLEARANCE) * math.tan(slope)  # The surface under the cup itself.
    y = min(max(round(r + housing * sideways * toward_y), 0), head.shape[0] - 1)
    x = min(max(round(c + housing * sideways * toward_x), 0), head.shape[1] - 1)
    if lowest[y, x] > z - housing * (1 - upward) - WRIST * math.sin(lean):
        return False
    along = 10.0
    while z + along * upward < ceiling:
        y, x = round(r + along * sideways * toward_y), round(c + along * sideways * toward_x)
        if not (0 <= y < head.shape[0] and 0 <= x < head.shape[1]):
            return False
        level = z + along * upward
        if along < cup_height + APPROACH and head[y, x] > level + own_rise:
            return False
        if along > cup_height and shaft[y, x] > level:
            return False
        if lean == 0 and along > cup_height:
            break
        along += 6.0
    return True


@njit(cache=True, nogil=True, fastmath=True)
def _curvature(height: Array, r: int, c: int, ring: Array) -> float:
    """Times a squared radius, the peak to valley of a ring on a cylinder. Noise averages out."""
    straight = diagonal = straight_norm = diagonal_norm = 0.0
    for k in range(len(ring)):
        y, x = ring[k, 0], ring[k, 1]
        straight += height[r + y, c + x] * (x * x - y * y)
        diagonal += height[r + y, c + x] * 2 * x * y
        straight_norm += (x * x - y * y) ** 2
        diagonal_norm += (2 * x * y) ** 2
    return 2 * math.hypot(straight / max(straight_norm, 1), diagonal / max(diagonal_norm, 1))


@njit(cache=True, nogil=True, fastmath=True)
def fit_cup(
    first: int, step: int, pixels: Array, kept: Array, features: Array, motion: Array,
    height: Array, raw: Array, unknown: Array, contrast: Array, body: Array, inside: Array,
    ring: Array, rim: Array, inner: Array, head: Array, shaft: Array, ceiling: float,
    lowest: Array, housing: float,
    pad: int, mm: float, radius: float, cup_height: float, conforms: float,
    max_tilt: float, max_lean: float, masked: bool,
) -> None:  # fmt: skip
    spread = 0
    for k in range(len(ring)):
        spread += ring[k, 0] ** 2
    spread = max(spread, 1)
    for i in range(first, len(pixels), step):
        r, c = pixels[i, 0], pixels[i, 1]
        to_wall = min(
            r - pad, c - pad, height.shape[0] - 1 - pad - r, height.shape[1] - 1 - pad - c
        )
        if masked and to_wall * mm < radius and height[r, c] < height[0, 0]:
            continue
        mean = per_row = per_column = 0.0
        for k in range(len(ring)):
            z = height[r + ring[k, 0], c + ring[k, 1]]
            mean += z / len(ring)
            per_row += z * ring[k, 0] / spread
            per_column += z * ring[k, 1] / spread
        low = high = squares = unseen = other = 0.0
        for k in range(len(ring)):
            y, x = r + ring[k, 0], c + ring[k, 1]
            off = height[y, x] - mean - per_row * ring[k, 0] - per_column * ring[k, 1]
            low, high, squares = min(low, off), max(high, off), squares + off * off
            unseen += unknown[y, x]
            other += body[y, x] != body[r, c]
        gradient = math.sqrt(per_row**2 + per_column**2)
        slope = math.atan(gradient / mm)
        uneven = (high - low) * math.cos(slope)
        if masked and (uneven > 2 * conforms + 5 or slope > max_lean + max_tilt or other > 10):
            continue

        toward_x, toward_y = -per_column / (gradient + 1e-9), -per_row / (gradient + 1e-9)
        centre = max(height[r, c], NO_LOWER)
        full = min(slope, max_lean) if slope > 0.1 else 0.0
        for share in (1.0, 0.6, 0.3, 0.0):
            lean = share * full
            clear = _is_clear(
                head, shaft, r, c, centre, toward_x, toward_y, lean, slope, radius, cup_height, mm,
                ceiling, lowest, housing,
            )  # fmt: skip
            if clear or full == 0:
                break
        if masked and (not clear or slope - lean > max_tilt + 0.15):
            continue

        above = below = rim_other = bump = dent = colour = broken = 0.0
        for k in range(len(rim)):
            y, x = r + rim[k, 0], c + rim[k, 1]
            off = height[y, x] - mean - per_row * rim[k, 0] - per_column * rim[k, 1]
            above, below = max(above, off), max(below, -off)
            rim_other += body[y, x] != body[r, c]
        for k in range(len(inner)):
            y, x = r + inner[k, 0], c + inner[k, 1]
            off = raw[y, x] - mean - per_row * inner[k, 0] - per_column * inner[k, 1]
            bump, dent = max(bump, off), max(dent, -off)
            unseen += unknown[y, x]
            broken += unknown[y, x] > 0 or off < -4.5 or body[y, x] != body[r, c]
            colour += contrast[y, x] / len(inner)
        f = features[i]
        f[0] = min(uneven / conforms, 5)
        f[1] = min(3 * math.sqrt(squares / len(ring)) / conforms, 5)
        f[2] = min(max(uneven - conforms - 1, 0) / 2.5, 4)
        f[3], f[4] = min(above / 6, 3), min(below / 8, 3)
        f[5], f[6] = min(bump / 4, 3), min(dent / 4, 3)
        f[7] = min(max((height[r, c] - mean) / 3, -3), 3)
        f[8], f[9], f[10] = 2 * slope, 2 * lean, (slope - lean) / max_tilt
        f[11] = max((slope - lean) / max_tilt - 0.7, 0) * 3
        f[12], f[13], f[14] = min(unseen / 4, 3), min(other / 4, 3), rim_other / 8
        f[15], f[16] = colour, min(broken / 3, 3)
        f[17] = min(max(radius + 3 - inside[r - pad, c - pad] * mm, 0) / 6, 3)
        f[18] = min(_curvature(height, r, c, ring) * (radius / mm) ** 2 / conforms, 4)
        f[19] = min(_curvature(height, r, c, rim) * (radius / mm) ** 2 / conforms, 4)
        motion[i, 2] = centre
        motion[i, 4], motion[i, 5] = math.sin(lean) * toward_x, math.sin(lean) * toward_y
        kept[i] = True
