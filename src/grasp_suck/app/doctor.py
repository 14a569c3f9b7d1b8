"""Checks a paused cell without moving the arm, and says what it could not check."""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from grasp_suck.cell import kinematics
from grasp_suck.cell.devices import Arm, Camera, Vacuum
from grasp_suck.config import Config, Cup, Gripper
from grasp_suck.errors import DeviceFault, InputError, Refused
from grasp_suck.perception import checks
from grasp_suck.perception.change import is_moving
from grasp_suck.perception.diagnosis import check_consistent
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.free_space import Mark
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.perception.loading import load_empty_bin
from grasp_suck.perception.perceiver import Perceiver
from grasp_suck.perception.projection import project
from grasp_suck.perception.view import View
from grasp_suck.robot.changer import change_moves
from grasp_suck.robot.motions import Motions
from grasp_suck.robot.safety import Move, check_moves
from grasp_suck.robot.sensing import inspection_poses
from grasp_suck.robot.sweep import NO_LOAD, Obstacles

OK, FIX, WARN, SKIP = "ok", "FIX", "warn", "skip"
READINGS = 4


class Unchecked(Exception):
    """The check cannot be made. The message says why."""


class Doctor:
    def __init__(
        self,
        config: Config,
        arm: Arm,
        motions: Motions,
        vacuum: Vacuum,
        camera: Camera,
        lamp: Callable[[], str],
    ) -> None:
        self._config, self._arm, self._motions = config, arm, motions
        self._vacuum, self._camera, self._lamp = vacuum, camera, lamp
        self._perceiver = Perceiver(config)

    def examine(self) -> Iterator[tuple[str, str, str]]:
        """The verdict, the name and the finding of each check."""
        # Each with the check that it rests on.
        steps: dict[str, tuple[Callable[[], str], str]] = {
            "arm": (self._arm_state, ""),
            "tool": (lambda: f"{self._motions.mounted() or 'none'} is mounted", ""),
            "reach": (self._reach, ""),
            "vacuum": (self._open_reading, ""),
            "lamp": (self._lamp, ""),
            "camera": (self._frames, ""),
            "depth unit": (self._range, "camera"),
            "floor": (self._floor, "depth unit"),
            "bin": (self._bin, "depth unit"),
            "scene": (self._scene, "depth unit"),
            "sight": (self._sight, "scene"),
            "fingers": (self._fingers, "scene"),
        }
        passed = {""}
        for name, (step, premise) in steps.items():
            try:
                if premise not in passed:
                    raise Unchecked(f"it needs the check '{premise}' to pass")
                yield OK, name, step()
                passed.add(name)
            except Unchecked as reason:
                yield SKIP, name, f"not checked: {reason}"
            except (DeviceFault, InputError, Refused) as error:
                yield WARN if name == "lamp" else FIX, name, str(error).removeprefix(f"{name}: ")

    @cached_property
    def _capture(self) -> Capture:
        return self._camera.capture()

    @cached_property
    def _heightmap(self) -> Heightmap:
        return self._perceiver.look(self._capture)

    def _arm_state(self) -> str:
        joints, flange = self._arm.state()
        gap = np.linalg.norm((kinematics.forward(joints) - flange)[:3, 3])
        if self._config.motion.kinematics != "none" and gap > 0.01:
            raise InputError(
                f"its pose is {1000 * gap:.0f} mm from an IRB 1660ID's; for another arm set "
                "motion.kinematics: none"
            )
        return f"joints {np.degrees(joints).round(1).tolist()}"

    def _reach(self) -> str:
        config, space = self._config, self._config.workspace
        if config.motion.kinematics == "none":
            raise Unchecked("motion.kinematics is none, so try each corner in a dry run")
        home, travel = np.radians(config.motion.home), space.z[0] + config.motion.travel_height
        corners = [*itertools.product(space.x, space.y, (space.z[0], travel)), config.motion.place]
        for (x, y, z), tool in itertools.product(corners, config.tools.values()):
            goal = kinematics.make_pose(kinematics.DOWN, (x, y, z + tool.length))
            check_moves([Move(goal, 1)], home, goal, [tool], config)
        for old, new in itertools.permutations(config.tools, 2):
            moves, walls = change_moves(config, old, new), Obstacles(space, None)
            check_moves(moves, home, kinematics.forward(home), config.tools.values(), config, walls)
        return "the workspace's corners, the place point and the rack, with every tool"

    def _open_reading(self) -> str:
        tools = self._config.tools
        if not (thresholds := [t.hold_threshold for t in tools.values() if isinstance(t, Cup)]):
            return f"its board answers, with {self._vacuum.read()}"
        readings = [self._vacuum.read() for _ in range(READINGS)]
        # The same valve closes the gripper, and away from home it may be holding something.
        bare_cup = isinstance(tools.get(self._motions.mounted() or ""), Cup)
        if switched := bare_cup and self._motions.at_home() and max(readings) < min(thresholds):
            self._vacuum.switch(True)
            readings += [self._vacuum.read() for _ in range(READINGS)]
            self._vacuum.switch(False)
        if max(readings) >= min(thresholds):
            raise InputError(
                f"its sensor reads {max(readings)}, which counts as a hold; empty the cup, check "
                "the sensor, or raise hold_threshold"
            )
        if len(set(readings)) == 1 and (switched or readings[0] == 0):
            raise InputError(f"its sensor is stuck at {readings[0]}; check it and its wiring")
        state = "with the vacuum off and on" if switched else "with the vacuum off only"
        return f"reads {min(readings)} to {max(readings)} {state}; a hold was not tried"

    def _frames(self) -> str:
        position = self._capture.T_base_camera[:3, 3].round(3).tolist()
        return f"the camera is at {position} in {self._config.camera.base_frame}"

    def _range(self) -> str:
        seen = np.mean(~np.isnan(project(self._capture, self._config.workspace)[1]))
        check_consistent(self._capture, self._config.workspace)
        return f"{seen:.0%} of the workspace is seen, at the right range"

    def _floor(self) -> str:
        space = self._config.workspace
        return checks.check_floor(project(self._capture, space)[1], space)

    def _bin(self) -> str:
        space, followed = self._config.workspace, self._heightmap.workspace
        if followed != space:
            shift = 1000 * np.linalg.norm(np.subtract(followed.centre, space.centre))
            raise InputError(
                f"it is {shift:.0f} mm from its place; put it back, or correct the workspace"
            )
        if empty := load_empty_bin(self._config, self._capture):
            return checks.check_unmoved(self._capture, empty, space)
        if self._perceiver.has_rim:
            return "its rim is around the workspace"
        raise Unchecked("no rim is in view and no background is set")

    def _scene(self) -> str:
        space, heightmap = self._config.workspace, self._heightmap
        assert heightmap.free and self._perceiver.view
        if is_moving(self._perceiver.view, View.of(self._camera.capture(), space), space):
            raise InputError("something in the bin is moving")
        if heightmap.free.marked(Mark.INTRUDER | Mark.TALL).any():
            raise InputError(heightmap.why_not_empty)
        return "it is still, and nothing reaches in or stands above the workspace"

    def _sight(self) -> str:
        if self._heightmap.objects.any():
            raise Unchecked("the bin is not empty")
        if cause := self._heightmap.why_not_empty:
            raise InputError(f"{cause}; empty the bin, or move the camera")
        return f"no item of {1000 * self._config.perception.smallest_item:g} mm could hide"

    def _fingers(self) -> str:
        pose, obstacles = self._capture.T_base_camera, Obstacles.of(self._heightmap)
        grippers = [tool for tool in self._config.tools.values() if isinstance(tool, Gripper)]
        if not grippers:
            raise Unchecked("there is no gripper")
        if not all(
            inspection_poses(self._config, pose, obstacles, g, NO_LOAD, 0) for g in grippers
        ):
            raise InputError("the camera has no slanting view of the space over the bin; move it")
        return "the camera has a view of the place where a hold is checked"
