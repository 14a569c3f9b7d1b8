"""Turns a frame or a cloud into a heightmap: the highest point in each cell."""

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array, read_only
from grasp_suck.config import Workspace
from grasp_suck.errors import InputError
from grasp_suck.perception.diagnosis import why_unseen
from grasp_suck.perception.frame import Capture, Frame, pixel_rays

BELOW_FLOOR = 0.03  # Points lower than this are false readings, as through glass.
ABOVE_TOP = 0.1  # Points up to this far above the workspace are obstacles, not objects.
MIN_SEEN = 0.25


def project(capture: Capture, workspace: Workspace) -> tuple[Array, Array]:
    """Colour and height of each cell. Cells that no point falls in are NaN."""
    T_grid_camera = capture.T_base_camera[:3].copy()
    T_grid_camera[:, 3] -= workspace.x[0], workspace.y[0], workspace.z[0]
    T_grid_camera[:2] /= workspace.resolution
    top = workspace.z[1] - workspace.z[0]
    height = np.full(workspace.shape, -BELOW_FLOOR, np.float32)
    source = np.full(workspace.shape, -1, np.int64)
    grid = (T_grid_camera.astype(np.float32), np.float32(top + ABOVE_TOP), height, source)
    if isinstance(capture, Frame):
        rays = pixel_rays(capture.intrinsics, capture.depth.shape)
        _drop(read_only(rays), read_only(capture.depth.reshape(-1)), True, *grid)
    else:
        _drop(read_only(capture.points[:, :2]), read_only(capture.points[:, 2]), False, *grid)
    height[source < 0] = np.nan
    if (seen := float(np.mean(height <= top))) < MIN_SEEN:
        raise InputError(why_unseen(capture, workspace, seen))
    return np.where(source[..., None] < 0, np.uint8(0), _colors(capture, workspace, source)), height


def _colors(capture: Capture, workspace: Workspace, source: Array) -> Array:
    """Of the `source` points. A fine camera's would alias, so they are blurred to a cell's size."""
    if not isinstance(capture, Frame):
        return capture.colors[source]
    centre = np.array([*workspace.centre, workspace.z[0]])
    distance = float(np.linalg.norm(centre - capture.T_base_camera[:3, 3]))
    pixels_per_cell = workspace.resolution * capture.intrinsics.fx / max(distance, 0.1)
    image, shrink = capture.color, int(np.clip(pixels_per_cell // 3, 1, min(capture.depth.shape)))
    if shrink > 1:  # A wide blur of a large image would cost more than all the rest.
        image = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    if pixels_per_cell >= 2:
        image = cv2.GaussianBlur(image, (0, 0), min(0.3 * pixels_per_cell / shrink, 2))
    cells = np.floor_divide(np.divmod(source, capture.depth.shape[1]), shrink)
    return image.reshape(-1, 3)[np.ravel_multi_index(tuple(cells), image.shape[:2], mode="clip")]


@njit(cache=True, nogil=True)
def _drop(
    across: Array, depth: Array, are_rays: bool, T: Array, top: float, height: Array, source: Array
) -> None:
    """`across` holds each point's x and y, or for rays x/z and y/z."""
    (xx, xy, xz, x0), (yx, yy, yz, y0), (zx, zy, zz, z0) = T[0], T[1], T[2]
    rows, columns = np.float32(height.shape[0]), np.float32(height.shape[1])
    for index in range(len(depth)):
        x, y, z = across[index, 0], across[index, 1], depth[index]
        if are_rays:
            if not z > 0:
                continue
            x, y = x * z, y * z
        column, row = xx * x + xy * y + xz * z + x0, yx * x + yy * y + yz * z + y0
        if 0 <= row < rows and 0 <= column < columns:
            up, r, c = zx * x + zy * y + zz * z + z0, np.uint32(row), np.uint32(column)
            if height[r, c] < up <= top:
                height[r, c] = up
                source[r, c] = index
