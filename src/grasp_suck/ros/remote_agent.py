"""The `Agent` that the executor uses: the predictor, which may die and come back."""

import time
from collections.abc import Callable
from typing import Any

import rospy

from grasp_suck import srv
from grasp_suck.actions import Action, Attempt, Situation
from grasp_suck.errors import InputError
from grasp_suck.ros import messages
from grasp_suck.ros.node import stopping
from grasp_suck.ros.services import Client, Unreachable
from grasp_suck.ros.settings import setting

CALL_TIMEOUT = 60.0  # The first decision may have to compile its kernels.
RESPAWN_TIMEOUT = 180.0
FRESH_SECONDS = 10.0


class StaleFrame(Exception):
    """The predictor took so long that the bin may have changed. Look again."""


class RemoteAgent:
    def __init__(self, node: str, frame_arrival: Callable[[], float]) -> None:
        def client(name: str, kind: Any) -> Client:
            return Client("predictor", f"{node}/{name}", kind, CALL_TIMEOUT)

        self._predict = client("predict", srv.Predict)
        self._push = client("push_transition", srv.PushTransition)
        self._get_run, self._reset = client("get_run", srv.GetRun), client("reset", srv.Go)
        self._frame_arrival = frame_arrival
        self.attempts = 0
        self.unstored: Attempt | None = None

    def run_state(self) -> Any:
        state = self._patiently(self._get_run)
        if state.source != setting("source"):
            raise InputError(
                f"the predictor takes {state.source} attempts, not {setting('source')} ones; "
                "give this cell a predictor and a run of its own"
            )
        self.attempts = state.attempts
        return state

    def reset(self) -> None:
        self._patiently(self._reset)

    def act(self, situation: Situation) -> Action | None:
        message = messages.from_situation(situation)
        found = self._patiently(lambda: self._predict(message)).action
        if time.time() - self._frame_arrival() > FRESH_SECONDS:
            raise StaleFrame
        return messages.to_action(found[0]) if found else None

    def remember(self, attempt: Attempt) -> None:
        """If it cannot be stored, it is kept in `unstored` to be sent again."""
        self.unstored, message = attempt, messages.from_attempt(attempt)
        self.attempts = self._patiently(lambda: self._push(message)).attempts
        self.unstored = None

    def _patiently(self, call: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + RESPAWN_TIMEOUT
        while True:
            try:
                return call()
            except Unreachable:
                if time.monotonic() > deadline or stopping.wait(0.2):
                    raise
                rospy.loginfo_throttle(10, "waiting for the predictor")
