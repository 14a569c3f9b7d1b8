"""The motion primitives, the same for a real and a simulated arm."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from grasp_suck.actions import Action, Primitive
from grasp_suck.arrays import Array, Pose
from grasp_suck.cell import kinematics
from grasp_suck.cell.devices import Arm, Fingers, Vacuum
from grasp_suck.config import Config, Gripper, Tool
from grasp_suck.errors import DeviceFault, Refused
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.robot.changer import MountedTool, change_moves, slot_of
from grasp_suck.robot.paths import Paths
from grasp_suck.robot.safety import Move, check_action, check_moves
from grasp_suck.robot.sweep import NO_LOAD, UNKNOWN_LOAD, Load, Obstacles

HOVER = 0.08
AT_HOME = math.radians(0.5)


class Motions(Protocol):
    """The arm, as the pick loop sees it."""

    def mounted(self) -> str | None: ...

    def at_home(self) -> bool: ...

    def set_scene(self, heightmap: Heightmap) -> None:
        """Every later move keeps to its free space."""

    def check(self, action: Action) -> None:
        """Raises `Refused` if any part of the action is unsafe. Nothing moves."""

    def take_action(self, action: Action, dry_run: bool) -> Pose:
        """Changes tool if need be, acts, and lifts. Returns the tip's pose after the approach."""

    def go_inspect(self, tip: Pose) -> None: ...

    def go_place(self) -> None: ...

    def go_home(self) -> None: ...


class Manipulator:
    def __init__(
        self, config: Config, arm: Arm, vacuum: Vacuum, fingers: Fingers, tool: MountedTool
    ) -> None:
        self._config, self._arm, self._vacuum, self._fingers = config, arm, vacuum, fingers
        self._mounted = tool
        self._home = np.radians(config.motion.home)
        # Without a model, it is known once the arm has been seen there.
        self._home_flange: Pose | None = None
        if config.motion.kinematics != "none":
            self._home_flange = kinematics.forward(self._home)
        self._scene: Heightmap | None = None
        self._load = UNKNOWN_LOAD  # Of the latest action. It may stick, so it is never forgotten.

    def mounted(self) -> str | None:
        return self._mounted.get()

    def at_home(self) -> bool:
        joints, flange = self._arm.state()
        if there := bool(abs(joints - self._home).max() < AT_HOME):
            self._home_flange = flange
        return there

    def set_scene(self, heightmap: Heightmap) -> None:
        self._scene = heightmap

    def check(self, action: Action) -> None:
        self._plan(action)

    def take_action(self, action: Action, dry_run: bool) -> Pose:
        if not self.at_home():
            self.go_home()
        change, approach, leave = self._plan(action)
        if change:
            self._mounted.begin_change()
            self._send(change)
            self._mounted.confirm(action.tool)
            if self._config.motion.kinematics == "none":  # Only now is its pose sure.
                _, approach, leave = self._plan(action)
        tool = self._config.tools[action.tool]
        to_tip = kinematics.make_pose(np.eye(3), (0, 0, tool.length))
        if dry_run:
            above = [move for move in approach if not move.in_heap][-1]
            hover = above.goal.copy()
            hover[2, 3] = min(approach[-1].goal[2, 3] + HOVER, hover[2, 3])
            way = approach[: next(i for i, move in enumerate(approach) if move is above) + 1]
            self._load = NO_LOAD
            self._run([*way, Move(hover, self._config.motion.approach_speed), above])
            return hover @ to_tip
        if action.primitive is Primitive.PUSH and isinstance(tool, Gripper):
            self._fingers.grip(True)  # They are open between attempts.
        self._load = leave[-1].load
        self._send(approach)
        reached = self._arm.state()[1] @ to_tip
        if action.primitive is Primitive.SUCK:
            self._vacuum.switch(True)
        elif action.primitive is Primitive.GRASP:
            self._fingers.grip(True)
        self._send(leave)
        return reached

    def go_inspect(self, tip: Pose) -> None:
        if not np.isfinite(tip).all() or tip[2, 2] > -0.999:
            raise Refused("the inspection pose must point straight down")
        paths = self._paths()
        moves = paths.to(self._clear_flange(), tip, self._load)
        self._run(moves, then=paths.to_place(moves[-1].goal, self._load))

    def go_place(self) -> None:
        self._run(self._paths().to_place(self._clear_flange(), self._load))

    def go_home(self, keep_orientation: bool = False) -> None:
        flange, speed = self._clear_flange(), self._config.motion.speed
        home = flange if self._home_flange is None else self._home_flange
        moves = self._paths().to_above_home(flange, home, self._load)
        goal: Array = self._home
        if keep_orientation:
            if self._config.motion.kinematics == "none":
                raise Refused("the home position is only known with motion.kinematics")
            goal = kinematics.make_pose(flange[:3, :3], home[:3, 3])
        self._run([*moves, Move(goal, speed)])

    @property
    def _tool(self) -> Tool | None:
        return self._config.tools[name] if (name := self.mounted()) else None

    def _obstacles(self, acting: bool = False) -> Obstacles:
        """Before the first frame the bin counts as full, but for a caller who names a target."""
        if self._scene:
            return Obstacles.of(self._scene)
        space = self._config.workspace
        return Obstacles(space, None) if acting else Obstacles(space, None, space.z[1] - space.z[0])

    def _paths(self) -> Paths:
        return Paths(self._config, self._tool, self._obstacles())

    def _plan(self, action: Action) -> tuple[list[Move], list[Move], list[Move]]:
        """The change of tool, the way in and the way out. What follows them is checked too."""
        config, obstacles = self._config, self._obstacles(acting=True)
        check_action(action, config, obstacles)
        state, change = self._arm.state(), []
        if action.tool != self.mounted():
            change = change_moves(config, self.mounted(), action.tool)
            state = check_moves(change, *state, config.tools.values(), config, obstacles)
        tool, load = config.tools[action.tool], Load.of(action, self._scene, config)
        paths = Paths(config, tool, obstacles)
        approach, leave = paths.action(action, state[1], load)
        lifted = check_moves([*approach, *leave], *state, [tool], config, obstacles)
        for onward in (
            paths.to_place(lifted[1], load),
            paths.to_above_home(lifted[1], state[1], load),
        ):
            check_moves(onward, *lifted, [tool], config, obstacles)
        return change, approach, leave

    def _clear_flange(self) -> Pose:
        """The flange's pose. Inside the rack no way out is safe without a look."""
        joints, flange = self._arm.state()
        for name in self._config.tools if len(self._config.tools) > 1 else ():
            slot = slot_of(self._config, name)
            seated, front = np.radians(slot.seated), np.radians(slot.front)
            if abs(joints - seated).max() < 0.8 * abs(front - seated).max():
                raise DeviceFault("arm: it stands inside the tool rack; jog it clear, then resume")
        return flange

    def _run(self, moves: list[Move], then: Sequence[Move] = ()) -> None:
        """They are only begun if `then` could follow."""
        tools = [self._tool] if self._tool else []
        check_moves([*moves, *then], *self._arm.state(), tools, self._config, self._obstacles())
        self._send(moves)

    def _send(self, moves: list[Move]) -> None:
        for move in moves:
            send = self._arm.move_linear if move.is_linear else self._arm.move_joints
            send(move.goal, move.speed)
