"""Pushes with the mounted tool: from behind a body if there is room, or else dragging its top."""

import math

import numpy as np
from numba import njit

from grasp_suck.arrays import Array
from grasp_suck.config import Gripper, Tool
from grasp_suck.learning.geometry.bodies import (
    COLUMN,
    COLUMN0,
    COLUMN1,
    COVERED,
    ROW,
    ROW0,
    ROW1,
    SLOPE,
    THICKNESS,
    WIDTH,
)
from grasp_suck.learning.geometry.scene import NO_LOWER, Scene
from grasp_suck.learning.geometry.sweep import Arguments, Sweeper
from grasp_suck.robot.shapes import tool_solids

DIRECTIONS = 8
FEATURES = ("drag", "stroke", "freed", "crowded", "off_line", "bite", "grip", "slope", "cornered")
BIAS = -0.2  # In units of Q.
WEIGHTS = {
    "drag": -0.3, "stroke": 0.3, "freed": 0.8, "crowded": -0.3, "off_line": -0.4, "slope": -0.3,
    "covered": -0.3, "size": 0.3, "failed_here": -1.0, "failed_on_body": -0.4,
}  # fmt: skip
MIN_STROKE = 20.0
BACK_OFF = 54.0
PRESS = 5.0
CLEARANCE = 4.0
LONGEST_ROW = 3  # Passes. Each follows a row of bodies further.
FLOOR = 10.0  # Under this, a cell without a body holds nothing.
TOO_TALL = 80.0  # Over what is pushed. It would be toppled.


def push_arguments(
    on: Sweeper, tool: Tool, heading: float, distance: float, masked: bool
) -> Arguments:
    """For `plan_push`."""
    tip, *solids = tool_solids(tool, closed=True)
    if not tip.width:
        half = 1000 * tip.half + CLEARANCE
        palm, fingers = half, 0.0
        under = (on.highest_within(half),) * 3
    else:  # Closed fingers, with the palm along x or along y.
        half = 1000 * max(2 * tip.half, tip.width / 2) + CLEARANCE
        palm, fingers = 1000 * solids[1].half + CLEARANCE, 1000 * tip.end - 5 - PRESS
        sizes = ((half, half), (palm, half), (half, palm))
        under = tuple(on.highest_within(*size) for size in sizes)
    wider = [solid for solid in solids if not solid.width and solid.half > tip.reach]
    scene, step = on.scene, np.rint([math.sin(heading), math.cos(heading)]).astype(int)
    inner = np.s_[scene.pad : -scene.pad, scene.pad : -scene.pad]
    rooms = _rooms(scene.labels, scene.top[inner], scene.fixed[inner], step[0], step[1], scene.mm)
    return (
        on.height, (*under, on.lowest_tip(wider, CLEARANCE + PRESS)), on.top, on.fixed, on.body,
        on.bodies, on.put(rooms), scene.pad, heading, scene.mm, 1000 * distance, half, palm,
        fingers, masked,
    )  # fmt: skip


@njit(cache=True, nogil=True)
def _rooms(labels: Array, top: Array, fixed: Array, dr: int, dc: int, mm: float) -> Array:
    """How far each body can go before it, or the row that it drives on, meets something fixed."""
    (rows, columns), step = labels.shape, mm * math.hypot(dr, dc)
    rooms, ahead = np.full(labels.max() + 1, 1e3), np.zeros((rows + 2, columns + 2))
    for _ in range(LONGEST_ROW):
        for r in range(rows - 1, -1, -1) if dr > 0 else range(0, rows, 1):
            for c in range(columns - 1, -1, -1) if dc > 0 else range(0, columns, 1):
                room, label = ahead[r + 1 + dr, c + 1 + dc], labels[r, c]
                if label:
                    room = rooms[label] = min(rooms[label], room)
                elif top[r, c] < FLOOR:
                    room += step
                elif fixed[r, c]:
                    room = 0.0
                ahead[r + 1, c + 1] = room
    return rooms


