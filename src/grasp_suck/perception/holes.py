"""What may stand behind the pixels that have no depth.

A hole is harmless only with a known cause: the edge of a step, a seam, a speck, glare, or a dark
surface that still gives patches of depth. Behind any other, the whole ray may be occupied.
"""

import enum
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace
from grasp_suck.perception.view import View, closed, grown

DARK, GLARE = 50, 235  # Of the brightest and of the dimmest channel.
SHADE = 0.35  # The side of a thing keeps at least this share of the brightness of its top.
STEP_SHADOW = 0.25  # A step's hole is at most this share of its height wide: stereo and grazing.
MIN_STEP = 0.008
EDGE_PIXELS = 1.5
SEAM, DARK_SEAM, GLARE_WIDTH, SPECK = 0.012, 0.004, 0.04, 0.008
RAISED = 0.005
PATCH_GAP, PATCH_REACH = 0.015, 0.035  # Between a dark surface's holes; from a hole to a reading.
GUESS_DOUBT = 0.015
# Glass gives holes here and the depth of what lies behind it there.
GLASS_AREA, GLASS_GAP, GLASS_RIM = 120e-6, 0.02, 0.008
LEAN = 2.0  # A dark thing may be this much taller than the tallest upright one of its outline.
BLIND_SURROUNDINGS = 0.15
ROD = 0.03  # The width of the thickest.
OUTSIDE = 0.07  # What reaches this far out of the workspace is no item.


class Blind(enum.IntEnum):
    """Where a ray without depth counts as occupied."""

    NO = 0
    EVERYWHERE = 1
    # These two count inside the bin only over floor that is itself blind.
    BESIDE = 2  # The camera can range little around the bin.
    KNOWN = 3  # It could not range this in the empty bin either.


@dataclass(frozen=True, eq=False)
class Sight:
    """Each array has the view's shape."""

    nearest: Array  # The least depth at which something may be; 0 outside the camera's cover.
    surface: Array  # The likeliest depth; 0 where nothing tells.
    blind: Array  # uint8 of `Blind`.
    guessed: Array  # bool: on a dark surface.
    looming: Array  # bool: a dark rod, or a dark thing from outside, that may hang over items.


def read_holes(view: View, workspace: Workspace, tallest: float, known: Array | None) -> Sight:
    """`known` marks the pixels that had no depth in the empty bin."""
    holes = view.covered & (view.depth == 0)
    red, green, blue = cv2.split(view.color)
    bright = np.maximum(np.maximum(red, green), blue)
    dark, glare = bright < DARK, np.minimum(np.minimum(red, green), blue) > GLARE
    filled, steps = _bridge(view.depth, view.height, holes, bright, glare, view.pitch)

    blind = holes & (filled == 0)
    specks = blind & (_extents(blind) * view.pixel <= SPECK)
    filled = np.where(specks, _least_nearby(filled, view.pixels(SPECK / 2)), filled)
    blind &= filled == 0
    nothing = np.zeros_like(blind)
    if not blind.any():
        return Sight(filled, filled, nothing.view(np.uint8), nothing, nothing)

    # What is dark and blind goes on wherever it is dark and without depth.
    murk = _touching(holes & dark & ~steps, blind)
    guessed, bound, likely = _guess(view, murk, dark, workspace.wall_height)
    outline = grown(guessed, 2) & blind  # Its colour is blurred with what lies beside it.
    blind = (blind | murk) & ~guessed & ~outline
    outside = _outside(view, workspace)
    glass = blind & ~dark & (outside == 0) & (True if known is None else ~known)
    glass = closed(glass, view.pixels(GLASS_GAP))
    glass &= _areas(glass) * view.pixel**2 >= GLASS_AREA
    blind |= grown(glass, view.pixels(GLASS_RIM)) & view.covered
    guessed = (guessed | outline) & ~blind

    kinds = blind.astype(np.uint8)
    beside = view.covered & (outside > 0)
    if (blind & beside).sum() > BLIND_SURROUNDINGS * beside.sum():
        kinds[blind & beside] = Blind.BESIDE
    if known is not None:
        kinds[blind & known] = Blind.KNOWN
    nearest = np.where(guessed, bound, filled)
    whole = blind | (holes & grown(blind, view.pixels(GLASS_GAP)))
    nearest[blind] = _least_depth(view, whole, murk, tallest)[blind]
    surface = np.where(guessed, likely, filled) * ~blind
    high = (nearest > 0) & (view.heights(nearest) > workspace.wall_height + RAISED * 2)
    black = dark & (bright < SHADE * np.median(bright[::8, ::8])) & (high | holes)
    looming = _looming(view, black, high & (kinds == Blind.EVERYWHERE), outside)
    return Sight(nearest, surface, kinds, guessed, looming)


