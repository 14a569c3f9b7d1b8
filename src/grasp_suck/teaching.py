"""Demonstrations: a person chooses the point, the tool and the angle."""

import math
from dataclasses import replace

import numpy as np

from grasp_suck.actions import Action, Attempt, Situation
from grasp_suck.config import Config
from grasp_suck.errors import InputError, Refused
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.loop import Agent

SNAP = 0.009  # A click may be moved this far, to where the tool fits.


class Demonstration:
    """An agent for one attempt. The depth, the lean and the masks are the policy's own."""

    def __init__(
        self, store: Agent, config: Config, x: float, y: float, tool: str, yaw: float
    ) -> None:
        config.require_tool(tool)
        space = config.workspace
        if not (space.x[0] <= x <= space.x[1] and space.y[0] <= y <= space.y[1]):
            raise InputError(f"the point ({x:.3f}, {y:.3f}) is outside the workspace")
        if not math.isfinite(yaw):
            raise InputError("the yaw is not a finite number")
        self._store, self._config, self._point, self._tool = store, config, (x, y), tool
        self._yaw = (yaw + math.pi / 2) % math.pi - math.pi / 2
        self.attempt: Attempt | None = None

    def act(self, situation: Situation) -> Action:
        survey = Survey(situation, self._config)
        pixels = survey.scene.pixels()
        distances = np.hypot(*(pixels - situation.heightmap.pixel(*self._point)).T)
        order = np.argsort(distances)
        near = order[distances[order] * self._config.workspace.resolution <= SNAP]
        if not len(near):
            raise Refused("the camera sees no object at that point")
        for row, column in pixels[near]:
            if len(options := survey.at(self._tool, (row, column), self._yaw, masked=True)):
                action = survey.action(self._tool, options, 0)
                if survey.admits(action):
                    return replace(action, demonstrated=True)
        raise Refused(f"the {self._tool} would collide there, or has nothing to hold on to")

    def remember(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self._store.remember(attempt)
