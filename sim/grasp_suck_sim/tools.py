"""A mounted tool as a physical body: on a spring, with a lip that seals or fingers that close."""

import abc
import itertools
import math
from collections import deque

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array, Pose
from grasp_suck.config import Cup, Gripper
from grasp_suck_sim.bullet import pybullet
from grasp_suck_sim.objects.item import FRICTION, Material, Surface
from grasp_suck_sim.seal import find_seal, holding_force
from grasp_suck_sim.tool_shapes import LEFT, RIGHT, SHAFT, tool_surfaces, tool_urdf
from grasp_suck_sim.world import World, as_pose

SPRING_FORCE = 7.0
FINGER_SPEED = 0.15
STRETCH = 0.005  # A bellows gives this much before it pulls.
LOAD_STEPS = 8  # A lip's rubber averages the load over about 30 ms.
OPEN_READING, SEALED_READING, LEAKY_READING = 180, 720, 500


class ToolBody(abc.ABC):
    def __init__(self, world: World, name: str, flange: Pose) -> None:
        self.name, self.tool = name, world.config.tools[name]
        self._world, self._bullet = world, world.bullet
        path = world.folder / "tool.urdf"
        path.write_text(tool_urdf(self.tool))
        flags = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_USE_IMPLICIT_CYLINDER
        self.body = self._bullet.loadURDF(str(path), flags=flags)
        zero = (0, 0, 0)
        self._mount = self._bullet.createConstraint(
            self.body, -1, -1, -1, pybullet.JOINT_FIXED, zero, zero, zero
        )
        self._bullet.changeDynamics(self.body, -1, linearDamping=0, angularDamping=0)
        self._bullet.changeDynamics(self.body, SHAFT, lateralFriction=0.8 / FRICTION)
        self._drive(SHAFT, 0.3, SPRING_FORCE)
        self._surfaces = tool_surfaces(self.tool)
        self.jump(flange)

    def remove(self) -> None:
        self._bullet.removeBody(self.body)

    def tips(self, flanges: Array) -> tuple[list[list[float]], list[list[float]]]:
        """Positions and quaternions of the tip, for (n, 4, 4) flange poses."""
        positions = flanges[:, :3, 3] + self.tool.length * flanges[:, :3, 2]
        return positions.tolist(), Rotation.from_matrix(flanges[:, :3, :3]).as_quat().tolist()

    def jump(self, flange: Pose) -> None:
        (position,), (turn,) = self.tips(flange[None])
        self.put(position, turn)
        self.aim(position, turn)

    def put(self, position: list[float], turn: list[float]) -> None:
        self._bullet.resetBasePositionAndOrientation(self.body, position, turn)

    def aim(self, position: list[float], turn: list[float]) -> None:
        self._bullet.changeConstraint(self._mount, position, turn, maxForce=500, erp=0.8)

    def step(self) -> None:
        self._world.step()

    @property
    def position(self) -> Array:
        """Of the tip, which its spring may hold short of where it was sent."""
        return np.array(self._bullet.getLinkState(self.body, SHAFT)[4])

    @abc.abstractmethod
    def load(self) -> list[int]:
        """The bodies that it holds."""

    def finish_moving(self) -> None:  # noqa: B027
        """Does at once what the tool would do during travel that is skipped."""

    @property
    def loaded(self) -> bool:
        """Whether an object may be travelling with the tool."""
        return self.clearance(0.002, list(self._world.bodies.values())) < 0.002

    def clearance(self, within: float, others: list[int]) -> float:
        gaps = (
            p[8] for body in others for p in self._bullet.getClosestPoints(self.body, body, within)
        )
        return float(min(gaps, default=within))

    def surfaces(self) -> list[tuple[Surface, Pose]]:
        return [(surface, self._link_pose(link)) for link, surface in self._surfaces]

    def _link_pose(self, link: int) -> Pose:
        return as_pose(self._bullet.getLinkState(self.body, link, computeForwardKinematics=1)[4:6])

    def _drive(self, joint: int, speed: float, force: float) -> None:
        self._bullet.setJointMotorControl2(
            self.body, joint, pybullet.VELOCITY_CONTROL, targetVelocity=speed, force=force
        )


