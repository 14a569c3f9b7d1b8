"""Tells a cell that cannot work from one that has a fault now and then."""

from grasp_suck.actions import Attempt, Outcome
from grasp_suck.errors import DeviceFault
from grasp_suck.loop import Observer

MAX_IN_A_ROW = 10
MAX_REFUSALS = 50


class Faults(Observer):
    """Counts unknown outcomes, which a fault or sensors that disagree give.

    A push breaks no row of them, and refusals count until a pick has been sensed.
    """

    def __init__(self) -> None:
        self.count = 0
        self._in_a_row = self._refusals = 0
        self._cause = ""
        self._sensed_a_pick = False

    def on_attempt(self, attempt: Attempt) -> None:
        if attempt.outcome is Outcome.UNKNOWN:
            self.count, self._in_a_row = self.count + 1, self._in_a_row + 1
            self._cause = attempt.detail
        elif attempt.outcome is Outcome.INVALID and not self._sensed_a_pick:
            self._refusals, self._cause = self._refusals + 1, f"arm: {attempt.detail}"
        elif attempt.outcome in (Outcome.SUCCESS, Outcome.FAILURE):
            self._in_a_row, self._sensed_a_pick = 0, True

    def excuse_latest(self) -> None:
        """For a crash that is scored as one: the figures then tell the truth about it."""
        if self._in_a_row:
            self.count, self._in_a_row = self.count - 1, self._in_a_row - 1

    def check(self) -> None:
        """Between bins, where a fault that is raised ends the work and not just the bin."""
        if self._in_a_row >= MAX_IN_A_ROW:
            raise DeviceFault(f"{self._in_a_row} picks in a row faulted; the last: {self._cause}")
        if self._refusals >= MAX_REFUSALS:
            self.conclude()

    def conclude(self) -> None:
        """At the end of work that may have been too short for `check`."""
        if (self.count or self._refusals) and not self._sensed_a_pick:
            raise DeviceFault(f"every pick faulted or was refused; the last: {self._cause}")