@njit(cache=True, nogil=True)
def _bridge(
    depth: Array, height: Array, holes: Array, bright: Array, glare: Array, pitch: float
) -> tuple[Array, Array]:
    """Gives a hole the depth between its two sides, where a step or a seam accounts for it.

    The nearer side is carried on for a pixel or two, since a camera loses the very edge, and all
    the way through a hole that is as dark as it alone.
    Also returns which holes are steps.
    """
    out, (rows, columns) = depth.copy(), depth.shape
    steps = np.zeros_like(holes)
    for r in range(rows):
        for c in range(columns):
            if not holes[r, c]:
                continue
            for dr, dc in ((0, 1), (1, 0), (1, 1), (1, -1)):
                near, far, top, run, to_near = np.inf, 0.0, -np.inf, 1, 0
                like_near = like_far = False  # In colour.
                for way in (1, -1):
                    y, x, gone = r + way * dr, c + way * dc, 1
                    while 0 <= y < rows and 0 <= x < columns and holes[y, x] and run < 24:
                        y, x, run, gone = y + way * dr, x + way * dc, run + 1, gone + 1
                    if not (0 <= y < rows and 0 <= x < columns and depth[y, x] > 0):
                        near = 0.0
                        break
                    like = bright[r, c] >= DARK or bright[r, c] > SHADE * bright[y, x]
                    if depth[y, x] < near:
                        near, to_near, like_near = depth[y, x], gone, like
                    if depth[y, x] > far:
                        far, like_far = depth[y, x], like
                    top = max(top, height[y, x])
                if near == 0:
                    continue
                pixel, alike = pitch * near, like_near or like_far
                width = run * pixel * (1.41 if dr and dc else 1.0)
                # A hole with a colour of its own is a thing, and not the side of one.
                step = far - near > MIN_STEP and width <= 2 * pixel + alike * STEP_SHADOW * (
                    far - near
                )
                widest = GLARE_WIDTH if glare[r, c] else SEAM if alike else DARK_SEAM
                steps[r, c] |= step and like_far
                seam = width <= max(widest, 1.01 * pixel) and (top > RAISED or glare[r, c])
                if step or seam:
                    between = near + like_far * (far - near) * max(to_near - EDGE_PIXELS, 0) / run
                    out[r, c] = min(out[r, c], between) if out[r, c] else between
    return out, steps


def _guess(view: View, murk: Array, dark: Array, rim: float) -> tuple[Array, Array, Array]:
    """Which of the `murk` lies between readings of its own surface; its least and likely depth.

    Only readings among the holes count: those beside a solid hole are of something else.
    """
    readings = closed(murk, view.pixels(PATCH_GAP)) & dark & (view.depth > 0)
    readings &= view.height > RAISED
    if not readings.any():
        return np.zeros_like(murk), view.depth, view.depth
    reach = view.pixels(PATCH_REACH)
    least = _least_nearby(view.depth * readings, reach + 2)
    unsure = ~grown(readings, reach) | (view.heights(least) > rim + GUESS_DOUBT)
    weight = readings.astype(np.float32)
    total, count = (
        sum(cv2.GaussianBlur(each, (0, 0), reach / s) * s**3 for s in (3, 10))
        for each in (view.depth * weight, weight)
    )
    likely = (total / np.maximum(count, 1e-20)).clip(least, least + 0.1)
    sure = murk & ~_touching(murk, unsure & murk)
    return sure, np.maximum(least - np.float32(GUESS_DOUBT), 0), likely


def _looming(view: View, black: Array, blind: Array, outside: Array) -> Array:
    """Of the `black` things that may be tall, the parts that are no item, or may hang over one.

    A lump that stands in the bin has nothing visible under it. A rod or a sleeve may.
    """
    if not (things := _touching(black, black & blind)).any():
        return things
    lumps = grown(~grown(~things, view.pixels(ROD / 2)), view.pixels(ROD))
    return (things & ~lumps) | _touching(things, outside > OUTSIDE) | (things & (view.depth > 0))


def _least_depth(view: View, holes: Array, murk: Array, tallest: float) -> Array:
    """From how far each ray of a hole may be occupied.

    A thing rests on something, and seen from the side a tall thing makes a long hole.
    """
    count, labels = cv2.connectedComponents(grown(holes, 1).view(np.uint8))
    support, sizes = np.zeros(count, np.float32), np.bincount(labels[holes], minlength=count)
    beside = (labels > 0) & (view.depth > 0)
    np.maximum.at(support, labels[beside], view.height[beside])
    support[labels[_rim(view.covered)]] = tallest
    x, y, z = (view.rays[..., axis] for axis in range(3))
    down = np.maximum(-z, 1e-3)
    slant = np.maximum(np.hypot(x, y) / down, 1e-3)
    lean = np.where(np.bincount(labels[murk], minlength=count) > sizes / 4, LEAN, 1).astype("f")
    top = support[labels] + lean[labels] * _extents(holes) * view.pixel / slant
    return np.maximum((view.eye[2] - np.minimum(top, tallest)) / down, 0.02)


def _rim(covered: Array) -> Array:
    return covered & grown(np.pad(~covered, 1, constant_values=True), 1)[1:-1, 1:-1]


def _outside(view: View, workspace: Workspace) -> Array:
    """How far from the workspace each ray meets the floor's level."""
    depth = np.float32(view.eye[2]) / np.maximum(-view.rays[..., 2], 1e-3)
    half = np.ptp([workspace.x, workspace.y], axis=1) / 2
    x, y = (abs(view.eye[k] - half[k] + depth * view.rays[..., k]) - half[k] for k in (0, 1))
    return np.maximum(np.maximum(x, y), 0)


def _least_nearby(depth: Array, radius: int) -> Array:
    """0 where there is no reading near."""
    least = cv2.erode(np.where(depth > 0, depth, np.float32(1e6)), np.ones((2 * radius + 1,) * 2))
    return np.where(least < 1e6, least, np.float32(0))


def _touching(mask: Array, seeds: Array) -> Array:
    """The patches of a mask that hold a seed."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    return mask & (np.bincount(labels[seeds], minlength=count) > 0)[labels]


def _extents(mask: Array) -> Array:
    """For each pixel of a mask, the longer side of its patch."""
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return np.maximum(sizes[:, cv2.CC_STAT_WIDTH], sizes[:, cv2.CC_STAT_HEIGHT])[labels]


def _areas(mask: Array) -> Array:
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return sizes[labels, cv2.CC_STAT_AREA]
