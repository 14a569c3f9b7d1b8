"""The simulated arm, its tool rack, and the vacuum and gripper on it.

The arm is stiff: its joints follow the commanded path exactly, and the tool hangs from the
flange on a spring. Travel through free space with nothing in the tool is skipped.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from grasp_suck.arrays import Array, Pose
from grasp_suck.assets import URDF
from grasp_suck.cell import kinematics
from grasp_suck.cell.changer import slot_of
from grasp_suck.config import Cup
from grasp_suck.errors import DeviceFault
from grasp_suck_sim.tools import OPEN_READING, CupBody, GripperBody
from grasp_suck_sim.world import TIME_STEP, World

ACCELERATION = 3.0
NEAR = 0.003
CARRYING = 0.25  # With the tip this high, a load is clear of the heap.
DOCKED = 0.002


class SimArm:
    """The `Arm`, `Vacuum` and `Fingers` devices."""

    def __init__(self, world: World) -> None:
        self._world, config = world, world.config
        self._joints = np.radians(config.motion.home)
        self._flange = kinematics.forward(self._joints)
        self._shortfall = np.zeros(3)  # Where contact stopped the tool, less where it was sent.
        self._seats = {
            name: kinematics.forward(np.radians(slot_of(config, name).seated))
            for name in config.tools
        }
        self._disturbed = False
        self.shown_joints = self._joints  # Unlike `state`, these change during a watched move.
        self.tool: CupBody | GripperBody | None = None
        self.body = -1

    def install(self, tool: str | None) -> None:
        """Puts the arm, at home with a tool, into a world that was just reset."""
        self.body = self._world.bullet.loadURDF(str(URDF), useFixedBase=True)
        self._joints = np.radians(self._world.config.motion.home)
        self._flange, self._shortfall = kinematics.forward(self._joints), np.zeros(3)
        self.tool, self._disturbed = None, False
        self._mount(tool)
        self._show(self._joints)

    def state(self) -> tuple[Array, Pose]:
        return self._joints.copy(), self._flange.copy()

    def move_linear(self, flange: Pose, speed: float) -> None:
        self.follow(partial(kinematics.interpolate, self._flange, flange), speed)

    def follow(self, path: Callable[[Array], Array], speed: float) -> None:
        """One move along any path: `path` gives the flange's poses, (n, 4, 4), at n shares."""
        flange = path(np.ones(1))[0]
        joints = kinematics.inverse(flange, self._joints)
        if joints is None:
            raise DeviceFault("arm: the target is out of reach")
        self._move(joints, flange, speed)

    def move_joints(self, joints: Array, speed: float) -> None:
        self._move(joints, kinematics.forward(joints), speed)

    def switch(self, on: bool) -> None:
        """The valve. It also works the gripper, as on the real tool changer."""
        if self.tool is None:
            return
        was_loaded = self.tool.loaded
        if on:
            self.tool.engage()
        else:
            self.tool.release()
        if was_loaded and not on:
            self._world.rest()

    grip = switch

    def read(self) -> int:
        level = self.tool.reading if isinstance(self.tool, CupBody) else OPEN_READING
        return int(np.random.default_rng(self._world.steps).normal(level, 8))

    def _move(self, joints: Array, flange: Pose, speed: float) -> None:
        if number := kinematics.joint_past_limit(joints):
            raise DeviceFault(f"arm: joint {number} would pass its limit")
        self._use_rack(flange)
        start, goal = self._flange.copy(), flange.copy()
        start[:3, 3] += self._shortfall
        goal[:3, 3] += self._shortfall
        if self.tool:
            self._travel(self.tool, start, goal, speed, flange)
        self._joints, self._flange = np.array(joints), flange.copy()
        self._show(self._joints)

    def _travel(
        self, tool: CupBody | GripperBody, start: Pose, goal: Pose, speed: float, flange: Pose
    ) -> None:
        def tip(pose: Pose) -> Array:
            return pose[:3, 3] + tool.tool.length * pose[:3, 2]

        turned = math.acos(min(1, (np.trace(start[:3, :3].T @ goal[:3, :3]) - 1) / 2))
        distance = float(np.linalg.norm(tip(goal) - tip(start)))
        rising = tip(goal)[2] > tip(start)[2] + 0.01
        path = kinematics.interpolate(start, goal, _profile(max(distance, 0.15 * turned), speed))
        positions, turns = tool.tips(path)
        loaded = tool.loaded
        floor = self._world.config.workspace.z[0]
        if not loaded:
            self._world.wake()
        elif tip(start)[2] > floor + CARRYING:
            self._world.doze(below=floor + CARRYING / 2)
        index = 0 if loaded else self._skip_free_space(tool, positions, turns, 0)
        while index < len(path):
            tool.aim(positions[index], turns[index])
            tool.step()
            self._disturbed = True
            if self._world.watched:
                self._show(kinematics.inverse(path[index], self._joints))
            if not rising and tool.blocked:
                self._shortfall = path[index, :3, 3] - flange[:3, 3]
                return
            index += 1
            if rising and index % 12 == 0 and not tool.loaded:
                index = self._skip_free_space(tool, positions, turns, index)
        for _ in range(4):
            tool.step()
        if tip(goal)[2] > floor + CARRYING and not tool.loaded:
            tool.finish_moving()
            self._shortfall = np.zeros(3)
            tool.jump(flange)
            if self._disturbed:
                self._world.rest()
                self._disturbed = False

    def _skip_free_space(
        self,
        tool: CupBody | GripperBody,
        positions: list[list[float]],
        turns: list[list[float]],
        index: int,
    ) -> int:
        """Advances the tool while it is near nothing. Returns the first step still to simulate."""
        if self._world.watched:
            return index
        others = [*self._world.bodies.values(), *self._world.fixtures]
        top = max(self._world.bullet.getAABB(body)[1][2] for body in others) + 0.03
        points, last = np.array(positions), len(positions) - 1
        while index <= last:
            low = np.flatnonzero(points[index:, 2] < top)
            if not len(low):
                index = last + 1
                break
            index += int(low[0])
            tool.put(positions[index], turns[index])
            gap = tool.clearance(0.03, others)
            if gap < NEAR / 2:
                break
            further = np.linalg.norm(points[index:] - points[index], axis=1) > max(
                gap - NEAR, NEAR / 2
            )
            index += max(int(further.argmax()) - 1, 1) if further.any() else last + 1 - index
        tool.put(positions[max(index - 1, 0)], turns[max(index - 1, 0)])
        tool.aim(positions[max(index - 1, 0)], turns[max(index - 1, 0)])
        return index

    def _use_rack(self, goal: Pose) -> None:
        """Leaving a seat upwards leaves the tool in it; leaving forwards takes it along."""
        for name, seat in self._seats.items():
            away = goal[:3, 3] - seat[:3, 3]
            if abs(self._flange - seat).max() < DOCKED < abs(away).max():
                if self.tool and self.tool.name != name:
                    raise DeviceFault(f"arm: the {self.tool.name} ran into the slot of the {name}")
                self._mount(None if away[2] > math.hypot(*away[:2]) else name)

    def _mount(self, name: str | None) -> None:
        if self.tool:
            self.tool.remove()
        self.tool = None
        if name:
            kind = CupBody if isinstance(self._world.config.tools[name], Cup) else GripperBody
            self.tool = kind(self._world, name, self._flange)

    def _show(self, joints: Array | None) -> None:
        self.shown_joints = self.shown_joints if joints is None else joints
        for index, angle in enumerate(self.shown_joints):
            self._world.bullet.resetJointState(self.body, index, angle)


def _profile(distance: float, speed: float) -> Array:
    """The share of a move done after each time step, at full acceleration up to `speed`."""
    distance = max(distance, 1e-6)
    speed = min(speed, math.sqrt(distance * ACCELERATION))
    ramp, duration = speed / ACCELERATION, distance / speed + speed / ACCELERATION
    times = np.linspace(0, duration, math.ceil(duration / TIME_STEP) + 1)[1:]
    done = speed * times - ACCELERATION / 2 * (
        ramp**2 - np.maximum(ramp - times, 0) ** 2 + np.maximum(times - duration + ramp, 0) ** 2
    )
    return done / distance
