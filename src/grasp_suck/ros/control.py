"""The executor's state, and the operator's services that change it."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import rospy
from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import Trigger

from grasp_suck.errors import Refused
from grasp_suck.msg import Status
from grasp_suck.ros.node import publish_health, stopping
from grasp_suck.ros.ownership import Claim, claim
from grasp_suck.ros.services import serve

ALARMS = (Status.FAULT, Status.FAILURE_STREAK, Status.LOW_DISK)
Job = tuple[Callable[[], Any], "Future[Any]"]


class Control:
    """A pause or a stop takes effect when the attempt under way is finished."""

    def __init__(self, attempts: Callable[[], int]) -> None:
        self._attempts = attempts
        self._changed = threading.Condition()
        self._publisher = rospy.Publisher("~status", Status, queue_size=10, latch=True)
        self._status = Status(state=Status.NOT_STARTED)
        self._go = self._stop = False
        self._job: Job | None = None
        serve("~start", Trigger, lambda _: self._request(go=True))
        serve("~resume", Trigger, lambda _: self._request(go=True))
        serve("~pause", Trigger, lambda _: self._request(go=False))
        serve("~stop", Trigger, lambda _: self._request(go=False, stop=True))
        rospy.on_shutdown(lambda: self._request(go=False, stop=True))
        publish_health(self._health)

    @property
    def may_go(self) -> bool:
        return self._go and not self._stop

    @property
    def stopped(self) -> bool:
        return self._stop

    def hold(self, state: str, message: str) -> None:
        """Waits from now on, for the reason given, until the operator resumes."""
        with self._changed:
            self._go = False
            self.announce(state, message)

    def announce(self, state: str, message: str = "") -> None:
        if message:
            (rospy.logerr if state in ALARMS else rospy.loginfo)("%s", message)
        self._status = Status(state, message, self._attempts())
        self._claim()
        if not stopping.is_set():
            self._publisher.publish(self._status)

    def wait_for_go(self) -> bool:
        """Runs the jobs that come meanwhile. False means stop."""
        while True:
            with self._changed:
                if not self._go and self._status.state == Status.RUNNING and not self._stop:
                    self.announce(Status.PAUSED, "paused; call executor/resume to go on")
                self._changed.wait_for(lambda: self._go or self._stop or self._job, timeout=60)
                job = self._job
                if not job and (self._go or self._stop):
                    if self.may_go:
                        self.announce(Status.RUNNING)
                    return self.may_go
            if job:
                self._do(*job)

    def _do(self, work: Callable[[], Any], answer: "Future[Any]") -> None:
        """The job stays in its place until it is done, so that no other can queue behind it."""
        claim(Claim.WORKING)
        try:
            finish = partial(answer.set_result, work())
        except Exception as error:
            finish = partial(answer.set_exception, error)
        with self._changed:
            self._job = None
            self._claim()
        finish()

    def _claim(self) -> None:
        states = {Status.RUNNING: Claim.WORKING, Status.FAULT: Claim.HALTED}
        with contextlib.suppress(OSError):  # The master may be ending.
            claim(states.get(self._status.state, Claim.FREE))

    def run_while_paused(self, work: Callable[[], Any], timeout: float) -> Any:
        """Has the executor's own thread do `work`, so that only one thread ever moves the arm."""
        answer: Future[Any] = Future()
        with self._changed:
            if self._job:
                raise Refused("another demonstration is under way")
            if self._go or self._status.state in (Status.RUNNING, *ALARMS):
                raise Refused(
                    f"the executor must be paused and free of faults; it is '{self._status.state}'"
                )
            self._job = work, answer
            self._changed.notify_all()
        return answer.result(timeout)

    def _request(self, go: bool, stop: bool = False) -> None:
        with self._changed:
            self._go, self._stop = go, self._stop or stop
            self._changed.notify_all()

    def _health(self) -> tuple[int, str, dict[str, Any]]:
        state = self._status.state
        waiting = DiagnosticStatus.OK if state == Status.RUNNING else DiagnosticStatus.WARN
        level = DiagnosticStatus.ERROR if state in ALARMS else waiting
        return level, self._status.message or state, {"state": state, "attempts": self._attempts()}