def lies_ready(scene: Scene, widest: float) -> Array:
    """Which bodies no push could help: level, uncovered, and wider than any tool, in metres."""
    body = scene.bodies.T
    return (body[WIDTH] > 1000 * widest) & (body[SLOPE] < 0.2) & (body[COVERED] < 0.1)


def frees_for(gripper: Gripper, scene: Scene, labels: Array, headings: Array) -> Array:
    """Which pushes lead off a wall, on a body that lies open and would fit the fingers."""
    body, (rows, columns) = scene.bodies[labels].T, scene.labels.shape
    room = (1000 * gripper.finger_thickness + CLEARANCE) / scene.mm
    off_x = 1.0 * (body[COLUMN0] < room) - (columns - 1 - body[COLUMN1] < room)
    off_y = 1.0 * (body[ROW0] < room) - (rows - 1 - body[ROW1] < room)
    fits = (body[WIDTH] < 900 * gripper.opening) & (body[THICKNESS] > 8) & (body[COVERED] < 0.15)
    return fits & (off_x * np.cos(headings) + off_y * np.sin(headings) > 0.5)


@njit(cache=True, inline="always")
def _lowest(under: Arguments, turn: int, r: int, c: int, fingers: float) -> float:
    """How far down the tip can go, with the tool turned one way or the other."""
    return max(under[0][r, c], _lowest_above(under, turn, r, c, fingers))


@njit(cache=True, inline="always")
def _lowest_above(under: Arguments, turn: int, r: int, c: int, fingers: float) -> float:
    """The same, for the palm and all that is above it."""
    palm = (under[2][r, c] if turn else under[1][r, c]) - fingers
    return max(palm, under[3][r, c]) if fingers else under[3][r, c]


@njit(cache=True, nogil=True)
def _wall_gaps(body: Array, rows: int, columns: int, dy: float, dx: float) -> tuple[float, float]:
    """Pixels from a shifted body to the nearer wall, along y and along x."""
    return (
        min(body[ROW0] + dy, rows - 1 - body[ROW1] - dy),
        min(body[COLUMN0] + dx, columns - 1 - body[COLUMN1] - dx),
    )


