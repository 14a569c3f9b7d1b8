"""Where the open fingers fit, how deep they can go, and what they would close on."""

import math

import numpy as np
from numba import njit

from grasp_suck.arrays import Array
from grasp_suck.config import Gripper
from grasp_suck.learning.geometry.bodies import COLUMN, ROW
from grasp_suck.learning.geometry.scene import NO_LOWER
from grasp_suck.learning.geometry.sweep import Arguments, Sweeper
from grasp_suck.robot.shapes import tool_solids

FEATURES = (
    "depth", "shallow", "span", "narrow", "shift", "off_middle", "skew", "skew_least", "taper",
    "blunt", "blunt_least", "gaps", "other_body", "across_centre", "along_centre", "unseen",
    "near_miss", "level", "touch", "tilt", "ridge", "to_floor", "wedge", "end",
    "on_self", "touches_other", "tight",
)  # fmt: skip
BIAS = 2.6
WEIGHTS = {
    "depth": 0.7,
    "shallow": -1.5,
    "narrow": -1.0,
    "shift": -0.2,
    "off_middle": -0.3,
    "skew": -0.6,
    "wedge": -1.2,
    "end": -0.5,
    "on_self": -0.8,
    "tight": -0.4,
    "touches_other": -0.4,
    "fragment": -0.5,
    "under_body_top": -0.4,
    "tilt": -0.3,
    "skew_least": -0.5,
    "taper": -1.0,
    "gaps": -0.5,
    "other_body": -1.0,
    "across_centre": -0.9,
    "unseen": -0.3,
    "near_miss": -0.5,
    "touch": -0.6,
    "covered": -0.9,
    "under_top": -0.2,
    "failed_here": -2.5,
    "failed_on_body": -1.0,
}
SIDE_CLEARANCE = 2.0
FLOOR_CLEARANCE = 1.5
MIN_DEPTH = 3.0
MAX_DEPTH = 50.0
ENOUGH_DEPTH = 35.0  # Past this the gripper stays centred rather than shift to go deeper.


def grasp_arguments(on: Sweeper, gripper: Gripper, yaw: float, masked: bool) -> Arguments:
    """For `close_fingers`."""
    _, finger, _, *above = tool_solids(gripper)
    thickness, width = 2000 * finger.half, 1000 * finger.width
    opening = 2000 * finger.x - thickness
    margin = SIDE_CLEARANCE + on.scene.mm / 2
    return (
        on.height, on.highest_within(thickness / 2 + margin, width / 2 + margin, yaw),
        on.lowest_tip(above, SIDE_CLEARANCE), on.unknown, on.body, on.bodies,
        on.scene.pad, yaw, on.scene.mm, opening, thickness, width, 1000 * finger.end, masked,
    )  # fmt: skip


@njit(cache=True, inline="always")
def _at(image: Array, r: int, c: int, ux: float, uy: float, along: float, across: float) -> float:
    """The pixel at an offset in the gripper's frame. (ux, uy) is one mm along the closing line."""
    return image[
        np.uint32(r + 0.5 + along * uy + across * ux), np.uint32(c + 0.5 + along * ux - across * uy)
    ]


@njit(cache=True, nogil=True, fastmath=True)
def _contact(
    height: Array, r: int, c: int, ux: float, uy: float, start: float, end: float, across: float,
    level: float, mm: float,
) -> float:  # fmt: skip
    """Where a finger moving from `start` to `end` first meets `level`.

    Past `end` if it never does.
    """
    step = mm if end > start else -mm
    for k in range(int(abs(end - start) / mm) + 1):
        if _at(height, r, c, ux, uy, start + k * step, across) > level:
            return start + k * step
    return end + step


