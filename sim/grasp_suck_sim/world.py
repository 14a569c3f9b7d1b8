"""The table, the two bins and the objects, with the ground truth about them."""

import itertools
import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.spatial import ConvexHull

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.kinematics import make_pose
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck_sim.bullet import Client, pybullet
from grasp_suck_sim.objects.item import Item, Surface, mass_properties, plain
from grasp_suck_sim.objects.shapes import cuboid
from grasp_suck_sim.objects.textures import random_color

TIME_STEP = 1 / 240
WALL = 0.012
WALL_GAP = 0.004  # The workspace stops this short of the walls.
HULL_MARGIN = 0.001  # Bullet grows every convex hull by this much.
BIN_FRICTION = 0.6
MIN_INERTIA = 5e-6  # With less, the solver spins a die out of the fingers.
PLACE_BIN = 0.5
SKIN = (215, 160, 130)

Placement = tuple[tuple[float, ...], tuple[float, ...]]  # Position and quaternion.


class RealTime:
    """Called after each step, it waits for the clock. It does not make up for a long delay."""

    def __init__(self) -> None:
        self._due = 0.0

    def __call__(self) -> None:
        now = time.monotonic()
        self._due = max(self._due + TIME_STEP, now - 0.1)
        time.sleep(max(self._due - now, 0))


