"""Tells objects from the empty bin.

The reference is the known floor (or a frame of the empty bin), never the largest plane: in a
packed bin that plane is the goods. The threshold follows the noise measured on the bare floor,
so that a good camera finds things a few millimetres thick.
"""

import cv2
import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace

FLOOR_BAND = 0.005  # Cells this near the reference may be floor.
MAX_CORRECTION = 0.002  # Upward calibration drift that is taken out. More is an object.
MIN_THICKNESS = 0.002
MAX_THRESHOLD = 0.012
NOISE_MULTIPLE = 3.5
MIN_AREA = 100e-6
NOISY_THRESHOLD = 0.0075
MIN_BROAD_AREA = 1500e-6


def find_objects(height: Array, workspace: Workspace, background: Array | None) -> Array:
    known = ~np.isnan(height)
    rise = height if background is None else height - _reference(background)
    rise = np.where(known, rise, 0).astype(np.float32)
    offset, noise = _floor_statistics(rise[known][::3])
    threshold = float(np.clip(NOISE_MULTIPLE * noise, MIN_THICKNESS, MAX_THRESHOLD))
    rise = cv2.medianBlur(np.where(known, rise - offset, 0).astype(np.float32), 3)
    rise[height > workspace.z[1] - workspace.z[0]] = 0

    # Hysteresis: a patch needs a clear core, and then keeps its lower rim.
    count, patches = cv2.connectedComponents((rise > 0.7 * threshold).astype(np.uint8))
    core = rise > threshold
    core[[0, -1]] = core[:, [0, -1]] = False  # Walls bleed into the outermost cells.
    keep = np.bincount(patches[core], minlength=count) * workspace.resolution**2 >= MIN_AREA
    keep[0] = False
    found = keep[patches]
    if threshold > NOISY_THRESHOLD:
        found |= _broad_patches(rise, threshold, workspace)
    return found & known


def _broad_patches(rise: Array, threshold: float, workspace: Workspace) -> Array:
    """A flat pack can be thinner than a poor camera's noise, but it shows in an average."""
    mean = cv2.blur(np.minimum(rise, threshold), (7, 7))
    raised = cv2.erode((mean > 0.45 * threshold).view(np.uint8), None)  # Less the blur's halo.
    _, patches = cv2.connectedComponents(raised)
    keep = np.bincount(patches.ravel()) * workspace.resolution**2 >= MIN_BROAD_AREA
    keep[0] = False
    return keep[patches]


def _reference(background: Array) -> Array:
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
    return min(float(level), MAX_CORRECTION), float(level - low)


def fill_unknown(height: Array) -> Array:
    """A copy in which each unknown cell has the height of the nearest known one."""
    return height.reshape(-1)[nearest_known(~np.isnan(height))]


def nearest_known(known: Array) -> Array:
    """For each cell, the flat index of the nearest cell where `known` holds."""
    _, labels = cv2.distanceTransformWithLabels(
        (~known).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.flatnonzero(known)[labels - 1]