class CupBody(ToolBody):
    tool: Cup

    def __init__(self, world: World, name: str, flange: Pose) -> None:
        self._held: tuple[int, int] | None = None  # The item and the constraint that holds it.
        self._limit = 0.0
        self._sealed_at: tuple[float, ...] | None = None  # Until the lip has taken up the load.
        self._loads: deque[tuple[float, ...]] = deque(maxlen=LOAD_STEPS)
        super().__init__(world, name, flange)

    @property
    def loaded(self) -> bool:
        return self._held is not None or super().loaded

    def load(self) -> list[int]:
        return [self._world.bodies[self._held[0]]] if self._held else []

    @property
    def reading(self) -> int:
        if self._held is None:
            return OPEN_READING
        sealed = self._world.items[self._held[0]].material is Material.SEALED
        return SEALED_READING if sealed else LEAKY_READING

    def engage(self) -> None:
        if self._held or self.clearance(0.01, list(self._world.bodies.values())) >= 0.01:
            return
        for _ in range(12):  # The vacuum takes a moment to build.
            self.step()
        indices = list(self._world.bodies)
        hit = find_seal(self.tool, self._link_pose(SHAFT), self._world.surfaces())
        if hit is None or hit >= len(indices):
            return
        wear = self._world.config.sim.force_scale.get(self.name, 1.0)
        self._limit = wear * holding_force(self.tool, self._world.items[indices[hit]].material)
        if self._limit == 0:
            return
        body = self._world.bodies[indices[hit]]
        item_from_world = pybullet.invertTransform(
            *self._bullet.getBasePositionAndOrientation(body)
        )
        position, turn = pybullet.multiplyTransforms(
            *item_from_world, *self._bullet.getLinkState(self.body, SHAFT)[4:6]
        )
        zero = (0, 0, 0)
        # Bullet misreads a turned child frame on a rigid body, so the turn goes on the cup's side.
        joint = self._bullet.createConstraint(
            self.body,
            SHAFT,
            body,
            -1,
            pybullet.JOINT_FIXED,
            zero,
            zero,
            position,
            parentFrameOrientation=pybullet.invertTransform(zero, turn)[1],
        )
        self._bullet.setCollisionFilterPair(self.body, body, SHAFT, -1, 0)
        self._held = indices[hit], joint
        self._sealed_at = self._bullet.getLinkState(self.body, SHAFT)[0]
        self._loads.clear()

    def release(self) -> None:
        if self._held:
            index, joint = self._held
            self._bullet.removeConstraint(joint)
            self._bullet.setCollisionFilterPair(self.body, self._world.bodies[index], SHAFT, -1, 1)
            self._held = None

    def step(self) -> None:
        super().step()
        if self._held is None:
            return
        if self._sealed_at is not None:
            if math.dist(self._bullet.getLinkState(self.body, SHAFT)[0], self._sealed_at) < STRETCH:
                return
            self._sealed_at = None
        self._loads.append(self._bullet.getConstraintState(self._held[1]))
        if len(self._loads) < LOAD_STEPS or self._world.steps % 2:
            return
        if self._bullet.getJointState(self.body, SHAFT)[0] < -0.003:
            self._loads.clear()  # The load has been set down, and the spring presses the lip on.
            return
        load = [sum(values) / LOAD_STEPS for values in zip(*self._loads, strict=True)]
        torque_limit = self._limit * self.tool.diameter / 2
        if math.hypot(*load[:3]) > self._limit or math.hypot(*load[3:]) > torque_limit:
            self.release()


class GripperBody(ToolBody):
    """Holds by contact and friction alone."""

    tool: Gripper

    def __init__(self, world: World, name: str, flange: Pose) -> None:
        super().__init__(world, name, flange)
        zero = (0, 0, 0)
        gear = self._bullet.createConstraint(
            self.body, LEFT, self.body, RIGHT, pybullet.JOINT_GEAR, (1, 0, 0), zero, zero
        )
        self._bullet.changeConstraint(gear, gearRatio=-1, erp=0.5, maxForce=200)
        self._end = 0.0
        self._force = self.tool.force * world.config.sim.force_scale.get(name, 1.0)
        for finger in (LEFT, RIGHT):
            # With hard, unanchored pads, solver error works a light object out of a firm grip.
            friction = self.tool.friction / FRICTION
            self._bullet.changeDynamics(
                self.body,
                finger,
                lateralFriction=friction,
                frictionAnchor=1,
                contactStiffness=2e4,
                contactDamping=60,
            )
            self._drive(finger, -FINGER_SPEED, self._force)

    def finish_moving(self) -> None:
        for finger in (LEFT, RIGHT):
            self._bullet.resetJointState(self.body, finger, self._end)

    def load(self) -> list[int]:
        if self._bullet.getJointState(self.body, LEFT)[0] > self.tool.opening / 2 - 0.0002:
            return []
        left, right = (
            {contact[2] for contact in self._bullet.getContactPoints(self.body, linkIndexA=finger)}
            for finger in (LEFT, RIGHT)
        )
        return [body for body in self._world.bodies.values() if body in left & right]

    def engage(self) -> None:
        self._move_fingers(FINGER_SPEED, self.tool.opening / 2)

    def release(self) -> None:
        # Bullet can keep a contact whose normal has flipped, which would glue the fingers on.
        pairs = list(itertools.product(self.load(), (LEFT, RIGHT)))
        for collide in (0, 1):
            for body, finger in pairs:
                self._bullet.setCollisionFilterPair(self.body, body, finger, -1, collide)
                self._drive(finger, -2 * FINGER_SPEED, self._force)
            for _ in range(4 * bool(pairs and not collide)):
                self.step()
        self._move_fingers(-2 * FINGER_SPEED, 0.0)

    def _move_fingers(self, speed: float, end: float) -> None:
        self._end = end
        for finger in (LEFT, RIGHT):
            self._drive(finger, speed, self._force)
        reach = self.tool.opening / 2
        if self.clearance(reach, list(self._world.bodies.values())) >= reach:
            self.finish_moving()
            return
        last = math.inf
        for _ in range(20):
            for _ in range(8):
                self.step()
            now = self._bullet.getJointState(self.body, LEFT)[0]
            if abs(now - last) < 2e-4:
                break
            last = now