class World:
    def __init__(self, config: Config, gui: bool = False) -> None:
        self.config, self.gui = config, gui
        # Called after every step. While it is set, no travel is skipped and bodies have visuals.
        self.watched: Callable[[], None] | None = RealTime() if gui else None
        self.bullet = Client(gui)
        self._scratch = tempfile.TemporaryDirectory(prefix="grasp_suck_")
        self.folder = Path(self._scratch.name)
        self.items: list[Item] = []
        self.bodies: dict[int, int] = {}  # By item index, for the items still in play.
        self.placed: list[int] = []
        self.steps = 0
        self.fixtures: list[int] = []  # The table, the walls, and whatever else stands still.
        self.keep_out: list[int] = []  # They can be entered, which is a crash.
        self.crashes: list[str] = []  # Since the bin was filled.
        self.shift = np.zeros(2)  # Of the pick bin, from where the workspace says that it is.
        self._shapes: list[tuple[int, int, Array]] = []
        self._scenery: list[tuple[Surface, Pose]] = []

    def reset(self, rng: Generator) -> None:
        """Empty bins, in a new colour."""
        self.bullet.resetSimulation()
        self.bullet.setGravity(0, 0, -9.81)
        self.bullet.setPhysicsEngineParameter(
            fixedTimeStep=TIME_STEP, numSolverIterations=50, enableFileCaching=0,
            deterministicOverlappingPairs=1,
        )  # fmt: skip
        self.items, self.bodies, self.placed, self._shapes = [], {}, [], []
        self.steps, self.fixtures, self.keep_out, self.crashes = 0, [], [], []
        space = self.config.workspace
        floor, (x, y), color = space.z[0], space.centre + self.shift, random_color(rng)
        inside = np.ptp([space.x, space.y], axis=1) + 2 * WALL_GAP
        bins = [
            *self._walls((x, y), inside),
            *self._walls(self.config.motion.place[:2], np.full(2, PLACE_BIN)),
        ]
        self._add_fixture(np.array([3, 3, 0.2]), (x, y, floor - 0.1), (120, 120, 120))
        for size, centre in bins:
            self._add_fixture(size, centre, color)
        for box in self.config.motion.keep_out:
            spans = np.array([box.x, box.y, box.z])
            self._add_fixture(np.ptp(spans, axis=1), tuple(spans.mean(1)), (200, 0, 0))
            self.keep_out.append(self.fixtures.pop())
            self.bullet.setCollisionFilterGroupMask(self.keep_out[-1], -1, 0, 0)
        bottom = cuboid((*inside, 0.01), (x, y, floor - 0.005))
        table = cuboid((3, 3, 0.1), (x, y, floor - 0.051))
        self._scenery = [
            (
                Surface.of_parts([bottom, *itertools.starmap(cuboid, bins[:4])], plain(color)),
                np.eye(4),
            ),
            (Surface.of_parts([*itertools.starmap(cuboid, bins[4:])], plain(color)), np.eye(4)),
            (Surface.of_parts([table], plain(rng.uniform(60, 180) * np.ones(3))), np.eye(4)),
        ]
        if self.gui:
            self.bullet.resetDebugVisualizerCamera(1.6, 110, -30, (x - 0.2, 0, 0.4))

    @property
    def solids(self) -> list[int]:
        return [*self.bodies.values(), *self.fixtures]

    def top(self) -> float:
        """The height of the highest solid."""
        return float(max(self.bullet.getAABB(body)[1][2] for body in self.solids))

    def name_of(self, body: int) -> str:
        index = next((index for index, own in self.bodies.items() if own == body), None)
        if index is not None:
            return f"a {self.items[index].finish} {self.items[index].family}"
        return "a keep-out box" if body in self.keep_out else "a bin or a fixture"

    def add_obstacle(
        self, size: tuple[float, ...], centre: tuple[float, ...]
    ) -> Callable[[], None]:
        """A box that stays where it is put. Returns what takes it away again."""
        self._add_fixture(np.array(size), centre, SKIN)
        body, seen = self.fixtures[-1], Surface.of_parts([cuboid(size, centre)], plain(SKIN))
        self._scenery.append((seen, np.eye(4)))

        def remove() -> None:
            if any(surface is seen for surface, _ in self._scenery):
                self._scenery = [each for each in self._scenery if each[0] is not seen]
                self.fixtures.remove(body)
                self.bullet.removeBody(body)

        return remove

    def slide_bin(self, shift: tuple[float, float]) -> None:
        """Puts the pick bin, with all that is in it, that far from its proper place."""
        step, self.shift = np.array([*(shift - self.shift), 0]), np.array(shift, float)
        for body in (*self.bodies.values(), *self.fixtures[1:5]):
            position, turn = self.bullet.getBasePositionAndOrientation(body)
            self.bullet.resetBasePositionAndOrientation(body, position + step, turn)
        surface, pose = self._scenery[0]
        self._scenery[0] = surface, make_pose(np.eye(3), pose[:3, 3] + step)

    def drop(self, items: list[Item], rng: Generator, standing: Item | None = None) -> None:
        """Lets the items fall into a heap. One that lands outside the bin is dropped again."""
        space = self.config.workspace
        half = np.ptp([space.x, space.y], axis=1) / 2
        if standing:
            low = np.vstack(standing.parts).min(0)
            xy = space.centre + self.shift + rng.uniform(-1, 1, 2) * np.maximum(half + low[:2], 0)
            self.spawn(self.add(standing), ((*xy, space.z[0] - low[2]), (0, 0, 0, 1)))
        waiting = [self.add(item) for item in items]
        for _ in range(8):
            for index in waiting:
                reach = max(np.linalg.norm(part, axis=1).max() for part in self.items[index].parts)
                xy = space.centre + rng.uniform(-1, 1, 2) * np.clip(half - reach, 0, 0.6 * half)
                xy, turn = xy + self.shift, rng.standard_normal(4)
                self.spawn(index, ((*xy, space.z[0] + 2), tuple(turn / np.linalg.norm(turn))))
                self._lower_onto_heap(index)
                for _ in range(30):
                    self.step()
            self.rest(480)
            self.placed = []
            waiting = [index for index in range(len(self.items)) if index not in self.bodies]
            if not waiting:
                return
        raise InputError(f"{len(items)} objects do not fit in the bin; lower sim.count")

    def add(self, item: Item) -> int:
        """Registers an item. `spawn` puts it somewhere."""
        path = self.folder / "parts.obj"
        lines, first = [], 1
        for number, part in enumerate(item.parts):
            centre = (part.max(0) + part.min(0)) / 2
            shrunk = centre + (part - centre) * np.maximum(
                1 - 2 * HULL_MARGIN / np.ptp(part, axis=0), 0.3
            )
            lines += [f"o part{number}", *(f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in shrunk)]
            lines += [f"f {a} {b} {c}" for a, b, c in ConvexHull(shrunk).simplices + first]
            first += len(part)
        path.write_text("\n".join(lines))
        shape = self.bullet.createCollisionShape(pybullet.GEOM_MESH, fileName=str(path))
        self.items.append(item)
        inertia = np.maximum(item.mass * mass_properties(item.parts)[2], MIN_INERTIA)
        self._shapes.append((shape, self._visual(item), inertia))
        return len(self.items) - 1

    def spawn(self, index: int, placement: Placement) -> None:
        shape, visual, inertia = self._shapes[index]
        mass = self.items[index].mass
        body = self.bullet.createMultiBody(
            mass, shape, visual, *placement, useMaximalCoordinates=True
        )
        self.bullet.changeDynamics(
            body, -1, mass=mass, localInertiaDiagonal=inertia.tolist(),
            lateralFriction=self.items[index].friction, linearDamping=0.1,
            angularDamping=0.9,  # Stands in for rolling resistance.
        )  # fmt: skip
        self.bodies[index] = body

    def step(self) -> None:
        self.bullet.stepSimulation()
        self.steps += 1
        if self.watched:
            self.watched()

    def rest(self, max_steps: int = 240) -> None:
        """Runs until nothing moves, then takes away what has left the pick bin."""
        for _ in range(max_steps // 12):
            before = self._positions()
            for _ in range(12):
                self.step()
            self._collect()
            after = self._positions()
            if all(np.abs(np.subtract(after[i], before[i])).max() < 3e-4 for i in after):
                break

    def doze(self, below: float) -> None:
        """Lets the resting objects under a height sleep.

        Bullet wakes them if anything comes near.
        """
        for index, (_, _, z) in self._positions().items():
            linear, angular = self.bullet.getBaseVelocity(self.bodies[index])
            if z < below and math.hypot(*linear) < 0.003 and math.hypot(*angular) < 0.1:
                for state in (
                    pybullet.ACTIVATION_STATE_ENABLE_SLEEPING,
                    pybullet.ACTIVATION_STATE_SLEEP,
                ):
                    self.bullet.changeDynamics(self.bodies[index], -1, activationState=state)

    def wake(self) -> None:
        for body in self.bodies.values():
            self.bullet.changeDynamics(
                body, -1, activationState=pybullet.ACTIVATION_STATE_DISABLE_SLEEPING
            )

    def snapshot(self) -> dict[int, Placement]:
        return {i: self.bullet.getBasePositionAndOrientation(b) for i, b in self.bodies.items()}

    def restore(self, snapshot: dict[int, Placement]) -> None:
        for body in self.bodies.values():
            self.bullet.removeBody(body)
        self.bodies = {}
        self.placed = [index for index in self.placed if index not in snapshot]
        for index, placement in snapshot.items():
            self.spawn(index, placement)

    def item_surfaces(self) -> list[tuple[Surface, Pose]]:
        """In the order of `bodies`."""
        return [(self.items[i].surface, as_pose(at)) for i, at in self.snapshot().items()]

    def surfaces(self) -> list[tuple[Surface, Pose]]:
        return self.item_surfaces() + self._scenery

    def _positions(self) -> dict[int, tuple[float, ...]]:
        return {index: placement[0] for index, placement in self.snapshot().items()}

    def _collect(self) -> None:
        space, place = self.config.workspace, self.config.motion.place
        for index, (x, y, z) in self._positions().items():
            margin = WALL_GAP + WALL
            over_bin = (
                space.x[0] - margin < x - self.shift[0] < space.x[1] + margin
                and space.y[0] - margin < y - self.shift[1] < space.y[1] + margin
            )
            if (over_bin and z > space.z[0] - 0.01) or z > space.z[0] + 0.15:
                continue
            if max(abs(x - place[0]), abs(y - place[1])) < PLACE_BIN / 2:
                self.placed.append(index)
            self.bullet.removeBody(self.bodies.pop(index))

    def _lower_onto_heap(self, index: int) -> None:
        body = self.bodies[index]
        (x, y, z), turn = self.bullet.getBasePositionAndOrientation(body)
        low, high = self.bullet.getAABB(body)
        floor = self.config.workspace.z[0]
        below = self.bullet.getOverlappingObjects(
            (*low[:2], floor - 0.01), (*high[:2], low[2] - 0.05)
        )
        solid = {*self.fixtures, *self.bodies.values()} - {body}
        tops = [self.bullet.getAABB(other)[1][2] for other, _ in below or () if other in solid]
        top = max([floor, *tops])
        self.bullet.resetBasePositionAndOrientation(body, (x, y, z - low[2] + top + 0.005), turn)

    def _walls(
        self, centre: tuple[float, ...], inside: Array
    ) -> list[tuple[Array, tuple[float, ...]]]:
        space = self.config.workspace
        height = max(space.wall_height, 0.002)
        walls = []
        for axis, side in itertools.product((0, 1), (-1, 1)):
            size, at = np.array([*(inside + 2 * WALL), height]), [*centre, space.z[0] + height / 2]
            size[axis] = WALL
            at[axis] += side * (inside[axis] + WALL) / 2
            walls.append((size, tuple(at)))
        return walls

    def _add_fixture(
        self, size: Array, centre: tuple[float, ...], color: Array | tuple[int, ...]
    ) -> None:
        shape = self.bullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=size / 2)
        body = self.bullet.createMultiBody(0, shape, -1, centre, useMaximalCoordinates=True)
        self.bullet.changeDynamics(body, -1, lateralFriction=BIN_FRICTION)
        if self.watched:
            self.bullet.changeVisualShape(body, -1, rgbaColor=[*np.divide(color, 255), 1])
        self.fixtures.append(body)

    def _visual(self, item: Item) -> int:
        if not self.watched:
            return -1
        faces = np.concatenate([part[ConvexHull(part).simplices] for part in item.parts])
        corners = np.concatenate([faces, faces[:, ::-1]]).reshape(-1, 3)  # Both windings.
        return int(self.bullet.createVisualShape(
            pybullet.GEOM_MESH, vertices=corners.tolist(), indices=list(range(len(corners))),
            rgbaColor=[*item.surface.texture.mean((0, 1)) / 255, 1],
        ))  # fmt: skip


def as_pose(placement: Placement) -> Pose:
    return make_pose(
        np.reshape(pybullet.getMatrixFromQuaternion(placement[1]), (3, 3)), placement[0]
    )
