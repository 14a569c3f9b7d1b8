"""The space that a frame shows to be free, as a ceiling over the bin and its surroundings."""

import enum
import struct
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace

HEADER = struct.Struct("<4I")
MAX_CELLS = 16_000_000


class Mark(enum.IntFlag):
    """What is known of a cell, beside its height."""

    FIXED = 1  # Neither an item nor to be pushed against: a divider, something too tall, a hole.
    INTRUDER = 2  # Reaches in over the rim.
    GUESSED = 4  # A dark surface, whose height is inferred from its few readings.
    UNSEEN = 8  # An item could lie here, out of the camera's sight.
    TALL = 16  # An item stands here, above the workspace's top.
    HOLE = 32  # On the ray of a pixel that has no depth.


@dataclass(frozen=True, eq=False)
class FreeSpace:
    """Everything above `top` is free. The cells are the heightmap's, continued on all sides.

    Outside the workspace `top` is never under the walls' height, which also holds beyond the grid.
    """

    top: Array  # float32 (rows, columns): whole millimetres, in metres above the floor.
    marks: Array  # uint8 (rows, columns) of `Mark`.
    corner: tuple[int, int]  # The row and column of the heightmap's first cell.
    workspace: Workspace

    @property
    def inner(self) -> tuple[slice, slice]:
        """The heightmap's cells."""
        (row, column), (rows, columns) = self.corner, self.workspace.shape
        return slice(row, row + rows), slice(column, column + columns)

    def marked(self, mark: Mark) -> Array:
        """A mask of the heightmap's shape."""
        return self.marks[self.inner] & int(mark) > 0

    def pack(self) -> bytes:
        """Lossless: four sizes, then planes of the low and high bytes of `top`, and the marks."""
        millimetres = np.rint(1000 * self.top).astype("<i2")[..., None].view(np.uint8)
        planes = np.dstack([millimetres, self.marks]).transpose(2, 0, 1)
        return HEADER.pack(*self.top.shape, *self.corner) + zlib.compress(planes.tobytes(), 1)

    @classmethod
    def unpack(cls, packed: bytes, workspace: Workspace) -> Self:
        """Raises `ValueError` for anything that `pack` did not make for this workspace."""
        try:
            rows, columns, row, column = HEADER.unpack_from(packed)
            size = 3 * min(rows * columns, MAX_CELLS)
            content = zlib.decompressobj().decompress(packed[HEADER.size :], size + 1)
        except (struct.error, zlib.error) as error:
            raise ValueError("the free space is damaged") from error
        if row + workspace.shape[0] > rows or column + workspace.shape[1] > columns:
            raise ValueError("the free space does not cover its workspace")
        low, high, marks = np.frombuffer(content, np.uint8).reshape(3, rows, columns)
        top = np.dstack([low, high]).view("<i2")[..., 0] * np.float32(0.001)
        return cls(top, marks, (row, column), workspace)
