"""Tells what is in the way from what is to be picked."""

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace
from grasp_suck.perception.carving import COVERED, CUT, UNSET, Carving
from grasp_suck.perception.free_space import FreeSpace, Mark
from grasp_suck.perception.holes import OUTSIDE
from grasp_suck.perception.view import disc, grown

SAME_SURFACE, CREASE = 0.006, 0.002  # The largest step, and the deepest dip, within one thing.
STEEP = 0.016  # The largest step along an arm.
HAND = 0.2
RIM_BAND, OVER_RIM = 0.06, 0.01
LARGEST_ITEM, PACKED_ITEM = 0.04, 0.05  # A larger surface is a packed layer, of items this long.
BERTH = 0.03  # Kept around what reaches in.
MIN_AREA = 60e-6


@njit(cache=True, nogil=True)
def spread(seeds: Array, allowed: Array, height: Array, step: float) -> Array:
    """The `allowed` cells that are joined to a seed by a surface with no larger `step`."""
    reached, (rows, columns) = seeds & allowed, seeds.shape
    waiting = [(r, c) for r in range(rows) for c in range(columns) if reached[r, c]]
    while waiting:
        r, c = waiting.pop()
        for y in range(max(r - 1, 0), min(r + 2, rows)):
            for x in range(max(c - 1, 0), min(c + 2, columns)):
                if allowed[y, x] and not reached[y, x] and abs(height[y, x] - height[r, c]) <= step:
                    reached[y, x] = True
                    waiting.append((y, x))
    return reached


def surface_of(seeds: Array, solid: Array, height: Array) -> Array:
    """The `solid` cells on the same things as the seeds: a step or a crease ends a thing."""
    known = solid.astype(np.float32)
    mean = cv2.blur(height * known, (5, 5)) / np.maximum(cv2.blur(known, (5, 5)), 1e-3)
    core = spread(seeds, solid & (seeds | (height > mean - CREASE)), height, SAME_SURFACE)
    return grown(core, 2) & solid


def sort_out(
    carving: Carving,
    raised: Array,
    fixtures: Array,
    floor: Array | float,
    workspace: Workspace,
    smallest: float,
    tallest: float,
) -> tuple[Array, FreeSpace]:
    """Which of the `raised` cells are items, and the free space.

    `raised`, `fixtures` and `floor`, the empty bin's height, have the heightmap's shape.
    """
    inner, cell = carving.around(workspace), workspace.resolution
    inside, loose = np.zeros((2, *carving.top.shape), bool)
    inside[inner], loose[inner] = True, ~fixtures
    seen, marks = carving.seen, carving.marks & int(Mark.FIXED | Mark.GUESSED | Mark.HOLE)
    top = np.where(inside, carving.top, np.maximum(carving.top, workspace.wall_height))
    top[inside & (carving.top == UNSET)] = tallest

    if (guessed := marks & int(Mark.GUESSED) > 0).any():  # Its outline is as unsure as its height.
        top = np.maximum(top, cv2.dilate(np.where(guessed, top, UNSET), disc(2)))
        marks[grown(guessed, 2)] |= int(Mark.GUESSED)
    new = inside.copy()
    new[inner] &= seen[inner] > floor + 2 * OVER_RIM
    intruder = _reaching_in(carving, inside, new, workspace)
    near = intruder
    if intruder.any():
        berth = round(BERTH / cell)
        near = grown(intruder, berth)
        top = np.maximum(top, cv2.dilate(np.where(intruder, top, UNSET), disc(berth)))
        marks[intruder] |= int(Mark.INTRUDER)
    high = loose & (seen > workspace.z[1] - workspace.z[0]) & ~intruder
    if high.sum() * cell**2 >= MIN_AREA:
        marks[high] |= int(Mark.TALL)

    # What lies partly under a cover would be lifted into it, or is the hand of a dark sleeve.
    cover = near | (carving.marks & COVERED > 0)
    if intruder.any():
        cover |= spread(intruder, intruder | (seen == UNSET), np.zeros_like(seen), 1.0)
    solid = high.copy()
    solid[inner] |= raised
    barred = near | ~loose | _joined(grown(cover, 2) | high, solid & loose, seen, cell)
    marks[barred & inside | (top >= tallest)] |= int(Mark.FIXED)
    marks[marks & int(Mark.FIXED) > 0] &= ~np.uint8(Mark.GUESSED)
    objects = raised & ~barred[inner]

    room = (top[inner] - floor > 0.8 * smallest) & ~objects & ~fixtures
    size = max(int(0.9 * smallest / cell), 1)
    shape = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
    fits = cv2.erode(room.view(np.uint8), shape, borderValue=0)
    marks[inner][cv2.dilate(fits, shape[::-1, ::-1]).view(bool) & room] |= int(Mark.UNSEEN)

    # Nothing is lost by leaving out what is no higher than the walls.
    rows, columns = np.nonzero(inside | (top > workspace.wall_height + 0.002))
    kept = slice(rows.min(), rows.max() + 1), slice(columns.min(), columns.max() + 1)
    corner = carving.corner[0] - int(rows.min()), carving.corner[1] - int(columns.min())
    top = np.rint(1000 * top[kept]).astype(np.int16) * np.float32(0.001)
    return objects, FreeSpace(top, marks[kept].copy(), corner, workspace)


def _joined(seeds: Array, solid: Array, height: Array, cell: float) -> Array:
    """The items that hold a seed."""
    if not (seeds := seeds & solid).any():
        return seeds
    joined = surface_of(seeds, solid, height)
    count, labels = cv2.connectedComponents(joined.view(np.uint8))
    packed = (np.bincount(labels[joined], minlength=count) * cell**2 > LARGEST_ITEM)[labels]
    return joined & (~packed | grown(seeds, round(PACKED_ITEM / cell)))


def _reaching_in(carving: Carving, inside: Array, new: Array, workspace: Workspace) -> Array:
    """The surfaces that come from outside, or from out of view, over the rim into the bin.

    `new` marks the cells of the workspace that stand above the empty bin.
    """
    seen, (rows, columns) = carving.seen, carving.around(workspace)
    band = round(RIM_BAND / workspace.resolution)
    crests = [
        seen[rows.start - band : rows.start + 2, columns].max(0),
        seen[rows.stop - 2 : rows.stop + band, columns].max(0),
        seen[rows, columns.start - band : columns.start + 2].max(1),
        seen[rows, columns.stop - 2 : columns.stop + band].max(1),
    ]
    around = np.concatenate(crests)
    rim = np.median(around[around > UNSET]) if (around > UNSET).any() else workspace.wall_height
    over = (seen > rim + OVER_RIM) & (new | ~inside)
    far = np.ones_like(inside)
    far[carving.around(workspace, round(OUTSIDE / workspace.resolution))] = False
    seeds = over & (far | (carving.marks & CUT > 0))
    found = spread(seeds, over, seen, STEEP)
    count, labels = cv2.connectedComponents(found.view(np.uint8))
    areas = np.bincount(labels[found & inside], minlength=count) * workspace.resolution**2
    found &= (areas >= MIN_AREA)[labels]
    if not found.any():
        return found
    within = new & grown(found, round(HAND / workspace.resolution))
    return surface_of(found, found | within, seen)