@njit(cache=True, nogil=True, fastmath=True)
def close_fingers(
    first: int, step: int, pixels: Array, kept: Array, features: Array, motion: Array,
    height: Array, under: Array, lowest: Array, unknown: Array, body: Array, bodies: Array,
    pad: int, yaw: float, mm: float,
    opening: float, thickness: float, width: float, finger_length: float, masked: bool,
) -> None:  # fmt: skip
    """`under` is the highest point under a finger centred on each pixel.

    `lowest` is as far down as the shaft, the housing and the wrist let the tip go there.
    """
    ux, uy, arm = math.cos(yaw) / mm, math.sin(yaw) / mm, (opening + thickness) / 2
    for i in range(first, len(pixels), step):
        r, c = pixels[i, 0], pixels[i, 1]
        top = height[r, c]

        # The gripper slides along its closing line to where the fingers go deepest.
        best, shift, tip = -1e9, 0.0, 0.0
        for k in range(13):
            offset = (k + 1) // 2 * (1 if k % 2 else -1) * opening / 15
            z = max(
                _at(under, r, c, ux, uy, offset - arm, 0), _at(under, r, c, ux, uy, offset + arm, 0)
            )
            z = max(z + FLOOR_CLEARANCE, _at(lowest, r, c, ux, uy, offset, 0))
            z = max(z, top - MAX_DEPTH, NO_LOWER)
            merit = min(top - z, ENOUGH_DEPTH) - 0.15 * abs(offset)
            if merit > best:
                best, shift, tip = merit, offset, z
        if masked and top - tip < MIN_DEPTH:
            continue
        for k in range(-4, 5):
            tip = max(tip, _at(under, r, c, ux, uy, shift + k * arm / 5, 0) + 5 - finger_length)
        depth = top - tip
        if masked and depth < MIN_DEPTH:
            continue

        low, high, level = shift - opening / 2, shift + opening / 2, tip + min(3.0, 0.5 * depth)
        left = _contact(height, r, c, ux, uy, low, 0, 0, level, mm)
        right = _contact(height, r, c, ux, uy, high, 0, 0, level, mm)
        middle, span = (left + right) / 2, max(right - left, 0) + mm
        if (
            masked
            and abs(middle) > max(0.3 * span, 8)
            and _at(body, r, c, ux, uy, middle, 0) == body[r, c]
        ):
            continue  # The pixel at the middle of this body gives the same grasp.
        edge = 0.45 * width
        left_a = _contact(height, r, c, ux, uy, low, high, edge, level, mm)
        left_b = _contact(height, r, c, ux, uy, low, high, -edge, level, mm)
        right_a = _contact(height, r, c, ux, uy, high, low, edge, level, mm)
        right_b = _contact(height, r, c, ux, uy, high, low, -edge, level, mm)
        skew_left = abs(left_a - left_b) / (2 * edge)
        skew_right = abs(right_a - right_b) / (2 * edge)
        upper = min(level + 10, (level + top) / 2)
        inset_left = _contact(height, r, c, ux, uy, left, 0, 0, upper, mm) - left
        inset_right = right - _contact(height, r, c, ux, uy, right, 0, 0, upper, mm)
        rise_left = _at(height, r, c, ux, uy, left + min(6, span / 3), 0) - tip
        rise_right = _at(height, r, c, ux, uy, right - min(6, span / 3), 0) - tip
        gaps = other = unseen = 0.0
        for k in range(8):
            along = left + (right - left) * (k + 0.5) / 8
            gaps += _at(height, r, c, ux, uy, along, 0) < level
            label = _at(body, r, c, ux, uy, along, 0)
            other += label != 0 and label != body[r, c]
        for across in (-edge, 0.0, edge):
            unseen += _at(unknown, r, c, ux, uy, shift - arm, across)
            unseen += _at(unknown, r, c, ux, uy, shift + arm, across)
        beside = -1e3
        for along in (-arm - 3, 3 - arm, arm - 3, arm + 3):
            beside = max(beside, _at(under, r, c, ux, uy, shift + along, 0))
        ahead = _at(height, r, c, ux, uy, middle, 15)
        behind = _at(height, r, c, ux, uy, middle, -15)
        to_row, to_column = bodies[body[r, c], ROW] + pad - r, bodies[body[r, c], COLUMN] + pad - c

        f = features[i]
        f[0], f[1] = max(depth, 0) / 25, min(max(12 - depth, 0) / 6, 3)
        f[2], f[3], f[4] = span / 45, max(12 - span, 0) / 6, abs(shift - middle) / 20
        f[5] = min(abs(middle) / 15, 3)
        f[6], f[7] = min(max(skew_left, skew_right), 1.5) * 2, min(skew_left, skew_right, 1.5) * 2
        f[8] = min(max(inset_left, inset_right) / max(upper - level, 4), 3)
        f[9] = min(max(rise_left, rise_right, 0) / 20, 3)
        f[10] = min(max(min(rise_left, rise_right), 0) / 20, 3)
        f[11], f[12] = gaps / 4, other / 4
        f[13] = min(abs(to_row * ux - to_column * uy) * mm * mm / 25, 4)
        f[14] = min(abs(to_column * ux + to_row * uy) * mm * mm / 25, 4)
        f[15], f[16] = unseen / 3, min(max(beside - tip, 0) / 15, 2)
        f[17] = min(abs(rise_left - rise_right) / 15, 3)
        f[18] = min(max(left - min(left_a, left_b), max(right_a, right_b) - right, 0) / 10, 3)
        f[19] = min(abs(ahead - behind) / 20, 3)
        f[20] = min(max((top - (ahead + behind) / 2) / 15, -2), 3)
        f[21] = min(tip / 25, 3)
        # Sides that close in on each other squeeze the object out; parallel ones just turn it.
        f[22] = min(max(abs((right_a - left_a) - (right_b - left_b)) / (4 * edge) - 0.15, 0) * 3, 3)
        f[23] = (left_a > right_a) + (left_b > right_b) + (ahead < level) / 2 + (behind < level) / 2
        f[24] = f[25] = 0
        f[26] = min(max(10 - min(left - low, high - right), 0) / 5, 2)
        for side, contact in ((-1, left + mm), (1, right - mm)):
            f[24] += _at(body, r, c, ux, uy, shift + side * arm, 0) == body[r, c]
            f[25] += _at(body, r, c, ux, uy, contact, 0) != body[r, c]
        motion[i, 0] = shift * ux * mm
        motion[i, 1] = shift * uy * mm
        motion[i, 2] = tip
        motion[i, 3] = yaw
        kept[i] = True
