"""Shows a depth image as the colour camera would have ranged it."""

import itertools
from functools import lru_cache

import numpy as np

from grasp_suck.arrays import Array, Pose
from grasp_suck.perception.frame import Intrinsics, pixel_rays

CRACK = 0.25  # Of a depth pixel. Noise and slopes part neighbours by less; a true hole is wider.
MAX_GROWTH = 2  # Of a footprint. Only a false reading next to the lens would grow more.


def align_depth(
    depth: Array, own: Intrinsics, T_color_depth: Pose, lens: Intrinsics, shape: tuple[int, int]
) -> Array:
    """Metres along the axis of the colour camera `lens`, for each of its pixels.

    Each reading covers its whole footprint, and the nearest wins. So 0 is left only where the
    depth camera had no reading, or could not see.
    """
    rays, footprints = pixel_rays(own, depth.shape), _footprints(own, depth.shape)
    seen = np.flatnonzero((depth > 0) & (depth < np.inf))
    ranges, T = depth.ravel()[seen], T_color_depth.astype(np.float32)
    x, y, z = T[:3, :3] @ np.vstack([rays[seen].T * ranges, ranges]) + T[:3, 3:]
    z = np.maximum(z, 1e-6)
    origin, size, cells = _pinhole_grid(lens, shape)
    focal = np.array([[lens.fx], [lens.fy]], np.float32)
    centres = (np.stack([x, y]) / z - origin) * focal
    halves = footprints[:, seen] * focal * np.minimum(ranges / z, MAX_GROWTH) / 2
    inside = ((centres > -2 * halves) & (centres < size + 2 * halves)).all(0)
    centres, halves, z = centres[:, inside], halves[:, inside], z[inside]
    exact = _paint(centres, halves, z, size)[cells]
    wide = _paint(centres, halves * (1 + 2 * CRACK), z, size)[cells]
    return np.nan_to_num(np.where(np.isinf(exact), wide, exact), posinf=0).reshape(shape)


@lru_cache(maxsize=2)
def _footprints(lens: Intrinsics, shape: tuple[int, int]) -> Array:
    """The width and the height of each pixel at a depth of 1, (2, pixels)."""
    rays = pixel_rays(lens, shape).reshape(*shape, 2)
    steps = np.gradient(rays[..., 0], axis=1), np.gradient(rays[..., 1], axis=0)
    return np.clip(steps, 0, MAX_GROWTH / min(lens.fx, lens.fy), dtype=np.float32).reshape(2, -1)


@lru_cache(maxsize=2)
def _pinhole_grid(lens: Intrinsics, shape: tuple[int, int]) -> tuple[Array, Array, Array]:
    """An image without distortion: its first ray, its size, and the cell of each true pixel."""
    rays = pixel_rays(lens, shape).T.clip(-3, 3)
    origin = rays.min(1, keepdims=True)
    columns, rows = np.rint((rays - origin) * [[lens.fx], [lens.fy]]).astype(int)
    size = np.array([[columns.max() + 1], [rows.max() + 1]], np.int32)
    return origin, size, rows * size[0] + columns


def _paint(centres: Array, halves: Array, depth: Array, size: Array) -> Array:
    """The least depth of the rectangles that cover each cell's centre, flat; inf for none."""
    first = np.maximum(np.ceil(centres - halves), 0).astype(np.int32)
    extra = np.minimum(np.floor(centres + halves), size - 1).astype(np.int32) - first
    nearest, corner = np.full(size.prod(), np.inf, np.float32), first[1] * size[0] + first[0]
    for right, down in itertools.product(*map(range, extra.max(1, initial=0) + 1)):
        covers = (extra[0] >= right) & (extra[1] >= down)
        np.minimum.at(nearest, corner[covers] + down * size[0] + right, depth[covers])
    return nearest
