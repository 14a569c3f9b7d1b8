"""The top-down view of the bin that the policy works on."""

from dataclasses import dataclass

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace

STEP = np.float32(1e-4)  # Heights are whole multiples of this, so 16 bits store them exactly.
UNKNOWN = -32768
SAME_HEIGHT = 0.012


@dataclass(frozen=True, eq=False)
class Heightmap:
    """Rows run along +y and columns along +x, from the workspace's lowest corner."""

    color: Array  # uint8 RGB.
    height: Array  # float32 metres above the workspace's floor; NaN where nothing was seen.
    objects: Array  # bool: seen, and standing above the empty bin.
    workspace: Workspace

    @classmethod
    def from_counts(
        cls, color: Array, counts: Array, objects: Array, workspace: Workspace
    ) -> "Heightmap":
        height = np.where(counts == UNKNOWN, np.float32("nan"), counts * STEP)
        return cls(color, height, objects, workspace)

    @property
    def counts(self) -> Array:
        return to_counts(self.height)

    @property
    def is_empty(self) -> bool:
        return not self.objects.any()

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


def to_counts(height: Array) -> Array:
    return np.where(np.isnan(height), UNKNOWN, np.rint(height / STEP)).astype(np.int16)
