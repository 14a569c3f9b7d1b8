"""Tells objects from the empty bin.

The reference is the known floor (or a frame of the empty bin), never the largest plane: in a
packed bin that plane is the goods. The threshold follows the noise measured on the bare floor,
so that a good camera finds things a few millimetres thick.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace
from grasp_suck.perception.holes import GLARE
from grasp_suck.perception.view import grown

Window = tuple[slice, slice]
FLOOR_BAND = 0.005  # Cells this near the reference may be floor.
MAX_CORRECTION = 0.004  # Upward calibration drift that is taken out. More is an object.
MIN_THICKNESS = 0.002
MAX_THRESHOLD = 0.012
NOISE_MULTIPLE = 3.5
MIN_AREA = 100e-6
NOISY_THRESHOLD = 0.0075
MIN_BROAD_AREA = 1500e-6
WARP = 0.004  # A floor may bulge this much. Anything as low must show an outline.
MIN_EDGE = 0.0013
MIN_CONTRAST = 8.0  # Of colour, in levels of 255.


def find_objects(
    color: Array, height: Array, floor: Array | float, workspace: Workspace, smallest: float
) -> Array:
    """The cells that stand above `floor`, the empty bin's height. `smallest` is an item's side."""
    known = ~np.isnan(height)
    rise = np.where(known, height - floor, 0).astype(np.float32)
    offset, noise = _floor_statistics(rise[known][::3])
    threshold = float(np.clip(NOISE_MULTIPLE * noise, MIN_THICKNESS, MAX_THRESHOLD))
    rise = cv2.medianBlur(np.where(known, rise - offset, 0).astype(np.float32), 3)
    rise[height > workspace.z[1] - workspace.z[0]] = 0

    found = _patches(rise, threshold, workspace)
    if threshold > NOISY_THRESHOLD:
        found |= _broad_patches(rise, threshold, workspace)
    # What is surely no bulge keeps its lower rim. The rest is tried at several levels, since a thin
    # item may lie on a bulge.
    surely = min(threshold + WARP, MAX_THRESHOLD)
    high = _patches(rise, surely, workspace, hysteresis=1)
    objects = found & grown(high, 4)
    low = found & ~objects
    for level in (0, *np.arange(threshold, surely, 0.001)):
        objects |= _outlined(low & ~objects & (rise > level), high, rise, color, noise, workspace)
    objects &= known
    return objects & ~_spikes(objects, color, known, (smallest / workspace.resolution) ** 2)


def _patches(rise: Array, threshold: float, workspace: Workspace, hysteresis: float = 0.7) -> Array:
    """A patch needs a clear core, and then keeps its lower rim."""
    count, patches = cv2.connectedComponents((rise > hysteresis * threshold).astype(np.uint8))
    core = rise > threshold
    core[[0, -1]] = core[:, [0, -1]] = False  # Walls bleed into the outermost cells.
    keep = np.bincount(patches[core], minlength=count) * workspace.resolution**2 >= MIN_AREA
    keep[0] = False
    return keep[patches]


def _each_patch(mask: Array, least: float, most: float) -> Iterator[tuple[Window, Array]]:
    """The patches of that many cells: a window with room around each, and its mask there."""
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    for label, (x, y, width, length, area) in enumerate(sizes):
        if label and least <= area <= most:
            window = np.s_[max(y - 6, 0) : y + length + 6, max(x - 6, 0) : x + width + 6]
            yield window, labels[window] == label


def _outlined(
    low: Array, high: Array, rise: Array, color: Array, noise: float, workspace: Workspace
) -> Array:
    """The `low` patches that end in a step or a change of colour, where a bulge would fade out."""
    found = np.zeros_like(low)
    for window, patch in _each_patch(low, MIN_AREA / workspace.resolution**2, np.inf):
        distance = cv2.distanceTransform((~patch).view(np.uint8), cv2.DIST_C, 3)
        distance -= cv2.distanceTransform(patch.view(np.uint8), cv2.DIST_C, 3)
        apart = ~grown(high[window], 5)
        inner, near, far = (apart & (distance == k) for k in (-2, 2, 5))
        if min(inner.sum(), near.sum(), far.sum()) < 4:
            continue
        levels = [float(np.median(rise[window][ring])) for ring in (inner, near, far)]
        step = levels[0] - levels[1] - max(levels[1] - levels[2], 0)
        differs = _contrast(color[window], inner, far) > 2 * MIN_CONTRAST
        # Noise has steps too, but no plateaus: it is no larger than a few cells.
        middle = rise[window][distance <= -3]
        plateau = len(middle) and step > 0.75 * (np.quantile(middle, 0.8) - levels[2])
        if (differs and levels[0] - levels[2] > MIN_EDGE) or (
            plateau and step > max(MIN_EDGE, 3 * noise)
        ):
            found[window] |= patch
    return found


def _spikes(objects: Array, color: Array, known: Array, smallest_cells: float) -> Array:
    """Patches under an item's size of which colour shows nothing, or only glare: false depth."""
    found = np.zeros_like(objects)
    for window, patch in _each_patch(objects, 0, 0.9 * smallest_cells):
        around = grown(patch, 3) & ~grown(patch, 1) & known[window]
        glare = color[window][patch].min(1).mean() > GLARE
        if glare or (around.any() and _contrast(color[window], patch, around) < MIN_CONTRAST):
            found[window] |= patch
    return found


