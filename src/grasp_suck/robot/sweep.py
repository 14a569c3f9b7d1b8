"""How high a tool and its load must be, to stay in the space that was seen to be free.

Whatever is free is free all the way up, so a pose that fits can be reached and left vertically.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from grasp_suck.actions import Action, Primitive
from grasp_suck.arrays import Array
from grasp_suck.config import Config, Tool, Workspace
from grasp_suck.perception.free_space import FreeSpace, Mark
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.perception.obstacles import SAME_SURFACE, surface_of
from grasp_suck.robot.shapes import Part, Solid, tool_solids

WALL_ZONE = 0.06  # Further out than this, only what was seen over the rim is in the way.
CLEARANCE = 0.015  # Under a tool or a load that travels.
HIDDEN_PART = 0.015  # Of a load, under its neighbours.
SAG = 0.5  # On a cup, a load's rim drops by at most this share of its radius.
NOTHING = -np.inf


@dataclass(frozen=True, eq=False)
class Load:
    """All that may hang on a tool: within `reach` of the tip, and at most `hang` under it."""

    reach: float
    hang: float
    radius: float  # About the tool's axis, as it lay.
    cells: Array | None = None  # Of the heightmap, where it lay.

    @classmethod
    def of(cls, action: Action, heightmap: Heightmap | None, config: Config) -> "Load":
        """The whole surface around the pick is taken to be one item that stands on the floor."""
        if action.primitive is Primitive.PUSH:
            return NO_LOAD
        if heightmap is None:
            return UNKNOWN_LOAD
        space, tool = heightmap.workspace, config.tools[action.tool]
        rows, columns = np.indices(space.shape, sparse=True)
        first = heightmap.point(0, 0, 0)
        x = first[0] + columns * space.resolution - action.target[0]
        y = first[1] + rows * space.resolution - action.target[1]
        cos, sin = math.cos(action.yaw), math.sin(action.yaw)
        tip = tool_solids(tool)[0]
        seeds = abs(x * cos + y * sin) <= (abs(tip.x) - tip.half if tip.width else tip.half / 2)
        seeds &= abs(y * cos - x * sin) <= (tip.width or tip.half) / 2 + space.resolution
        height, drop = np.nan_to_num(heightmap.height), max(action.target[2] - space.z[0], 0)
        seeds &= height > drop - SAME_SURFACE * (not tip.width)
        cells = surface_of(seeds, heightmap.objects, height)
        radius = float(np.hypot(x, y)[cells].max(initial=0)) + HIDDEN_PART
        radius = min(radius, config.perception.tallest_item)
        if tip.width:  # It can swing about the line between the fingers, its top included.
            reach = math.hypot(radius, max(drop, float(height[cells].max(initial=0)) - drop))
            return cls(reach, reach, radius, cells)
        reach = math.hypot(radius, drop)
        return cls(reach, min(drop + SAG * radius, reach), radius, cells)

    def underside(self, distance: Array) -> Array:
        """How far it may hang at each distance from the tip; -inf out of its reach."""
        inside = np.sqrt(np.maximum(self.reach**2 - distance**2, 0))
        return np.where(distance <= self.reach, np.minimum(inside, self.hang), NOTHING)


NO_LOAD = Load(0, 0, 0)
UNKNOWN_LOAD = Load(0.2, 0.2, 0.1)  # As after a restart in the middle of an attempt.


class Obstacles:
    """The free space, in the base frame. Without a frame, only the walls are known."""

    def __init__(self, workspace: Workspace, free: FreeSpace | None, heap: float = NOTHING) -> None:
        """`heap` is the height that the inside of an unseen bin is taken to have."""
        self.workspace = space = workspace
        top, marks, corner = np.full(space.shape, heap, "f"), np.zeros(space.shape, "B"), (0, 0)
        if free:
            top, marks, corner = free.top, free.marks, free.corner
        zone = math.ceil(WALL_ZONE / space.resolution)
        top, self.marks = (np.pad(grid, zone + 1) for grid in (top, marks))
        (row, column), (rows, columns) = np.add(corner, zone + 1), space.shape
        self.inner = np.s_[row : row + rows, column : column + columns]
        walls = np.s_[row - zone : row + rows + zone, column - zone : column + columns + zone]
        known = np.where(top > space.wall_height + 0.002, top, np.float32(NOTHING))
        known[walls] = np.maximum(known[walls], space.wall_height)
        known[self.inner] = top[self.inner]
        inside = self.marks[self.inner].copy()
        self.marks |= int(Mark.FIXED)  # Nothing outside the workspace may be touched.
        self.marks[self.inner] = inside
        self.top: Array = known + np.float32(space.z[0])  # Its outermost cells hold nothing.
        self._origin = (
            np.array([space.x[0], space.y[0]]) - np.array([column, row]) * space.resolution
        )
        self.highest = float(self.top.max())

    @staticmethod
    @lru_cache(maxsize=4)
    def of(heightmap: Heightmap) -> "Obstacles":
        return Obstacles(heightmap.workspace, heightmap.free)

    def cells(self, points: Array) -> tuple[Array, Array]:
        """The rows and columns under (..., 2 or 3) points."""
        cells = ((points[..., :2] - self._origin) / self.workspace.resolution).astype(int)
        rows, columns = self.top.shape
        return cells[..., 1].clip(0, rows - 1), cells[..., 0].clip(0, columns - 1)

    def marked(self, points: Array, mark: Mark) -> Array:
        return self.marks[self.cells(points)] & int(mark) > 0

    def depth(self, points: Array) -> Array:
        """How far under the free space each of (..., 3) points lies; negative if it is free."""
        return self.top[self.cells(points)] - points[..., 2]

    def skin(
        self,
        tool: Tool,
        orientation: Array,
        tip: Array,
        parts: Collection[Part] = tuple(Part),
        grow: float = 0.0,
        closed: bool = False,
    ) -> Array:
        """(n, 3): the underside of those `parts` of a tool that are low enough to matter."""
        upward, spacing = -orientation[2, 2], 0.7 * self.workspace.resolution
        lean = math.sqrt(max(1 - upward**2, 0))
        skins = [
            _skin(solid, spacing, grow, lean > 0.01)
            for solid in tool_solids(tool, closed)
            if solid.part in parts
            and tip[2] + solid.start * upward - (solid.reach + grow) * lean < self.highest + 0.05
        ]
        return np.vstack([np.empty((0, 3)), *skins]) @ orientation.T + tip

    def travel_height(
        self, start: Array, end: Array, tool: Tool | None, load: Load, lean: float = 0.0
    ) -> float:
        """The least height of the tip on a level, straight way between two (x, y).

        It holds for any yaw, and for a `lean` of up to that many radians in any direction.
        """
        points, top, cells = self._occupied
        if load.cells is not None:
            top = np.where(self._vacated(load.cells)[cells], NOTHING, top)
        way = end[:2] - start[:2]
        along = np.clip((points - start[:2]) @ way / max(way @ way, 1e-12), 0, 1)
        distance = np.hypot(*(points - start[:2] - along[:, None] * way).T) - self._block
        distance = np.maximum(distance, 0)
        under = load.underside(distance)
        for solid in tool_solids(tool) if tool else ():
            reach = solid.reach + CLEARANCE
            # How far up the tool is its lowest part that can be over each place.
            up = np.maximum(solid.start, (distance - reach) / max(math.sin(lean), 1e-9))
            hangs = solid.reach * math.sin(lean) - up * math.cos(lean)
            under = np.where(up <= solid.end, np.maximum(under, hangs), under)
        return float((top + under).max(initial=NOTHING)) + CLEARANCE

    @property
    def _block(self) -> float:
        """From the middle of a block of `_occupied` to its corner."""
        return 1.5 * self.workspace.resolution * math.sqrt(2)

    @cached_property
    def _occupied(self) -> tuple[Array, Array, tuple[Array, Array]]:
        """Blocks of three by three cells: their (x, y), their highest point, and their cell."""
        top = cv2.dilate(self.top, np.ones((3, 3), np.uint8))[1::3, 1::3]
        blocks = np.argwhere(np.isfinite(top))
        cells = 3 * blocks + 1
        points = self._origin + (cells[:, ::-1] + 0.5) * self.workspace.resolution
        return points, top[tuple(blocks.T)], (cells[:, 0], cells[:, 1])

    def _vacated(self, cells: Array) -> Array:
        vacated = np.zeros(self.top.shape, np.uint8)
        vacated[self.inner] = cells
        return cv2.erode(vacated, np.ones((3, 3), np.uint8)).view(bool)


@lru_cache(maxsize=256)
def _skin(solid: Solid, spacing: float, grow: float, sides: bool) -> Array:
    return solid.skin(spacing, grow, sides)