@njit(cache=True, nogil=True, fastmath=True)
def plan_push(
    first: int, step: int, pixels: Array, kept: Array, features: Array, motion: Array,
    height: Array, under: Arguments, ceiling: Array, fixed: Array, label: Array, bodies: Array,
    rooms: Array, pad: int, heading: float, mm: float, distance: float,
    half: float, palm: float, fingers: float, masked: bool,
) -> None:  # fmt: skip
    """`under` holds the highest point under the tip, and under the palm along x and along y,
    and then how far down the shaft and the wrist let the tip go.
    """
    rows, columns = height.shape[0] - 2 * pad, height.shape[1] - 2 * pad
    ux, uy = math.cos(heading), math.sin(heading)
    for i in range(first, len(pixels), step):
        r, c = pixels[i, 0], pixels[i, 1]
        top, body = height[r, c], bodies[label[r, c]]

        # A real arm does not stop on force, so nothing may be squeezed against the far wall.
        room = min(distance, rooms[label[r, c]] - 5) if masked else distance
        for u, near, far, size in (
            (ux, body[COLUMN0], body[COLUMN1], columns),
            (uy, body[ROW0], body[ROW1], rows),
        ):
            if abs(u) > 0.1:
                room = min(room, (size - 1 - far if u > 0 else near) * mm / abs(u) - 5)
        crowded = 0.0
        for side in (-15 / mm, 0.0, 15 / mm):
            free, k = 0.0, 0
            while free < distance + 5:
                y, x = round(r + k * uy + side * ux), round(c + k * ux - side * uy)
                if not (0 <= r + k * uy - pad <= rows - 1 and 0 <= c + k * ux - pad <= columns - 1):
                    break
                y, x = min(max(y, pad), pad + rows - 1), min(max(x, pad), pad + columns - 1)
                if (
                    masked
                    and (fixed[y, x] or ceiling[y, x] > top + TOO_TALL)
                    and ceiling[y, x] > FLOOR
                ):
                    break  # As good as a wall.
                free += mm * (label[y, x] == 0 and (ceiling[y, x] < FLOOR or not masked))
                crowded += mm * (label[y, x] != 0 and label[y, x] != label[r, c])
                k += 1
            room = min(room, free - 5)
        if masked and room < MIN_STROKE:
            continue

        back, tip, turn, found = 0.0, top - PRESS, 0, False
        for k in range(int(half / mm), int(BACK_OFF / mm)):
            for way in range(2):
                z = _lowest(under, way, round(r - k * uy), round(c - k * ux), fingers) + 2
                if not found and z < top - 7:
                    back, tip, turn, found = k * mm, max(z, top - 35, NO_LOWER), way, True
            if found:
                break
        if not found:
            turn = int(_lowest(under, 1, r, c, fingers) < _lowest(under, 0, r, c, fingers))
            lowest = _lowest(under, turn, r, c, fingers)
            tip = max(lowest - PRESS, NO_LOWER)
            if masked and lowest > top + 5:
                continue
        stroke = room + max(back - half, 0)
        # The tool itself must stay off the walls too.
        start_r, start_c = r - back * uy / mm, c - back * ux / mm
        reach_x = reach_y = half
        if tip + fingers < height[0, 0]:
            reach_x, reach_y = (palm, half) if turn == 0 else (half, palm)
        for u, at, size, reach in (
            (ux, start_c - pad, columns, reach_x),
            (uy, start_r - pad, rows, reach_y),
        ):
            if abs(u) > 0.1:
                stroke = min(stroke, ((size - 1 - at if u > 0 else at) * mm - reach) / abs(u))
        for k in range(1, int(stroke / mm) + 2 if masked else 0):
            y, x = round(start_r + k * uy), round(start_c + k * ux)
            if under[0][y, x] > top + 12 or _lowest_above(under, turn, y, x, fingers) > tip + PRESS:
                stroke = min(stroke, (k - 1) * mm)
                break
        moved = stroke - max(back - half, 0)
        to_row = min(start_r - pad, rows - 1 - start_r + pad)
        to_column = min(start_c - pad, columns - 1 - start_c + pad)
        inside = to_row * mm >= reach_y - CLEARANCE and to_column * mm >= reach_x - CLEARANCE
        if masked and (moved < MIN_STROKE or not inside):
            continue

        before = _wall_gaps(body, rows, columns, 0, 0)
        after = _wall_gaps(body, rows, columns, moved * uy / mm, moved * ux / mm)
        enough = 25 / mm
        f = features[i]
        f[0], f[1] = not found, moved / 50
        room_after = min(after[0], enough) + min(after[1], enough)
        f[2] = (room_after - min(before[0], enough) - min(before[1], enough)) / enough
        f[3] = min(crowded / 150, 3)
        f[4] = min(abs((body[ROW] + pad - r) * ux - (body[COLUMN] + pad - c) * uy) * mm / 25, 3)
        f[5], f[6] = (top - tip) / 20, fingers > 0
        f[7] = min(
            (abs(height[r + 1, c] - height[r - 1, c]) + abs(height[r, c + 1] - height[r, c - 1]))
            / (2 * mm),
            2,
        )
        f[8] = 2 - (min(before[0], enough) + min(before[1], enough)) / enough
        motion[i, 0] = -back * ux
        motion[i, 1] = -back * uy
        motion[i, 2] = tip
        motion[i, 3] = turn * math.pi / 2
        motion[i, 6], motion[i, 7] = stroke * ux, stroke * uy
        kept[i] = True
