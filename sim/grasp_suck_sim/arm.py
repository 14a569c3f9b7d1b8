"""The simulated arm, its tool rack, and the vacuum and gripper on it.

The arm is stiff: its joints follow the commanded path exactly, and the tool hangs from the flange
on a spring. Nothing stops on contact but a crash. Where a bare tool is near nothing, its way is
checked but no physics is run.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from grasp_suck.arrays import Array, Pose
from grasp_suck.assets import URDF
from grasp_suck.cell import kinematics
from grasp_suck.config import Cup
from grasp_suck.errors import DeviceFault
from grasp_suck.robot.changer import slot_of
from grasp_suck_sim.crashes import Crash, CrashWatch
from grasp_suck_sim.tools import OPEN_READING, CupBody, GripperBody
from grasp_suck_sim.world import TIME_STEP, World

ACCELERATION = 3.0
NEAR = 0.003
CARRYING = 0.25  # With the tip this high, a load is clear of the heap.
DOCKED = 0.002
OPEN = 0.08  # This far over everything, a tool or a flange is near nothing.
KNOTS = 8
LINK_STEP = 0.01


class SimArm:
    """The `Arm`, `Vacuum` and `Fingers` devices."""

    def __init__(self, world: World) -> None:
        self._world, config = world, world.config
        self._joints = np.radians(config.motion.home)
        self._flange = kinematics.forward(self._joints)
        self._watch, self._valve = CrashWatch(world), False
        self._noise = np.random.default_rng(0)
        self.sticky = False  # A load then stays on the tool when it is let go.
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
        self._flange = kinematics.forward(self._joints)
        for link in range(-1, len(self._joints)):
            self._world.bullet.setCollisionFilterGroupMask(self.body, link, 0, 0)
        self._watch.forget()
        self._noise = np.random.default_rng(0)
        self.tool, self._disturbed = None, False
        self._mount(tool)
        self._show(self._joints)

    def state(self) -> tuple[Array, Pose]:
        return self._joints.copy(), self._flange.copy()

    def move_linear(self, flange: Pose, speed: float) -> None:
        self.follow(partial(kinematics.interpolate, self._flange, flange), speed)

    def follow(self, path: Callable[[Array], Array], speed: float) -> None:
        """One move along any path: `path` gives the flange's poses, (n, 4, 4), at n shares."""
        if (joints := kinematics.inverse(path(np.ones(1))[0], self._joints)) is None:
            raise DeviceFault("arm: the target is out of reach")
        self._move(path, joints, speed)

    def move_joints(self, joints: Array, speed: float) -> None:
        start, goal = self._joints, np.array(joints)

        def path(shares: Array) -> Array:
            knots = np.array([kinematics.forward(q) for q in np.linspace(start, goal, KNOTS + 1)])
            pieces = np.minimum(shares * KNOTS, KNOTS - 1).astype(int)
            return np.concatenate(
                [
                    kinematics.interpolate(knots[k], knots[k + 1], shares[pieces == k] * KNOTS - k)
                    for k in np.unique(pieces)
                ]
            )

        self._move(path, goal, speed)

    def switch(self, on: bool) -> None:
        """The valve. It also works the gripper, as on the real tool changer."""
        self._valve = on
        if self.tool is None or (self.sticky and not on and self.tool.load()):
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
        level = (
            self.tool.reading if isinstance(self.tool, CupBody) and self._valve else OPEN_READING
        )
        return int(self._noise.normal(level, 8))

    def _move(self, path: Callable[[Array], Array], joints: Array, speed: float) -> None:
        if number := kinematics.joint_past_limit(joints):
            raise DeviceFault(f"arm: joint {number} would pass its limit")
        sketch = path(np.linspace(0, 1, KNOTS + 1))
        self._use_rack(sketch[-1])
        tips = sketch[:, :3, 3] + (self.tool.tool.length if self.tool else 0) * sketch[:, :3, 2]
        turned = math.acos(
            np.clip((np.trace(sketch[0, :3, :3].T @ sketch[-1, :3, :3]) - 1) / 2, -1, 1)
        )
        distance = max(np.linalg.norm(np.diff(tips, axis=0), axis=1).sum(), 0.15 * turned)
        top = self._world.top()
        in_the_open = tips[:, 2].min() > top + OPEN and not (
            self._world.watched or self._world.keep_out
        )
        if not (loaded := bool(self.tool and self.tool.loaded)):
            self._world.wake()
        if loaded or not in_the_open:
            poses = path(_profile(distance, speed))
            self._check_links(
                poses[:: max(int(LINK_STEP * len(poses) / max(distance, 1e-6)), 1)], top
            )
            if self.tool:
                self._travel(self.tool, poses, tips)
        self._joints, self._flange = joints, sketch[-1].copy()
        self._show(joints)
        if (
            self.tool
            and tips[-1, 2] > self._world.config.workspace.z[0] + CARRYING
            and not self.tool.loaded
        ):
            self.tool.finish_moving()
            self.tool.jump(self._flange)
            self._watch.forget()
            if self._disturbed:
                self._world.rest()
                self._disturbed = False

    def _check_links(self, poses: Array, top: float) -> None:
        """They have no weight and push nothing, so their way is checked before it is travelled.

        What the tool has met may travel with it, and is left out.
        """
        world, joints = self._world, self._joints
        others = [body for body in (*world.solids, *world.keep_out) if body not in self._watch.met]
        for pose in poses[(poses[:, 2, 3] < top + OPEN) | bool(world.keep_out)]:
            self._show(solved := kinematics.inverse(pose, joints))
            joints = joints if solved is None else solved
            self._watch.require_apart(self.body, others, "the arm")
        self._show(self._joints)

    def _travel(self, tool: CupBody | GripperBody, path: Array, tips: Array) -> None:
        positions, turns = tool.tips(path)
        points, loaded = np.array([tips[0], *positions]), tool.loaded
        rising, floor = tips[-1, 2] > tips[0, 2] + 0.01, self._world.config.workspace.z[0]
        if loaded and tips[0, 2] > floor + CARRYING:
            self._world.doze(below=floor + CARRYING / 2)
        index = 0 if loaded else self._skip_free_space(tool, positions, turns, 0)
        try:
            while index < len(path):
                tool.aim(positions[index], turns[index])
                tool.step()
                self._disturbed = True
                if self._world.watched:
                    self._show(kinematics.inverse(path[index], self._joints))
                step = points[index + 1] - points[index]
                self._watch.after_step(tool, points[index + 1], path[index, :3, 2], step)
                self._watch.require_apart(tool.body, self._world.keep_out, f"the {tool.name}")
                index += 1
                if rising and index % 12 == 0 and not tool.loaded:
                    index = self._skip_free_space(tool, positions, turns, index)
            index -= 1
            for _ in range(4):
                tool.step()
                self._watch.after_step(tool, points[-1], path[-1, :3, 2], np.zeros(3))
        except Crash:
            self._flange = path[index]
            if (joints := kinematics.inverse(self._flange, self._joints)) is not None:
                self._joints = joints
            raise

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
        others = [*self._world.solids, *self._world.keep_out]
        top = max(self._world.bullet.getAABB(body)[1][2] for body in others) + 0.05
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
