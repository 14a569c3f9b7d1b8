"""Stored attempts as pictures over their Q maps."""

from grasp_suck.actions import Outcome
from grasp_suck.arrays import Array
from grasp_suck.learning.geometry.survey import head_kinds
from grasp_suck.learning.models import load_model
from grasp_suck.learning.policy import Policy
from grasp_suck.pictures import decision_picture
from grasp_suck.runs.folder import Row, Run
from grasp_suck.runs.settings import run_settings

EACH = 12
MISSES = (Outcome.FAILURE, Outcome.INVALID)


class Gallery:
    """Q maps are not stored, so they are those of the latest weights, in the attempt's cell."""

    def __init__(self, run: Run) -> None:
        self._run, self._config = run, run_settings(run).picking.on_cpu()
        self._network = load_model(run.path, self._config) if run.checkpoints() else None

    def picture(self, number: int, size: int = 300) -> Array:
        attempt, values = self._run.attempt(number), None
        config = attempt.config or self._config
        if self._network and head_kinds(config).items() <= self._network.kinds.items():
            values = Policy(self._network, config).decide(attempt.before)[1]
        return decision_picture(attempt.before, attempt.action, values, config, size)


def selection(rows: list[Row]) -> list[Row]:
    """The latest misses and the latest others, newest first."""
    misses = [row for row in rows if row.outcome in MISSES][-EACH:]
    others = [row for row in rows if row.outcome not in MISSES][-EACH:]
    return sorted(misses + others, reverse=True)


def showpiece(rows: list[Row]) -> Row:
    """The first pick that worked in the last bin that had one, when the bin was at its fullest."""
    successes = [row for row in rows if row.outcome is Outcome.SUCCESS] or rows
    return next(row for row in successes if row.episode == successes[-1].episode)
