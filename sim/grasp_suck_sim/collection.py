"""Labels for the shipped model: widely varied cells, and several actions tried from each state."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_suck.actions import PUSH, Action, Attempt, Outcome, Situation
from grasp_suck.config import Config
from grasp_suck.errors import DeviceFault, InputError
from grasp_suck.learning.choice import best_on_each_body, explore
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.policy import Policy
from grasp_suck.loop import Observer, run_episode
from grasp_suck.runs.writer import RunWriter
from grasp_suck_sim.objects.item import Item, Material, Surface
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed
from grasp_suck_sim.training import MAX_IDLE_BINS, NO_ACTION

RESTYLED_BINS = 0.55
DISGUISED = 0.12
LONGEST = 0.24
FOLLOW_UPS = 2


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
        "depth_noise": 0.001 * (0.6 / distance) ** 2 * np.exp(rng.normal(0.1, 0.45)).clip(0.3, 3),
        "edge_holes": rng.uniform(0.1, 0.9),
        "calibration_error": rng.uniform(0, 0.002),
        "count": int(rng.integers(5, 13)),
    }
    return config.changed({"workspace": workspace, "sim": sim})


def restyled(item: Item, rng: np.random.Generator) -> Item:
    """Stretched, of another density, and now and then of a material that its look belies."""
    scale = rng.uniform(0.6, 1.45) * np.exp(rng.uniform(-0.3, 0.3, 3))
    scale *= min(1, LONGEST / (np.ptp(np.vstack(item.parts), axis=0) * scale).max())
    mass = item.mass * scale.prod() * np.exp(rng.uniform(-0.5, 0.5))
    return replace(
        item,
        material=list(Material)[rng.integers(3)] if rng.random() < DISGUISED else item.material,
        mass=float(np.clip(mass, 0.01, 1.0)),
        parts=[part * scale for part in item.parts],
        surface=Surface.wrapped(item.surface.triangles * scale, item.surface.texture),
    )


class Brancher:
    """An agent that, before each move, tries other actions and puts the objects back after each.

    A surprising miss is followed up on the same body, which teaches what a miss says.
    """

    def __init__(
        self, simulation: Simulation, policy: Policy, run: RunWriter, rng: np.random.Generator
    ) -> None:
        self._world, self._policy, self._run, self._rng = simulation.world, policy, run, rng
        self.cell = simulation.cell()
        self._branches: list[Attempt] = []

    def act(self, situation: Situation) -> Action | None:
        chosen, values = self._policy.decide(situation)
        survey, rng = Survey(situation, self.cell.config), self._rng
        best = max((own.probability.max() for own in values.values()), default=1)
        for head, own in values.items():
            if head == PUSH:
                count = 2 if best < 0.8 else int(rng.random() < 0.1)
                actions = [explore(survey, values, head, rng, 0.5) for _ in range(count)]
            else:
                # One as the policy would place it, on any body that it might choose; one loosely.
                _, indices = best_on_each_body(own, survey.scene.labels)
                index = indices[(own.q[indices] / 2 + rng.gumbel(size=len(indices))).argmax()]
                actions = [own.action(survey, head, index), explore(survey, values, head, rng, 0.6)]
            for action in filter(survey.admits, actions):
                if head == PUSH or rng.random() < min(0.1 + 2 * action.probability, 0.55):
                    self._try(situation, action, FOLLOW_UPS)
        return chosen

    def _try(self, situation: Situation, action: Action, follow_ups: int) -> None:
        snapshot, cell = self._world.snapshot(), self.cell
        looked = cell.seen, cell.view, cell.heightmap
        outcome, detail = self.cell.execute(action)
        surprise = outcome is Outcome.FAILURE and self._rng.random() < action.probability - 0.3
        after = None
        if action.head == PUSH or (surprise and follow_ups):
            after = situation.after(action, outcome, self.cell.observe())
        self._branches.append(Attempt(situation, action, outcome, after, detail=detail))
        if surprise and after and after.setbacks and after.heightmap.objects.any():
            survey = Survey(after, self.cell.config)
            body = survey.scene.labels[after.setbacks[-1].pixel]
            again = [
                own.action(survey, head, index)
                for head, own in self._policy.decide(after)[1].items() if head != PUSH
                for found, index in zip(*best_on_each_body(own, survey.scene.labels), strict=True)
                if found == body
            ]  # fmt: skip
            for each in filter(survey.admits, again):
                if self._rng.random() < each.probability + 0.1:
                    self._try(after, each, follow_ups - 1)
        self._world.restore(snapshot)
        cell.seen, cell.view, cell.heightmap = looked

    def remember(self, attempt: Attempt) -> None:
        for each in (*self._branches, attempt):
            self._run.append(replace(each, episode=attempt.episode, config=attempt.config))
        self._branches.clear()


def collect(
    config: Config,
    policy: Policy,
    run: RunWriter,
    attempts: int,
    seed: int,
    observers: Sequence[Observer] = (),
) -> None:
    stored = idle = 0
    for tries in itertools.count():
        idle = 0 if run.count() > stored else idle + 1
        if (stored := run.count()) >= attempts:
            return
        if idle > MAX_IDLE_BINS:
            raise InputError(NO_ACTION)
        rng = np.random.default_rng(number := bin_seed(Purpose.COLLECTION, seed, stored + tries))
        simulation = Simulation(varied := vary(config, rng))
        if rng.random() < RESTYLED_BINS:
            simulation.draw = lambda rng, draw=simulation.draw: restyled(draw(rng), rng)  # type: ignore[misc]
        # A rare wild bin overflows, or throws an object in front of the camera. It just ends early.
        with contextlib.suppress(DeviceFault, InputError):
            simulation.refill(number, tool=str(rng.choice(list(config.tools))))
            brancher = Brancher(simulation, policy, run, rng)
            run_episode(brancher.cell, brancher, observers, varied.sim.count + 3)
