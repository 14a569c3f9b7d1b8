"""Policies that do not learn."""

import math
import zlib

import numpy as np

from grasp_suck.actions import PUSH, Action, Attempt, Situation
from grasp_suck.config import Config
from grasp_suck.learning.choice import Values, choose, q_value
from grasp_suck.learning.geometry.survey import Survey


class HeuristicAgent:
    """The hand-set geometry scores alone, with the same masks, damping and choice of tool."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def values(self, survey: Survey) -> dict[str, Values]:
        values = {}
        for head, options in survey.options().items():
            nothing = np.zeros_like(options.prior)
            if head == PUSH:
                values[head] = Values(options, nothing, q_value(None, options.prior))
            else:
                probability = 0.5 + 0.5 * np.tanh(options.prior / 2)
                values[head] = Values(options, probability, q_value(probability, nothing))
        return values

    def act(self, situation: Situation) -> Action | None:
        survey = Survey(situation, self._config)
        return choose(survey, self.values(survey), self._config)

    def remember(self, attempt: Attempt) -> None:
        pass


class RandomAgent:
    """A random tool at a random object pixel and angle, with no masks."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def act(self, situation: Situation) -> Action | None:
        survey = Survey(situation, self._config)
        # Seeded by the frame's noise, so that a bin's result does not depend on the bins before it.
        rng = np.random.default_rng(
            zlib.crc32(situation.heightmap.counts.tobytes()) + len(situation.setbacks)
        )
        tool = str(rng.choice(list(self._config.tools)))
        row, column = rng.choice(survey.scene.pixels())
        yaw = rng.uniform(-math.pi / 2, math.pi / 2)
        return survey.action(tool, survey.at(tool, (row, column), yaw, masked=False), 0)

    def remember(self, attempt: Attempt) -> None:
        pass
