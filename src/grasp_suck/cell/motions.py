"""The motion primitives, the same for a real and a simulated arm."""

import math
from typing import Protocol

import numpy as np

from grasp_suck.actions import Action, Primitive
from grasp_suck.arrays import Array, Pose
from grasp_suck.cell import kinematics
from grasp_suck.cell.changer import MountedTool, change_moves, slot_of
from grasp_suck.cell.devices import Arm, Fingers, Vacuum
from grasp_suck.cell.safety import Move, check_action, check_moves
from grasp_suck.config import Config, Cup, Gripper
from grasp_suck.errors import DeviceFault, Refused

STANDOFF = 0.025  # The last stretch, along the tool's axis at the approach speed.
DRIFT = 0.02
HOVER = 0.08
AT_HOME = math.radians(0.5)


class Motions(Protocol):
    """The arm, as the pick loop sees it."""

    def mounted(self) -> str | None: ...

    def at_home(self) -> bool: ...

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
        self._tool = tool
        self._home = np.radians(config.motion.home)
        self._travel_z = config.workspace.z[0] + config.motion.travel_height

    def mounted(self) -> str | None:
        return self._tool.get()

    def at_home(self) -> bool:
        return bool(abs(self._arm.state()[0] - self._home).max() < AT_HOME)

    def check(self, action: Action) -> None:
        check_action(action, self._config)
        state = self._arm.state()
        if action.tool != self.mounted():
            moves = change_moves(self._config, self.mounted(), action.tool)
            state = check_moves(moves, *state, self._config.tools.values(), self._config)
        tool = self._config.tools[action.tool]
        approach, leave = self._plan(action)
        moves = [*approach, *leave, *self._to_place(leave[-1].goal, tool.length)]
        check_moves(moves, *state, [tool], self._config)

    def take_action(self, action: Action, dry_run: bool) -> Pose:
        if not self.at_home():
            self.go_home()
        self.check(action)
        if action.tool != self.mounted():
            moves = change_moves(self._config, self.mounted(), action.tool)
            self._tool.begin_change()
            self._send(moves)
            self._tool.confirm(action.tool)
        approach, leave = self._plan(action)
        if dry_run:
            hover = approach[-1].goal.copy()
            hover[2, 3] = min(hover[2, 3] + HOVER, approach[0].goal[2, 3])
            self._run([approach[0], Move(hover, self._config.motion.approach_speed), approach[0]])
            return hover @ kinematics.make_pose(np.eye(3), (0, 0, self._length))
        has_fingers = isinstance(self._config.tools[action.tool], Gripper)
        if action.primitive is Primitive.PUSH and has_fingers:
            self._fingers.grip(True)  # They are open between attempts.
        self._send(approach)
        reached = self._arm.state()[1] @ kinematics.make_pose(np.eye(3), (0, 0, self._length))
        if action.primitive is Primitive.SUCK:
            self._vacuum.switch(True)
        elif action.primitive is Primitive.GRASP:
            self._fingers.grip(True)
        self._send(leave)
        return reached

    def go_inspect(self, tip: Pose) -> None:
        space = self._config.workspace
        if not np.isfinite(tip).all() or tip[2, 3] < space.z[1] - 0.05:
            raise Refused("the inspection pose is not above the workspace")
        self._run([Move(_flange(tip[:3, :3], tip[:3, 3], self._length), self._config.motion.speed)])

    def go_place(self) -> None:
        self._run(self._to_place(self._clear_flange(), self._length))

    def go_home(self, keep_orientation: bool = False) -> None:
        flange = self._clear_flange()
        goal: Array = self._home
        if keep_orientation:
            if self._config.motion.kinematics == "none":
                raise Refused("the home position is only known with motion.kinematics")
            goal = kinematics.make_pose(flange[:3, :3], kinematics.forward(self._home)[:3, 3])
        self._run([*self._rise(flange, self._length), Move(goal, self._config.motion.speed)])

    @property
    def _length(self) -> float:
        name = self.mounted()
        return self._config.tools[name].length if name else 0.0

    def _plan(self, action: Action) -> tuple[list[Move], list[Move]]:
        """The way in and the way out. A pose that clears the heap is clear all the way up."""
        tool, motion = self._config.tools[action.tool], self._config.motion
        orientation = kinematics.tool_orientation(action.yaw, action.axis)
        target, axis = np.array(action.target), np.array(action.axis)

        def to(tip: Array, speed: float, z: float | None = None) -> Move:
            tip = tip if z is None else np.array([tip[0], tip[1], z])
            return Move(_flange(orientation, tip, tool.length), speed)

        standoff = target + STANDOFF * axis
        if isinstance(tool, Gripper):
            standoff[2] = max(standoff[2], action.position[2] + 0.01)
        if isinstance(tool, Cup) and action.primitive is Primitive.SUCK:
            target = target - tool.press * axis
        approach = [
            to(standoff, motion.speed, self._travel_z),
            to(standoff, motion.speed),
            to(target, motion.approach_speed),
        ]
        end = target + (*action.stroke, 0)
        stroke = [to(end, motion.approach_speed)] if action.primitive is Primitive.PUSH else []
        # While its spring is compressed, a leaning cup would drag the load sideways.
        if axis[2] < 1:
            end = np.array(action.target)
            stroke = [to(end, motion.approach_speed)]
        # The lift drifts towards the bin's middle, so that the load does not scrape up a wall.
        inward = np.clip(self._config.workspace.centre - end[:2], -DRIFT, DRIFT)
        return approach, [*stroke, to(end + (*inward, 0), motion.speed, self._travel_z)]

    def _to_place(self, flange: Pose, length: float) -> list[Move]:
        (x, y, z), speed = self._config.motion.place, self._config.motion.speed
        # Keeping the yaw spares the load a twist.
        upright = kinematics.tool_orientation(math.atan2(-flange[0, 1], flange[1, 1]))
        tips = ((x, y, max(z, self._travel_z)), (x, y, z))
        return self._rise(flange, length) + [Move(_flange(upright, t, length), speed) for t in tips]

    def _rise(self, flange: Pose, length: float) -> list[Move]:
        missing = self._travel_z - (flange[2, 3] + length * flange[2, 2])
        raised = flange.copy()
        raised[2, 3] += missing
        return [Move(raised, self._config.motion.speed)] if missing > 0.002 else []

    def _clear_flange(self) -> Pose:
        """The flange's pose. Inside the rack no way out is safe without a look."""
        joints, flange = self._arm.state()
        for name in self._config.tools if len(self._config.tools) > 1 else ():
            slot = slot_of(self._config, name)
            seated, front = np.radians(slot.seated), np.radians(slot.front)
            if abs(joints - seated).max() < 0.8 * abs(front - seated).max():
                raise DeviceFault("arm: it stands inside the tool rack; jog it clear, then resume")
        return flange

    def _run(self, moves: list[Move]) -> None:
        tools = [self._config.tools[name]] if (name := self.mounted()) else []
        check_moves(moves, *self._arm.state(), tools, self._config)
        self._send(moves)

    def _send(self, moves: list[Move]) -> None:
        for move in moves:
            send = self._arm.move_linear if move.is_linear else self._arm.move_joints
            send(move.goal, move.speed)


def _flange(orientation: Array, tip: Array | tuple[float, ...], length: float) -> Pose:
    return kinematics.make_pose(orientation, np.array(tip) - length * orientation[:, 2])
