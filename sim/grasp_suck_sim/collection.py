"""Labels for the shipped model: widely varied cells, and several actions tried from each state."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_suck.actions import PUSH, Action, Attempt, Situation
from grasp_suck.config import Config
from grasp_suck.errors import DeviceFault
from grasp_suck.learning.choice import explore
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.policy import Policy
from grasp_suck.loop import Observer, run_episode
from grasp_suck.runs.folder import RunWriter
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed


def vary(config: Config, rng: np.random.Generator) -> Config:
    """Another bin, camera and heap. Light and textures change with every bin anyway."""
    space = config.workspace
    (x, y), (half_x, half_y) = space.centre, rng.uniform(0.15, 0.22, 2)
    distance = rng.uniform(0.58, 0.72) * max(half_x, half_y, 0.19) / 0.19
    workspace = {
        "x": (x - half_x, x + half_x),
        "y": (y - half_y, y + half_y),
        "wall_height": rng.uniform(0.06, 0.16),
    }
    sim = {
        "camera_height": distance,
        "camera_tilt": (2, 30),
        "depth_noise": 0.001 * (0.6 / distance) ** 2 * np.exp(rng.normal(0.1, 0.4)).clip(0.3, 3),
        "edge_holes": rng.uniform(0.1, 0.9),
        "calibration_error": rng.uniform(0, 0.002),
        "count": int(rng.integers(5, 13)),
    }
    return config.changed({"workspace": workspace, "sim": sim})


class Brancher:
    """An agent that, before each move, tries other actions and puts the objects back after each."""

    def __init__(
        self, simulation: Simulation, policy: Policy, run: RunWriter, rng: np.random.Generator
    ) -> None:
        self._world, self._policy, self._run, self._rng = simulation.world, policy, run, rng
        self.cell = simulation.cell()
        self._branches: list[Attempt] = []

    def act(self, situation: Situation) -> Action | None:
        chosen, values = self._policy.decide(situation)
        survey, snapshot = Survey(situation, self.cell.config), self._world.snapshot()
        best = max((own.probability.max() for own in values.values()), default=1)
        pushes = 2 if best < 0.8 else self._rng.random() < 0.1
        for head in values:
            for softness in (0.3, 1.0)[: int(pushes) if head == PUSH else 2]:
                action = explore(survey, values, head, self._rng, softness)
                outcome, detail = self.cell.execute(action)
                after = (
                    situation.after(action, outcome, self.cell.observe()) if head == PUSH else None
                )
                self._branches.append(Attempt(situation, action, outcome, after, detail=detail))
                self._world.restore(snapshot)
        return chosen

    def remember(self, attempt: Attempt) -> None:
        for each in (*self._branches, attempt):
            self._run.append(replace(each, episode=attempt.episode))
        self._branches.clear()


def collect(
    config: Config,
    policy: Policy,
    run: RunWriter,
    attempts: int,
    seed: int,
    observers: Sequence[Observer] = (),
) -> None:
    for tries in itertools.count():
        if (stored := run.count()) >= attempts:
            return
        rng = np.random.default_rng(number := bin_seed(Purpose.COLLECTION, seed, stored + tries))
        simulation = Simulation(varied := vary(config, rng))
        # In a rare wild bin an object flies in front of the camera. That bin just ends early.
        with contextlib.suppress(DeviceFault):
            simulation.refill(number, tool=str(rng.choice(list(config.tools))))
            brancher = Brancher(simulation, policy, run, rng)
            run_episode(brancher.cell, brancher, observers, varied.sim.count + 3)
