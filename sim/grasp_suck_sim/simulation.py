"""The simulated cell, put together."""

import enum
import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_suck.arrays import Pose
from grasp_suck.config import Config
from grasp_suck.errors import DeviceFault
from grasp_suck.loop import Agent, Observer, run_episode
from grasp_suck.perception.frame import Frame
from grasp_suck.robot.cell import Cell
from grasp_suck.robot.changer import MountedTool
from grasp_suck.robot.motions import Manipulator
from grasp_suck_sim.arm import SimArm
from grasp_suck_sim.camera import SimCamera
from grasp_suck_sim.objects.item import Finish, Surface
from grasp_suck_sim.objects.sets import object_set, tall_item
from grasp_suck_sim.world import World

HARD_TO_SEE = (Finish.DARK, Finish.SHINY, Finish.CLEAR)
MAX_NOT_BEGUN = 3
SOURCE = "pybullet"
log = logging.getLogger(__name__)


class Purpose(enum.IntEnum):
    """Each has its own stream of bins, so no seed gives an evaluation bin to training."""

    TRAINING = 0
    EVALUATION = 1
    COLLECTION = 2


def bin_seed(purpose: Purpose, seed: int, number: int) -> int:
    return int(np.random.SeedSequence([purpose, seed, number]).generate_state(1, np.uint64)[0])


class Simulation:
    """The world, the arm and the `Camera` device."""

    def __init__(
        self, config: Config, gui: bool = False, fixed_camera: SimCamera | None = None
    ) -> None:
        self.config = config
        self.draw = object_set(config.sim.objects)
        self.world = World(config, gui)
        self.arm = SimArm(self.world)
        self._fixed_camera, self._not_begun = fixed_camera, 0
        self._tool: str | None = next(iter(config.tools))
        self.refill(0, count=0)

    def refill(self, seed: int, count: int | None = None, tool: str | None = None) -> None:
        """A new bin, light and camera pose, all from `seed`.

        Without `tool`, the mounted one stays.
        """
        rng = np.random.default_rng(seed)
        self._seed = seed
        if self.arm.body >= 0:
            self._tool = self.arm.tool.name if self.arm.tool else None
        self.camera = self._fixed_camera or SimCamera(self.config, int(rng.integers(2**63)))
        self.camera.relight(rng)
        self.world.reset(rng)
        count = self.config.sim.count if count is None else count
        items, sim = [self.draw(rng) for _ in range(count)], self.config.sim
        if tall := bool(count and sim.tall_share and rng.random() < sim.tall_share):
            items[-1] = tall_item(rng)
        for index in rng.permutation(count)[: sim.hard_to_see] if sim.hard_to_see else ():
            items[index] = replace(items[index], finish=HARD_TO_SEE[rng.integers(len(HARD_TO_SEE))])
        self.world.drop(items[: count - tall], rng, items[-1] if tall else None)
        self._frames = 0
        self.arm.install(tool or self._tool)

    def surfaces(self) -> list[tuple[Surface, Pose]]:
        return self.world.surfaces() + (self.arm.tool.surfaces() if self.arm.tool else [])

    def finishes(self) -> list[tuple[Finish, int]]:
        """Of the first of `surfaces`, each with a seed of its own."""
        return [(self.world.items[index].finish, self._seed + index) for index in self.world.bodies]

    def capture(self) -> Frame:
        self._frames += 1
        rng = np.random.default_rng([self._seed, self._frames])
        return self.camera.render(self.surfaces(), rng, self.finishes())

    def work_bin(self, agent: Agent, observers: Sequence[Observer], budget: int) -> None:
        """A fault, such as a crash, ends only this bin, unless bin after bin cannot be begun."""
        started, not_begun, self._not_begun = self.world.steps, self._not_begun, 0
        try:
            run_episode(self.cell(), agent, observers, budget)
        except DeviceFault as fault:
            self._not_begun = (not_begun + 1) * (self.world.steps == started)
            if self._not_begun >= MAX_NOT_BEGUN:
                raise
            log.warning("%s; on to the next bin", fault)

    def cell(self) -> Cell:
        """The cell, with its devices called directly."""
        tool = MountedTool(self.config, initial=self.arm.tool.name if self.arm.tool else "none")
        motions = Manipulator(self.config, self.arm, self.arm, self.arm, tool)
        return Cell(self.config, motions, self.arm, self.arm, self, source=SOURCE)
