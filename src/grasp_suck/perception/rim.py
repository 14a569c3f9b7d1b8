"""Finds the bin's walls and dividers in a frame, as long, thin and level ridges."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace
from grasp_suck.errors import InputError
from grasp_suck.perception.carving import UNSET, Carving, margin_cells

THICKEST_WALL, THICKEST_DIVIDER = 0.045, 0.027
PROMINENCE, LOWEST = 0.015, 0.035
SLOPES = np.tan(np.radians(sorted(np.arange(-10, 10.1, 0.5), key=abs)))
MIN_SHARE = 0.45  # Of the workspace's side, that a ridge must run along.
SAME_LEVEL = 0.008
SLACK = (-0.012, 0.06)  # The inside of the bin, less the workspace.
MAX_TURN = math.radians(3)
MAX_RIM_CHANGE = 0.0045
BEYOND = 10  # Cells around the workspace in which its walls should be.
SHORTEST_DIVIDER = 0.09
RECALIBRATE = "put it back, or correct the workspace and run `grasp-suck calibrate`"


@dataclass(frozen=True)
class Ridge:
    """In cells from the workspace's first. It runs along the grid's other axis than `axis`."""

    axis: int
    low: float  # Its two faces, at the middle of the workspace.
    high: float
    slope: float
    level: float  # Metres.
    share: float


@dataclass(frozen=True, eq=False)
class Rim:
    """What one frame shows of the bin."""

    seen: Array  # The highest surface, over the workspace and a margin.
    ridges: list[Ridge]
    walls: dict[int, tuple[Ridge, Ridge]]  # By axis, where both were found.
    workspace: Workspace

    @classmethod
    def find(cls, carving: Carving, workspace: Workspace) -> "Rim":
        seen = carving.seen[carving.around(workspace, margin_cells(workspace))]
        size = round(THICKEST_WALL / workspace.resolution) | 1
        solid = np.maximum(seen, 0)
        above = cv2.morphologyEx(solid, cv2.MORPH_TOPHAT, np.ones((size, size), np.uint8))
        thin = (above > PROMINENCE) & (solid > LOWEST)
        # Only the crest: a sloping face is as thin.
        thin &= solid > cv2.dilate(solid, np.ones((5, 5), np.uint8)) - 2 * SAME_LEVEL
        ridges, walls = [], {}
        for axis, length in enumerate(workspace.shape):
            own = _ridges(np.moveaxis(thin, axis, 0), np.moveaxis(seen, axis, 0), axis, workspace)
            pairs = [
                (first, second)
                for first, second in itertools.permutations(own, 2)
                if SLACK[0] < (second.low - first.high - length) * workspace.resolution < SLACK[1]
                and abs(first.level - second.level) < 0.05
            ]
            if pairs:
                walls[axis] = min(pairs, key=lambda pair: abs(_middle(pair) - length / 2))
            ridges += own
        return cls(seen, ridges, walls, workspace)

    def shift(self, empty: "Rim | None", most: float) -> tuple[int, int]:
        """Rows and columns by which the bin is off: from the `empty` one, or else its workspace."""
        shift = [0.0, 0.0]
        for axis, (first, second) in self.walls.items():
            length, cell = self.workspace.shape[axis], self.workspace.resolution
            if empty and axis in empty.walls:
                shift[axis] = _middle((first, second)) - _middle(empty.walls[axis])
            elif not empty and max(first.high, length - second.low) > 1:
                shift[axis] = _middle((first, second)) - length / 2
            shift[axis] *= abs(shift[axis]) * cell > 0.004
        for ridge in self.ridges if not empty else ():
            if ridge.axis not in self.walls:
                shift[ridge.axis] = shift[ridge.axis] or self._lone_wall(ridge)
        if (moved := math.hypot(*shift) * self.workspace.resolution) > most:
            raise InputError(
                f"the bin or the camera has moved by {1000 * moved:.0f} mm; {RECALIBRATE}"
            )
        return round(shift[0]), round(shift[1])

    def require_unmoved(self, earlier: "Rim | None", shift: tuple[int, int]) -> None:
        """A bin that slides stays level, and leaves the scenery around it behind."""
        advice = "run `grasp-suck calibrate`"
        for axis, (first, second) in self.walls.items():
            if earlier and axis in earlier.walls:
                old = earlier.walls[axis]
                turn = abs(first.slope + second.slope - old[0].slope - old[1].slope) / 2
                if turn > MAX_TURN:
                    angle = f"{math.degrees(turn):.0f} degrees"
                    raise InputError(f"the bin or the camera has turned by {angle}; {RECALIBRATE}")
                change = (abs(first.level - old[0].level) + abs(second.level - old[1].level)) / 2
            else:
                # A rim may be higher on one side, but then the floor does not tilt with it.
                tilt = second.level - first.level
                change = (
                    abs(tilt) / 2 * (not earlier and self._floor_rise(axis) * tilt > tilt**2 / 4)
                )
            if change > MAX_RIM_CHANGE:
                raise InputError(
                    f"the camera has moved, or the bin is tipped: its rim is "
                    f"{1000 * change:.0f} mm off its level; {advice}"
                )
        if not earlier:
            return
        for axis, pair in earlier.walls.items():
            if axis not in self.walls and any(self._lacks(wall, shift) for wall in pair):
                raise InputError(f"the bin or the camera has moved: the rim is gone; {RECALIBRATE}")
        if any(shift):
            around = np.ones(self.seen.shape, bool)
            around[_inner(self.workspace, margin_cells(self.workspace) // 2)] = False
            scenery = around & (earlier.seen > LOWEST)
            stayed, followed = (
                (scenery & (abs(now - earlier.seen) < SAME_LEVEL)).sum()
                for now in (self.seen, np.roll(self.seen, np.negative(shift), (0, 1)))
            )
            if followed > 2 * stayed + 50:
                raise InputError(f"the camera has moved: all that it sees has shifted; {advice}")

    def fixtures(self) -> Array:
        """The workspace's cells that are wall or divider, or lie beyond a wall."""
        space = self.workspace
        seen, found = self.seen[_inner(space)], np.zeros(space.shape, bool)
        walls, dividers = [wall for pair in self.walls.values() for wall in pair], []
        for ridge in self.ridges:
            band, offsets = self._band(ridge), self._offsets(ridge)
            thin = (ridge.high - ridge.low) * space.resolution <= THICKEST_DIVIDER
            at_rim = abs(ridge.level - space.wall_height) < SAME_LEVEL and ridge.share > 0.6
            if ridge in walls:
                is_first = ridge is self.walls[ridge.axis][0]
                found |= offsets <= ridge.high + 1 if is_first else offsets >= ridge.low - 1
            elif at_rim or (thin and _standing(seen, band, ridge).mean() > 0.9):
                found |= band
                dividers.append(ridge)
        for divider, ridge in itertools.product(dividers, self.ridges):
            if ridge.axis != divider.axis and abs(ridge.level - divider.level) < SAME_LEVEL:
                found |= self._branch(ridge, divider, seen)
        return found

    def _lone_wall(self, ridge: Ridge) -> float:
        """How far into the workspace a ridge is, if the bin ends at it; or else 0."""
        length, margin = self.workspace.shape[ridge.axis], margin_cells(self.workspace)
        if abs(ridge.level - self.workspace.wall_height) > SAME_LEVEL or not 0 < ridge.low < length:
            return 0.0
        seen = np.moveaxis(self.seen, ridge.axis, 0)[:, margin - BEYOND : BEYOND - margin]
        if ridge.low < length / 2:
            shift, beyond = ridge.high, seen[margin - BEYOND : margin + int(ridge.low) - 3]
        else:
            shift, beyond = ridge.low - length, seen[margin + int(ridge.high) + 3 : BEYOND - margin]
        bare = (beyond > UNSET).mean() > 0.3 and (beyond > ridge.level / 2).mean() < 0.005
        return shift + math.copysign(1, shift) if bare else 0.0

    def _floor_rise(self, axis: int) -> float:
        """From the first third of the workspace to the last, where bare floor shows in both."""
        thirds = np.array_split(np.moveaxis(self.seen[_inner(self.workspace)], axis, 0), 3)
        first, last = (part[abs(part) < 2 * SAME_LEVEL] for part in thirds[::2])
        return (
            float(np.median(last) - np.median(first)) if min(len(first), len(last)) > 100 else 0.0
        )

    def _branch(self, ridge: Ridge, divider: Ridge, seen: Array) -> Array:
        """The part of a ridge that runs from a divider to a wall."""
        band = self._band(ridge)
        standing = _standing(seen, band, ridge)
        before = np.arange(len(standing)) < divider.low
        whole = np.zeros_like(before)
        for side in (before, ~before):
            if side.sum() * self.workspace.resolution > SHORTEST_DIVIDER:
                whole |= side & (standing[side].mean() > 0.9)
        return band & np.expand_dims(whole, ridge.axis)

    def _offsets(self, ridge: Ridge) -> Array:
        """For each cell of the workspace, where a parallel through it crosses the middle."""
        cells, other = np.indices(self.workspace.shape) + 0.5, 1 - ridge.axis
        return cells[ridge.axis] - ridge.slope * (cells[other] - self.workspace.shape[other] / 2)

    def _band(self, ridge: Ridge) -> Array:
        offsets = self._offsets(ridge)
        return (ridge.low - 1.5 <= offsets) & (offsets <= ridge.high + 1.5)

    def _lacks(self, wall: Ridge, shift: tuple[int, int]) -> bool:
        """Whether the camera looks past where a wall was, as against not seeing it."""
        margin = margin_cells(self.workspace)
        first = margin + shift[wall.axis] + math.floor(wall.low) - 3
        strip = np.moveaxis(self.seen, wall.axis, 0)[max(first, 0) : first + 12, margin:-margin]
        highest = strip.max(0, initial=UNSET)
        return bool(((highest > UNSET) & (highest < wall.level - 2 * SAME_LEVEL)).mean() > 0.5)


