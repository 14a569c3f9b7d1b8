"""A frame or a cloud as one kind of image, with pixels about as wide as the heightmap's cells."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array, read_only
from grasp_suck.config import Workspace
from grasp_suck.perception.frame import Capture, Cloud, Frame, Intrinsics, pixel_rays

PIXELS_PER_CELL = 1.07  # At least, on the floor.
MAX_BORDER = 0.15  # Of an image: the band without depth that stereo and alignment leave.
WIDEST = 2.0  # The tangent of the largest angle between a cloud's point and its optical axis.
MAX_SIDE = 1500


@dataclass(frozen=True, eq=False)
class View:
    """Points are in metres from the lowest corner of the workspace, along the base's axes."""

    depth: Array  # float32 (rows, columns): along the optical axis; 0 where there is none.
    color: Array  # uint8 RGB.
    covered: Array  # bool: the camera could have given a depth.
    rays: Array  # float32 (rows, columns, 3): the step for a metre of depth.
    eye: Array  # (3,).
    pitch: float  # A pixel's width at a depth of one metre.
    pixel: float  # The same at the workspace's centre.

    @classmethod
    def of(cls, capture: Capture, workspace: Workspace) -> "View":
        turn = capture.T_base_camera[:3, :3]
        eye = capture.T_base_camera[:3, 3] - (workspace.x[0], workspace.y[0], workspace.z[0])
        centre = (*np.ptp([workspace.x, workspace.y], axis=1) / 2, 0)
        distance = max(math.dist(eye, centre), 0.1)
        wanted = workspace.resolution / PIXELS_PER_CELL / distance
        depth, color, covered, across, pitch = (
            _shrink(capture, wanted) if isinstance(capture, Frame) else _rasterize(capture, wanted)
        )
        rays = cv2.transform(across, turn.astype(np.float32))  # The third column is the offset.
        return cls(depth, color, covered, rays, eye, pitch, pitch * distance)

    @cached_property
    def height(self) -> Array:
        """Of each reading. Meaningless where there is none."""
        return self.heights(self.depth)

    def heights(self, depth: Array) -> Array:
        return np.float32(self.eye[2]) + depth * self.rays[..., 2]

    def places(self, where: Array) -> Array:
        """(n, 3): the points of a mask's pixels; without a depth, where they meet the floor."""
        rays, depth = self.rays[where], self.depth[where]
        depth = np.where(depth > 0, depth, self.eye[2] / np.maximum(-rays[:, 2], 1e-3))
        return self.eye + depth[:, None] * rays

    def pixels(self, metres: float) -> int:
        return max(round(metres / self.pixel), 1)


def disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)


def grown(mask: Array, radius: int) -> Array:
    """A mask, dilated by a disc."""
    if radius > 4 and mask.any():
        return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) <= radius
    return cv2.dilate(mask.view(np.uint8), disc(min(radius, 4))).view(bool)


def closed(mask: Array, radius: int) -> Array:
    """A mask, with the gaps filled that a disc does not fit."""
    return ~grown(~grown(mask, radius), radius) | mask


def _shrink(frame: Frame, wanted: float) -> tuple[Array, Array, Array, Array, float]:
    pitch = 1 / min(frame.intrinsics.fx, frame.intrinsics.fy)
    step = int(np.clip(wanted / pitch, 1, max(min(frame.depth.shape) // 16, 1)))
    depth = _nearest_in_blocks(read_only(frame.depth), step)
    covered, known = np.zeros(depth.shape, bool), depth > 0
    covered[_within_border(known[:, ::4].mean(1)), _within_border(known[::4].mean(0))] = True
    across = _mean_rays(frame.intrinsics, frame.depth.shape, step)
    return depth, _mean_in_blocks(frame.color, step), covered, across, pitch * step


@lru_cache(maxsize=4)
def _mean_rays(intrinsics: Intrinsics, shape: tuple[int, int], step: int) -> Array:
    return _mean_in_blocks(pixel_rays(intrinsics, shape).reshape(*shape, 2), step)


def _mean_in_blocks(image: Array, step: int) -> Array:
    rows, columns = (side // step for side in image.shape[:2])
    whole = image[: rows * step, : columns * step]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)


def _within_border(share_with_depth: Array) -> slice:
    most, used = int(MAX_BORDER * len(share_with_depth)), share_with_depth > 0.05
    first, last = (int(each.argmax()) for each in (used, used[::-1]))
    return slice(first * (first <= most), len(used) - last * (last <= most))


@njit(cache=True, nogil=True)
def _nearest_in_blocks(depth: Array, step: int) -> Array:
    """A block of which half is without depth has none."""
    out = np.zeros((depth.shape[0] // step, depth.shape[1] // step), np.float32)
    for r in range(out.shape[0]):
        for c in range(out.shape[1]):
            nearest, count = np.float32(np.inf), 0
            for y in range(r * step, (r + 1) * step):
                for x in range(c * step, (c + 1) * step):
                    valid = (depth[y, x] > 0) & (depth[y, x] < np.inf)
                    nearest, count = min(nearest, depth[y, x] if valid else nearest), count + valid
            if 2 * count > step * step:
                out[r, c] = nearest
    return out


def _rasterize(cloud: Cloud, wanted: float) -> tuple[Array, Array, Array, Array, float]:
    """Through a pinhole whose pixels are large enough for each to get a point."""
    depth = cloud.points[:, 2]
    ahead = np.flatnonzero((depth > 0) & (abs(cloud.points[:, :2]).max(1) < WIDEST * depth))
    across = cloud.points[ahead, :2] / depth[ahead, None]
    low, size = across.min(0), np.ptp(across, axis=0) + 1e-6
    # Where the points are sparsest, not counting the bins at the rims of holes.
    bins = int(np.clip(math.sqrt(len(ahead)) / 10, 1, 32))
    counts = np.histogram2d(across[:, 0], across[:, 1], bins)[0]
    spacing = math.sqrt(size.prod() / bins**2 / np.quantile(counts[counts > 0], 0.4))
    pitch = max(1.3 * spacing, 0.8 * wanted, size.max() / MAX_SIDE)
    cells = ((across - low) / pitch).astype(np.int32)
    shape = tuple(cells.max(0)[::-1] + 1)
    nearest, color = np.full(shape, np.inf, np.float32), np.zeros((*shape, 3), np.uint8)
    np.minimum.at(nearest, (cells[:, 1], cells[:, 0]), depth[ahead])
    color[:] = 128  # A hole has no colour, and so is never taken for a dark surface or for glare.
    color[cells[:, 1], cells[:, 0]] = cloud.colors[ahead]
    hull = cv2.convexHull(cv2.findNonZero(np.isfinite(nearest).view(np.uint8)))
    covered = cv2.fillConvexPoly(np.zeros(shape, np.uint8), hull, 1).view(bool)
    centres = np.indices(shape)[::-1].transpose(1, 2, 0) * pitch + low + pitch / 2
    return np.nan_to_num(nearest, posinf=0), color, covered, centres.astype(np.float32), pitch
