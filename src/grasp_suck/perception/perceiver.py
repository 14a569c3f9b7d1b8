"""From a camera's frame to what the policy and the safety checks know."""

from dataclasses import dataclass

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Config, Workspace
from grasp_suck.errors import InputError
from grasp_suck.perception.carving import UNSET, Carving, carve
from grasp_suck.perception.diagnosis import check_consistent
from grasp_suck.perception.foreground import empty_bin_height, find_objects
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.free_space import Mark
from grasp_suck.perception.heightmap import Heightmap, to_counts
from grasp_suck.perception.holes import read_holes
from grasp_suck.perception.loading import load_empty_bin
from grasp_suck.perception.obstacles import sort_out
from grasp_suck.perception.projection import project
from grasp_suck.perception.rim import Rim
from grasp_suck.perception.view import View, grown

GUESSED_COLOR = 25


@dataclass(frozen=True, eq=False)
class Background:
    """The empty bin."""

    floor: Array  # Its height in each cell.
    holes: Array  # bool, of the view's shape.
    rim: Rim


class Perceiver:
    """It remembers where the bin was, by the background or else by a pose's first frame."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._background: Background | None = None
        self._rim: Rim | None = None
        self._pose = np.eye(4)
        self.view: View | None = None  # Of the latest frame, about the configured workspace.

    def look(self, capture: Capture) -> Heightmap:
        """Its workspace follows a small shift of the bin. A large one is an `InputError`."""
        space, settings = self._config.workspace, self._config.perception
        color, height = project(capture, space)
        if self.view is None:
            check_consistent(capture, space)
            if empty := load_empty_bin(self._config, capture):
                self._background = self._study(empty)
        if not np.allclose(capture.T_base_camera, self._pose, atol=1e-3):
            self._rim, self._pose = None, capture.T_base_camera  # It was moved on purpose.
        background = self._background
        self.view = View.of(capture, space)
        carving = self._carve(self.view, space)
        rim = Rim.find(carving, space)
        shift = rim.shift(background.rim if background else None, settings.max_bin_shift)
        rim.require_unmoved(background.rim if background else self._rim, shift)
        if self._rim is None and not any(shift):
            self._rim = rim
        if any(shift):
            dy, dx = np.multiply(shift, space.resolution)
            moved = {
                "x": tuple(np.add(space.x, dx).tolist()),
                "y": tuple(np.add(space.y, dy).tolist()),
            }
            space = space.model_copy(update=moved)
            color, height = project(capture, space)
            carving = self._carve(View.of(capture, space), space)
            rim = Rim.find(carving, space)

        inner = carving.around(space)
        guessed = grown(carving.marks[inner] & int(Mark.GUESSED) > 0, 2) & np.isnan(height)
        guessed &= carving.seen[inner] > UNSET
        height[guessed], color[guessed] = carving.seen[inner][guessed], GUESSED_COLOR
        floor = background.floor if background else 0.0
        objects, free = sort_out(
            carving,
            find_objects(color, height, floor, space, settings.smallest_item),
            rim.fixtures(),
            floor,
            space,
            settings.smallest_item,
            self.tallest,
        )
        return Heightmap.from_counts(color, to_counts(height), objects, space, free)

    @property
    def has_rim(self) -> bool:
        return bool(self._rim and self._rim.walls)

    @property
    def tallest(self) -> float:
        space = self._config.workspace
        return max(self._config.perception.tallest_item, space.z[1] - space.z[0], space.wall_height)

    def _carve(self, view: View, space: Workspace) -> Carving:
        known, floor = None, 0.0
        if empty := self._background:
            known = empty.holes if empty.holes.shape == view.depth.shape else None
            floor = float(np.quantile(empty.floor[::4, ::4], 0.9))
        return carve(view, read_holes(view, space, self.tallest, known), space, self.tallest, floor)

    def _study(self, empty: Capture) -> Background:
        space = self._config.workspace
        try:
            floor = empty_bin_height(project(empty, space)[1])
        except InputError as error:
            path = self._config.camera.background
            raise InputError(f"in the background {path}, {error}") from error
        view = View.of(empty, space)
        holes = grown(view.depth == 0, 3)  # Their rims flicker.
        return Background(floor, holes, Rim.find(self._carve(view, space), space))
