"""Follows the camera's rays, to find how high each cell may be occupied."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace
from grasp_suck.perception.free_space import Mark
from grasp_suck.perception.holes import Blind, Sight
from grasp_suck.perception.view import View, grown

NEAR, FAR = 0.15, 0.8  # The grid reaches at least, and at most, this far from the workspace.
UNSET = -1.0
SHADOW_STEP = 0.004
NOISE = 0.005
STANDING = 0.02
# Beside the bits of `Mark`: at the image's edge; under or beside a dark thing that may overhang.
CUT, COVERED = 64, 128
EVERYWHERE, BESIDE = int(Blind.EVERYWHERE), int(Blind.BESIDE)
FIXED, GUESSED = int(Mark.FIXED | Mark.HOLE), int(Mark.GUESSED)


@dataclass(frozen=True, eq=False)
class Carving:
    """Grids over the workspace and its surroundings, in metres above the floor."""

    seen: Array  # The highest surface; `UNSET` where there is none.
    top: Array  # The highest place that is not known to be free; `UNSET` out of view.
    marks: Array  # uint8.
    corner: tuple[int, int]  # The row and column of the workspace's first cell.

    def around(self, workspace: Workspace, margin: int = 0) -> tuple[slice, slice]:
        rows, columns = (
            slice(first - margin, first + size + margin)
            for first, size in zip(self.corner, workspace.shape, strict=True)
        )
        return rows, columns


def margin_cells(workspace: Workspace) -> int:
    return round(NEAR / workspace.resolution)


def carve(view: View, sight: Sight, workspace: Workspace, tallest: float, floor: float) -> Carving:
    """`floor` is as high as most of the empty bin is."""
    marks = sight.guessed * np.uint8(Mark.GUESSED)
    marks[grown(np.pad(~view.covered, 1, constant_values=True), 2)[1:-1, 1:-1]] |= CUT
    marks[grown(sight.looming, 2)] |= COVERED
    # Only a ray that passes in front of another can bound a shadow.
    farthest = cv2.dilate(sight.nearest, np.ones((3, 3), np.uint8))
    outlines = farthest - sight.nearest > SHADOW_STEP
    outlines |= cv2.morphologyEx(sight.blind, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    size, rim = np.array(workspace.shape[::-1]), workspace.wall_height

    high = (view.heights(sight.nearest) > rim + STANDING / 4) & (sight.nearest > 0)
    points = view.eye[:2] + sight.nearest[high, None] * view.rays[high, :2]
    cells = np.vstack([points / workspace.resolution, (0, 0), size])
    near, far = margin_cells(workspace), FAR / workspace.resolution
    first = np.maximum(cells.min(0) - near, -far).astype(int)
    shape = tuple((np.minimum(cells.max(0) + near, size + far).astype(int) - first)[::-1])

    seen, top = np.full((2, *shape), UNSET, np.float32)
    carving = Carving(seen, top, np.zeros(shape, np.uint8), (-int(first[1]), -int(first[0])))
    inside = np.zeros(shape, bool)
    inside[carving.around(workspace)] = True
    eye = (*(view.eye[:2] / workspace.resolution - first), view.eye[2])
    pixels = (sight.nearest, sight.surface, sight.blind, outlines, marks, view.rays)
    grids = (seen, top, carving.marks, inside)
    _follow_rays(pixels, grids, eye, view.pitch, workspace.resolution, floor, rim, tallest)

    for grid in (seen, top):  # Far away or at a slant, cells fall between the rays.
        between = cv2.morphologyEx(grid, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        np.copyto(grid, between, where=grid == UNSET)
    usual = cv2.medianBlur(top, 5)
    np.copyto(top, usual, where=abs(top - usual) < NOISE)
    return carving


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _follow_rays(
    pixels: tuple[Array, ...],
    grids: tuple[Array, ...],
    eye: tuple[float, float, float],
    pitch: float,
    cell: float,
    floor: float,
    rim: float,
    tallest: float,
) -> None:
    """`eye` has its x and y in cells. Rays of blind surroundings come last: they need the rest."""
    nearest, surface, blind, outlines, pixel_marks, rays = pixels
    seen, top, marks, inside = grids
    (rows, columns), per_metre = top.shape, 1 / cell
    for surroundings in range(1 + (blind.max() > EVERYWHERE)):
        for r in range(nearest.shape[0]):
            for c in range(nearest.shape[1]):
                depth, kind, mark = nearest[r, c], blind[r, c], pixel_marks[r, c]
                if depth == 0 or (kind > EVERYWHERE) != surroundings:
                    continue
                dx, dy, dz = rays[r, c, 0] * per_metre, rays[r, c, 1] * per_metre, rays[r, c, 2]
                found, cut = surface[r, c], False
                x, y, z = eye[0] + found * dx, eye[1] + found * dy, eye[2] + found * dz
                if found > 0 and 0 <= y < rows and 0 <= x < columns:
                    i, j = int(y), int(x)
                    seen[i, j], marks[i, j] = max(seen[i, j], z), marks[i, j] | mark
                    # What leaves the image may go on upwards.
                    cut = mark & CUT > 0 and z > STANDING + (floor if inside[i, j] else rim)

                last, steps = depth, 1
                if outlines[r, c] or kind > 0 or cut:
                    last = max(depth, -eye[2] / min(dz, -0.1))
                    steps += int(min((last - depth) * math.sqrt(dx * dx + dy * dy) / 0.8, 2000))
                elif not (-1 < y < rows + 1 and -1 < x < columns + 1):
                    continue
                half = min(0.35 * pitch * depth * per_metre, 3.0)
                # Within a hole, the two ends of each ray and the rays of its outline cover it.
                steps = steps if outlines[r, c] or cut else 1
                stride = (last - depth) / steps
                for k in range(steps + (last > depth)):
                    along = depth + k * stride
                    x, y, z = eye[0] + along * dx, eye[1] + along * dy, eye[2] + along * dz
                    z = max(z, tallest) if cut else max(z, -0.03)
                    for i in range(max(int(y - half), 0), min(math.floor(y + half) + 1, rows)):
                        for j in range(
                            max(int(x - half), 0), min(math.floor(x + half) + 1, columns)
                        ):
                            if surroundings and inside[i, j]:
                                if marks[i, j] & FIXED == 0 or seen[i, j] > UNSET:
                                    continue
                            elif kind > BESIDE:
                                continue
                            top[i, j] = max(top[i, j], z)
                            if kind > 0 or cut:
                                marks[i, j] |= FIXED
                            marks[i, j] |= mark & (GUESSED | COVERED * (kind > 0))