def _standing(seen: Array, band: Array, ridge: Ridge) -> Array:
    """Along a ridge, where something is at least as high as it."""
    return np.any(band & (seen > ridge.level - SAME_LEVEL), ridge.axis, keepdims=True).ravel()


def _inner(workspace: Workspace, grow: int = 0) -> tuple[slice, slice]:
    edge = margin_cells(workspace) - grow
    return slice(edge, -edge), slice(edge, -edge)


def _middle(walls: tuple[Ridge, Ridge]) -> float:
    return (walls[0].high + walls[1].low) / 2


def _fit_crest(crest: Array) -> tuple[float, float]:
    """A straight line, which a poor calibration may tilt: its middle's level, and its share."""
    known = np.flatnonzero(~np.isnan(crest))
    half = len(known) // 2
    first, second = known[:half], known[half : 2 * half]
    rise = np.median((crest[second] - crest[first]) / (second - first))
    levels = crest[known] - rise * (known - len(crest) / 2)
    level = float(np.median(levels))
    return level, float((abs(levels - level) < SAME_LEVEL / 2).sum() / len(crest))


def _ridges(thin: Array, seen: Array, axis: int, workspace: Workspace) -> list[Ridge]:
    """A Hough transform over lines that run nearly along the second axis."""
    margin = margin_cells(workspace)
    thin, seen = thin[:, margin:-margin], seen[:, margin:-margin]
    count, length = thin.shape
    across, along = np.nonzero(thin)
    lines = across.astype("f") - SLOPES.astype("f")[:, None] * (along - length / 2).astype("f")
    offsets = (lines + 0.5).astype(np.int32).clip(0, count - 1)
    ridges: list[Ridge] = []
    free = np.ones(len(across), bool)
    keys = offsets + count * np.arange(len(SLOPES), dtype=np.int32)[:, None]

    def votes_of(cells: Array | slice) -> Array:
        return np.bincount(keys[:, cells].ravel(), minlength=count * len(SLOPES)).reshape(-1, count)

    votes = votes_of(slice(None))
    while len(ridges) < 12:
        # A thick wall holds lines of several slopes. Only the true one fills all its rows.
        sharpness = cv2.blur(np.square(votes, dtype=np.float32), (9, 1))
        turn = int(sharpness.max(1).argmax())
        start = max(int(sharpness[turn].argmax()) - 4, 0)
        low = high = start + int(votes[turn, start : start + 9].argmax())
        # A thin wall may straddle two rows.
        peak = votes[turn, low]
        if max(peak, 0.8 * votes[turn, max(low - 1, 0) : low + 2].sum()) < MIN_SHARE * length:
            break
        while low > 0 and votes[turn, low - 1] > peak / 2:
            low -= 1
        while high < count - 1 and votes[turn, high + 1] > peak / 2:
            high += 1
        own = free & (low - 1 <= offsets[turn]) & (offsets[turn] <= high + 1)
        crest = np.full(length, np.nan)
        np.fmax.at(crest, along[own], seen[across[own], along[own]])
        level, share = _fit_crest(crest)
        if share >= MIN_SHARE:
            ridges.append(Ridge(axis, low - margin, high + 1 - margin, SLOPES[turn], level, share))
        free &= ~own
        votes -= votes_of(own)
    return ridges
