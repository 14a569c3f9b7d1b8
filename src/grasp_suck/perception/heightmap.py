"""The top-down view of the bin that the policy works on."""

from dataclasses import dataclass

import cv2
import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace
from grasp_suck.perception.free_space import FreeSpace, Mark

STEP = np.float32(1e-4)  # Heights are whole multiples of this, so 16 bits store them exactly.
UNKNOWN = -32768
SAME_HEIGHT = 0.012
# A moved object is known again if its changes, each divided by its scale, add up to less than 1.
COLOR_SCALE, HEIGHT_SCALE, DISTANCE_SCALE = 80.0, 0.1, 0.25


@dataclass(frozen=True, eq=False)
class Heightmap:
    """Rows run along +y and columns along +x, from the workspace's lowest corner."""

    color: Array  # uint8 RGB.
    height: Array  # float32 metres above the workspace's floor; NaN where nothing was seen.
    objects: Array  # bool: seen, and standing above the empty bin.
    workspace: Workspace
    free: FreeSpace | None = None  # None in what version 1 stored.

    @classmethod
    def from_counts(
        cls,
        color: Array,
        counts: Array,
        objects: Array,
        workspace: Workspace,
        free: FreeSpace | None = None,
    ) -> "Heightmap":
        height = np.where(counts == UNKNOWN, np.float32("nan"), counts * STEP)
        return cls(color, height, objects, workspace, free)

    @property
    def counts(self) -> Array:
        return to_counts(self.height)

    @property
    def is_empty(self) -> bool:
        """Seen to be empty: no objects, and nowhere for one to hide."""
        return not (self.objects.any() or self.why_not_empty)

    @property
    def why_no_action(self) -> str:
        """For the operator, when the policy has found none."""
        remain = "objects remain, but none is worth trying" if self.objects.any() else ""
        return "; ".join(filter(None, (remain, self.why_not_empty))) or "the bin is empty"

    @property
    def why_not_empty(self) -> str:
        """What may be in the bin beside its objects, and where."""
        causes = {
            Mark.INTRUDER: "something reaches in over the rim",
            Mark.TALL: "an item stands above the workspace's top",
            Mark.UNSEEN: "the camera cannot see a part of the bin where an item could lie",
        }
        for mark, cause in causes.items() if self.free else ():
            if self.free and len(cells := np.argwhere(self.free.marked(mark))):
                ends = cells.min(0), cells.max(0)
                (x0, y0, _), (x1, y1, _) = (self.point(row, column, 0) for row, column in ends)
                return f"{cause}, within x = {x0:.3f} to {x1:.3f} and y = {y0:.3f} to {y1:.3f} m"
        return ""

    def point(self, row: float, column: float, height: float) -> tuple[float, float, float]:
        """The point over a pixel's centre."""
        space = self.workspace
        return (
            float(space.x[0] + (column + 0.5) * space.resolution),
            float(space.y[0] + (row + 0.5) * space.resolution),
            float(space.z[0] + height),
        )

    def pixel(self, x: float, y: float) -> tuple[int, int]:
        space = self.workspace
        return int((y - space.y[0]) // space.resolution), int((x - space.x[0]) // space.resolution)

    def still_has(self, pixel: tuple[int, int], height: float) -> bool:
        """Whether an object stands at about `height` within two cells of `pixel`."""
        near = tuple(slice(max(index - 2, 0), index + 3) for index in pixel)
        return bool((self.objects[near] & (abs(self.height[near] - height) < SAME_HEIGHT)).any())

    def find_again(
        self, earlier: "Heightmap", pixel: tuple[int, int], height: float
    ) -> tuple[int, int] | None:
        """Where the object that stood at `pixel` of an `earlier` map has probably moved to."""
        (old, _), (new, cover) = earlier._object_colors(), self._object_colors()
        cells = np.argwhere(self.objects)
        change = (
            np.linalg.norm(new[self.objects] - old[pixel], axis=1) / COLOR_SCALE
            + abs(self.height[self.objects] - height) / HEIGHT_SCALE
            + np.hypot(*(cells - pixel).T) * self.workspace.resolution / DISTANCE_SCALE
            + 0.4 * (1 - cover[self.objects])  # The middle of an object, rather than its rim.
        )
        if not (change < 1).any():
            return None
        row, column = cells[change.argmin()].tolist()
        return row, column

    def _object_colors(self) -> tuple[Array, Array]:
        """The mean colour of the objects around each cell, and how much of that area they cover."""
        mask = self.objects.astype(np.float32)
        cover = cv2.blur(mask, (7, 7))
        return cv2.blur(self.color * mask[..., None], (7, 7)) / (cover[..., None] + 1e-6), cover


def to_counts(height: Array) -> Array:
    return np.where(np.isnan(height), UNKNOWN, np.rint(height / STEP)).astype(np.int16)
