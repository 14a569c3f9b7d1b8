"""The Python interface: load a model, give it a frame, get an action.

picker = Picker(load_config(Path("cell.yaml")))
action = picker.pick(Frame(color, depth, Intrinsics(fx, fy, cx, cy), T_base_camera))
"""

from dataclasses import replace
from pathlib import Path

from grasp_suck.actions import Action, Outcome, Primitive, Situation
from grasp_suck.arrays import Array
from grasp_suck.config import Config
from grasp_suck.config_files import load_config
from grasp_suck.errors import InputError
from grasp_suck.learning.models import load_model
from grasp_suck.learning.policy import Policy
from grasp_suck.perception.frame import Capture, Cloud, Frame, Intrinsics
from grasp_suck.perception.loading import load_frame
from grasp_suck.perception.perceiver import Perceiver
from grasp_suck.pictures import decision_picture

__all__ = [
    "Action", "Cloud", "Config", "Frame", "InputError", "Intrinsics", "Outcome", "Picker",
    "Primitive", "load_config", "load_frame",
]  # fmt: skip


class Picker:
    """Greedy, with frozen weights. `model` is a file or a run; by default the shipped one."""

    def __init__(self, config: Config | None = None, model: str | Path | None = None) -> None:
        self.config = config or Config()
        self._policy = Policy(load_model(model, self.config), self.config)
        self.reset()

    def reset(self) -> None:
        """Forgets the misses, and where the bin was."""
        self._perceiver = Perceiver(self.config)
        self._action: Action | None = None
        self._outcome: Outcome | None = None
        self.situation: Situation | None = None  # Behind the latest action.

    def pick(self, capture: Capture, mounted: str | None = None) -> Action | None:
        """The best action, or None if the bin is empty or nothing is worth trying.

        Give the `mounted` tool to have the cost of changing it counted.
        """
        if mounted is not None:
            self.config.require_tool(mounted)
        heightmap = self._perceiver.look(capture)
        situation = Situation(heightmap, mounted)
        if self.situation and self._action and self._outcome:
            situation = self.situation.after(self._action, self._outcome, heightmap)
            situation = replace(situation, mounted=mounted or situation.mounted)
        self.situation, self._outcome = situation, None
        self._action = self._policy.act(situation)
        return self._action

    def report(self, outcome: Outcome) -> None:
        """Says how the latest action went, so that the next one does not repeat a miss."""
        self._outcome = Outcome(outcome)

    def picture(self) -> Array:
        """The latest action over its Q maps, in RGB."""
        if self.situation is None:
            raise InputError("there is no picture before the first pick")
        return decision_picture(self.situation, self._action, self._policy.values, self.config)