def _contrast(color: Array, first: Array, second: Array) -> float:
    return float(abs(np.median(color[first], 0) - np.median(color[second], 0)).max())


def _broad_patches(rise: Array, threshold: float, workspace: Workspace) -> Array:
    """A flat pack can be thinner than a poor camera's noise, but it shows in an average."""
    mean = cv2.blur(np.minimum(rise, threshold), (7, 7))
    raised = cv2.erode((mean > 0.45 * threshold).view(np.uint8), None)  # Less the blur's halo.
    _, patches = cv2.connectedComponents(raised)
    keep = np.bincount(patches.ravel()) * workspace.resolution**2 >= MIN_BROAD_AREA
    keep[0] = False
    return keep[patches]


def empty_bin_height(background: Array) -> Array:
    """The empty bin, with its holes filled and its walls thickened by a cell."""
    filled = cv2.medianBlur(fill_unknown(background), 3)
    thickened = cv2.dilate(filled, np.ones((3, 3), np.uint8))
    return np.where(thickened - filled > MIN_THICKNESS, thickened, filled)


def _floor_statistics(rise: Array) -> tuple[float, float]:
    """The floor's level and noise, from the lowest broad layer. It may lie under the reference."""
    low_cells = rise[rise < FLOOR_BAND]
    if len(low_cells) < 50:
        return 0.0, 0.0
    level, reach = np.percentile(low_cells, 20), FLOOR_BAND
    for _ in range(3):
        # Objects only add to the upper side, so the spread is read from the lower one.
        low, level = np.percentile(rise[abs(rise - level) <= reach], (16, 50), method="nearest")
        reach = 4 * (level - low) + 5e-4
    if level > FLOOR_BAND:
        return 0.0, 0.0
    # Whole millimetres make that spread jump, so the mean square under the level has a say.
    under = level - rise[(level - reach <= rise) & (rise < level)]
    count = len(under) + (abs(rise - level) < 1e-6).sum() / 2
    noise = max(float(level - low), 0.9 * math.sqrt(np.square(under).sum() / count))
    return min(float(level), MAX_CORRECTION), noise


def fill_unknown(height: Array) -> Array:
    """A copy in which each unknown cell has the height of the nearest known one."""
    return height.reshape(-1)[nearest_known(~np.isnan(height))]


def nearest_known(known: Array) -> Array:
    """For each cell, the flat index of the nearest cell where `known` holds."""
    _, labels = cv2.distanceTransformWithLabels(
        (~known).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.flatnonzero(known)[labels - 1]
