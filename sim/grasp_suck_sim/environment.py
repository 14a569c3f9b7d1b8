"""The simulated cell as a Gymnasium environment. Importing this registers GraspSuck-v0."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from grasp_suck.actions import PUSH, REWARDS, Action, Attempt, Outcome, Situation
from grasp_suck.arrays import Array
from grasp_suck.config import Config, simulation_defaults
from grasp_suck.errors import DeviceFault
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.loop import episode_steps
from grasp_suck.perception.projection import ABOVE_TOP, BELOW_FLOOR
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed

Observation = dict[str, Any]


class PickingEnv(gymnasium.Env[Observation, Array]):
    """An action is [head, row, column, angle]. `heads` lists the tools and then the push."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}

    def __init__(self, config: Config | None = None, render_mode: str | None = None) -> None:
        self.config = config = config or simulation_defaults()
        self.render_mode = render_mode
        self.heads = [*config.tools, PUSH]
        self._simulation = Simulation(config)
        shape, (floor, top) = config.workspace.shape, config.workspace.z
        self.action_space = spaces.MultiDiscrete([len(self.heads), *shape, config.policy.angles])
        self.observation_space = spaces.Dict(
            color=spaces.Box(0, 255, (*shape, 3), np.uint8),
            height=spaces.Box(
                -BELOW_FLOOR - 0.001, top - floor + ABOVE_TOP + 0.001, shape, np.float32
            ),
            known=spaces.MultiBinary(shape),
            objects=spaces.MultiBinary(shape),
            mounted=spaces.Discrete(len(config.tools)),
        )
        self._next = _Given()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._simulation.refill(
            bin_seed(Purpose.TRAINING, int(self.np_random.integers(2**63)), 0), tool=self.heads[0]
        )
        cell, self._left = self._simulation.cell(), 2 * self.config.sim.count
        self._situation = Situation(cell.observe(), self.heads[0])
        self._steps = episode_steps(cell, self._next, [], self._left)
        return self._observation(), {}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._next.action, outcome = self._decode(action), Outcome.INVALID
        self._left -= 1
        try:
            if self._next.action and (attempt := next(self._steps, None)) and attempt.after:
                self._situation, outcome = attempt.after, attempt.outcome
        except DeviceFault:  # Such as a crash, which ends the bin.
            outcome, self._left = Outcome.FAILURE, 0
        emptied = self._situation.heightmap.is_empty
        return (
            self._observation(),
            REWARDS.get(outcome, 0.0),
            emptied,
            self._left <= 0 and not emptied,
            {"outcome": str(outcome)},
        )

    def render(self) -> Any:
        return self._simulation.capture().color if self.render_mode else None

    def _decode(self, action: Array) -> Action | None:
        """None for a pixel with no object on it, or a push with no room."""
        index, row, column, angle = map(int, action)
        if not self._situation.heightmap.objects[row, column]:
            return None
        survey, head = Survey(self._situation, self.config), self.heads[index]
        headings = survey.headings(head)
        heading = headings[angle * len(headings) // self.config.policy.angles]
        options = survey.at(head, (row, column), heading, masked=head == PUSH)
        return survey.action(head, options, 0) if len(options) else None

    def _observation(self) -> Observation:
        heightmap = self._situation.heightmap
        return {
            "color": heightmap.color.copy(),
            "height": np.nan_to_num(heightmap.height),
            "known": (~np.isnan(heightmap.height)).astype(np.int8),
            "objects": heightmap.objects.astype(np.int8),
            "mounted": np.int64(self.heads.index(self._situation.mounted or self.heads[0])),
        }


class _Given:
    """The agent that does as `step` was told."""

    action: Action | None = None

    def act(self, situation: Situation) -> Action | None:
        return self.action

    def remember(self, attempt: Attempt) -> None:
        pass


gymnasium.register("GraspSuck-v0", f"{__name__}:PickingEnv")
