"""What really happened in a bin, by the simulator's truth."""

from dataclasses import dataclass, field

from grasp_suck.actions import Attempt, Outcome
from grasp_suck.loop import Ending, Observer
from grasp_suck_sim.simulation import Simulation


@dataclass(frozen=True)
class Score:
    """One attempt, against the truth."""

    head: str
    probability: float
    placed: int
    sensed_success: bool
    changed_tool: bool
    decision_seconds: float
    refused: bool = False


@dataclass
class BinResult:
    objects: int
    scores: list[Score] = field(default_factory=list)
    ending: Ending = Ending.STOPPED
    left: list[str] = field(default_factory=list)  # The families that were not cleared.
    crash: str = ""  # Its cause.
    false_empty: bool = False

    @property
    def called_operator(self) -> bool:
        """For want of an action, or for a fault. A crash is counted apart."""
        return self.ending in (Ending.STUCK, Ending.STOPPED) and not self.crash


class Referee(Observer):
    def __init__(self, simulation: Simulation) -> None:
        self._world = simulation.world
        self._placed = 0
        self.result = BinResult(len(self._world.items))

    def on_attempt(self, attempt: Attempt) -> None:
        placed, self._placed = len(self._world.placed) - self._placed, len(self._world.placed)
        score = Score(
            attempt.action.head,
            attempt.action.probability,
            0 if self._world.crashes else placed,
            attempt.outcome is Outcome.SUCCESS,
            attempt.changed_tool,
            attempt.seconds["decide"],
            attempt.outcome is Outcome.INVALID,
        )
        self.result.scores.append(score)

    def on_end(self, ending: Ending) -> None:
        world, result = self._world, self.result
        result.ending, result.crash = ending, next(iter(world.crashes), "")
        result.false_empty = ending is Ending.EMPTY and bool(world.bodies)
        result.left = [item.family for i, item in enumerate(world.items) if i not in world.placed]
