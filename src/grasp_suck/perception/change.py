"""What differs between two looks: whether the scene moves, and whether a pick took anything."""

import enum

import cv2
import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace
from grasp_suck.perception.free_space import Mark
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.perception.view import View

MOVED_DEPTH, MOVED_COLOR = 0.008, 40
MOVED_AREA = 300e-6
AROUND = 0.15  # Of the workspace: what moves further out is no concern.
RISE = 0.005
THINNEST = 0.001  # Half of the thinnest item.
CHANGED_AREA = 200e-6
SAME_COLOR, SAME_HUE = 12, 0.06
HOLE_AREA = 1500e-6


class Change(enum.Enum):
    NONE = enum.auto()
    GONE = enum.auto()
    MOVED = enum.auto()  # About as much has turned up elsewhere.
    UNCLEAR = enum.auto()


def appeared(before: View, now: View) -> Array:
    """The pixels of `now` that show something well in front of all that was there before."""
    if before.depth.shape != now.depth.shape:  # A cloud's extent varies by a pixel or two.
        size, nearest = now.depth.shape[::-1], cv2.INTER_NEAREST
        old, old_color = (
            cv2.resize(a, size, interpolation=nearest) for a in (before.depth, before.color)
        )
        window = np.ones((7, 7), np.uint8)
    else:
        old, old_color, window = before.depth, before.color, np.ones((3, 3), np.uint8)
    least = cv2.erode(np.where(old > 0, old, np.float32(np.inf)), window)
    # Noise grows with the range, and is larger on some cameras than the smallest step.
    both = (old > 0) & (now.depth > 0)
    noise = np.median(abs(old - now.depth)[::4, ::4][both[::4, ::4]]) if both[::4, ::4].any() else 0
    nearer = (now.depth > 0) & (now.depth < least - max(MOVED_DEPTH, 6 * noise))
    # False depth flickers, and so do holes. A thing that moves changes the colour too.
    recoloured = cv2.absdiff(old_color, now.color).max(2) > MOVED_COLOR
    solid = cv2.morphologyEx(
        (nearer & np.isfinite(least)).view(np.uint8), cv2.MORPH_OPEN, np.ones((6, 6), np.uint8)
    )
    return solid.view(bool) | (recoloured & (nearer | ((old > 0) & (now.depth == 0))))


def is_moving(first: View, second: View, workspace: Workspace) -> bool:
    """Whether anything has come or gone, in or beside the workspace."""
    size = np.ptp([workspace.x, workspace.y], axis=1)
    area = 0.0
    for before, now in ((first, second), (second, first)):
        where = appeared(before, now)
        where[where] = (abs(now.places(where)[:, :2] - size / 2) < size / 2 + AROUND).all(1)
        _, _, sizes, _ = cv2.connectedComponentsWithStats(where.view(np.uint8))
        patches = sizes[1:, cv2.CC_STAT_AREA] * now.pixel**2
        area += patches[patches > MOVED_AREA / 8].sum()
    return area > MOVED_AREA


def change_after_pick(before: Heightmap, after: Heightmap, load: Array) -> Change:
    """`load` marks the cells on which the picked item lay."""
    cell = before.workspace.resolution**2
    rise = after.height - before.height
    known = ~np.isnan(rise)
    smooth = cv2.medianBlur(np.where(known, rise, np.float32(0)), 5)
    lost, gained = smooth < -RISE, (smooth > RISE) & after.objects
    if not (own := load & known).any():
        return Change.UNCLEAR
    drop = -float(np.mean(rise[own].clip(-0.02, 0.02)))
    recoloured = cv2.absdiff(cv2.blur(before.color, (3, 3)), cv2.blur(after.color, (3, 3))).max(2)
    vanished = own & (~after.objects | (recoloured > SAME_COLOR))
    if (lost | gained).sum() * cell < CHANGED_AREA and abs(drop) < THINNEST:
        return Change.NONE if vanished.sum() < 0.2 * own.sum() else Change.UNCLEAR
    if _blind_cells(after) - _blind_cells(before) > HOLE_AREA / cell:
        return Change.UNCLEAR  # It may lie there.
    out, back = -rise[lost & known].sum(), rise[gained & known].sum()
    # Neighbours slide into the gap, so only what looks like the load counts as the load.
    hue = np.median(_hues(before.color[own]), 0)
    was, now = (
        each.objects & (np.linalg.norm(_hues(each.color) - hue, axis=-1) < SAME_HUE)
        for each in (before, after)
    )
    left = (was.sum() - now.sum()) / max((was & own).sum(), 1)
    turned_up = (now & gained).sum() > max(0.35 * own.sum(), CHANGED_AREA / cell)
    if turned_up and back > 0.35 * out and left < 0.3:
        return Change.MOVED
    emptied = (lost | ~after.objects)[own].sum() * cell > CHANGED_AREA and drop > 0
    gone = back <= 0.2 * out or (left > 0.6 and not turned_up)
    return Change.GONE if emptied and gone else Change.UNCLEAR


def _hues(color: Array) -> Array:
    """Colours without their brightness, which changes as a thing turns."""
    return (color + 5.0) / (color + 5.0).sum(-1, keepdims=True)


def _blind_cells(heightmap: Heightmap) -> int:
    return int(heightmap.free.marked(Mark.HOLE).sum()) if heightmap.free else 0
