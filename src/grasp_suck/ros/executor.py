"""The executor: runs the pick loop through services, and waits for the operator when it must."""

import math
import shutil
from dataclasses import replace
from typing import Any

import rospy

from grasp_suck import msg, srv
from grasp_suck.actions import Action, Attempt, Outcome, Situation
from grasp_suck.errors import DeviceFault, InputError, Refused
from grasp_suck.loop import Ending, Observer, run_episode
from grasp_suck.msg import Status
from grasp_suck.robot.cell import Cell
from grasp_suck.ros import messages
from grasp_suck.ros.agent_server import RosMotions
from grasp_suck.ros.camera import RosCamera
from grasp_suck.ros.control import Control
from grasp_suck.ros.devices import RosArm, RosValve
from grasp_suck.ros.node import repeat, stopping
from grasp_suck.ros.recording import ATTEMPTS, Recorder, repair_bags
from grasp_suck.ros.remote_agent import RemoteAgent, StaleFrame
from grasp_suck.ros.services import serve
from grasp_suck.ros.settings import node_config, picking_config, restore_settings, run_path, setting
from grasp_suck.runs.trials import Trial, load_trials, parse_adaptation, save_trial

START_TIMEOUT = 90.0
DEMONSTRATION_TIMEOUT = 600.0
ENDINGS = {
    Ending.EMPTY: (Status.REFILL, "the bin is empty; refill it, then call executor/resume"),
    Ending.STUCK: (Status.STUCK, "{why}; clear or stir the bin, then call executor/resume"),
    Ending.BUDGET: (
        Status.STUCK,
        "this bin's attempts are used up; look at it, then call executor/resume",
    ),
}


def main() -> None:
    Executor().work()


class Executor(Observer):
    def __init__(self) -> None:
        self._config = config = node_config()
        repeat(0.5, restore_settings)
        self._path, self._limit = run_path(), setting("attempts", 0) or math.inf
        self._trials = setting("trials", 0)
        self._trial = Trial(
            setting("label"), setting("model") or "shipped", " ".join(picking_config().tools),
            parse_adaptation(setting("adapt", "never")), config.sim.count, config.learning.discount,
        )  # fmt: skip
        camera = RosCamera(config.camera)
        self._agent = RemoteAgent(setting("predictor") or "predictor", lambda: camera.arrival)
        motions, valve = RosMotions(config), RosValve()
        self._cell = Cell(
            config, motions, valve, valve, camera, setting("dry_run", False), setting("source")
        )
        self._attempts = rospy.Publisher(ATTEMPTS, msg.Attempt, queue_size=20)
        self._actions = rospy.Publisher("~action", msg.Action, queue_size=1, latch=True)
        self._observers = [self, Recorder(self._path / "bags", self._cell)]
        self._misses = 0
        self._worked, self._trouble = setting("dry_run", False), ""

        self._agent.run_state()  # It raises if the run cannot be used, before we touch its bags.
        repair_bags(self._path / "bags")
        for client in (motions.get_tool, valve.sensor, RosArm(config).get_state):
            client.wait(START_TIMEOUT)
        self._control = Control(lambda: self._agent.attempts)
        serve("~demonstrate", srv.Demonstrate, self._demonstrate)

    def work(self) -> None:
        control = self._control
        if not self._finished():
            control.announce(Status.NOT_STARTED, "ready; call executor/start to begin")
        while not self._finished() and control.wait_for_go():
            try:
                ending = self._episode()
            except StaleFrame:
                continue
            except (DeviceFault, InputError, OSError) as fault:
                self._report(fault)
                continue
            if ending in ENDINGS and not self._finished():
                state, advice = ENDINGS[ending]
                assert self._cell.heightmap is not None
                control.hold(state, advice.format(why=self._cell.heightmap.why_no_action))
        if self._trouble and not self._worked:
            raise DeviceFault(f"every attempt faulted or was refused; the last: {self._trouble}")
        control.announce(
            Status.FINISHED, f"finished with {self._agent.attempts} attempts in {self._path}"
        )

    def may_continue(self) -> bool:
        limits, control = self._config.limits, self._control
        free = min(self._agent.run_state().free_megabytes, shutil.disk_usage(self._path).free / 1e6)
        if free < limits.min_free_disk_mb:
            control.hold(
                Status.LOW_DISK,
                f"disk: only {free:.0f} MB is free; make room, then call executor/resume",
            )
        elif self._misses >= limits.failure_streak:
            message = (
                f"{self._misses} picks failed in a row; check the tools and the vacuum, then call "
                "executor/resume"
            )
            control.hold(Status.FAILURE_STREAK, message)
            self._misses = 0
        return control.may_go and self._agent.attempts < self._limit

    def on_start(self, episode: str) -> None:
        self._trial = replace(self._trial, episode=episode)

    def on_action(self, situation: Situation, action: Action) -> None:
        self._actions.publish(messages.from_action(action))

    def on_attempt(self, attempt: Attempt) -> None:
        action, outcome = attempt.action, attempt.outcome
        missed = outcome in (Outcome.FAILURE, Outcome.INVALID)
        self._misses = 0 if outcome is Outcome.SUCCESS else self._misses + missed
        why = f" ({attempt.detail})" if outcome in (Outcome.INVALID, Outcome.UNKNOWN) else ""
        self._worked, self._trouble = self._worked or not why, attempt.detail if why else ""
        what = f"{action.tool} {action.primitive} at p={action.probability:.2f}: {outcome}{why}"
        rospy.loginfo("attempt %d [%s]: %s", self._agent.attempts, attempt.id[:8], what)
        self._attempts.publish(messages.from_attempt(attempt))

    def _episode(self) -> Ending:
        if self._agent.unstored:
            self._agent.remember(self._agent.unstored)
        self._path.mkdir(parents=True, exist_ok=True)
        if not self._trials:
            return run_episode(
                self._cell, self._agent, self._observers, self._config.limits.episode_attempts
            )
        self._agent.reset()
        ending, before = Ending.STOPPED, self._agent.attempts
        try:
            ending = run_episode(self._cell, self._agent, self._observers, 2 * self._trial.objects)
            return ending
        finally:
            # A bin that was never filled is no trial.
            if self._agent.attempts > before or ending is Ending.STUCK:
                save_trial(self._path, replace(self._trial, ending=str(ending)))

    def _finished(self) -> bool:
        if self._trials:
            done = sum(
                trial.is_complete and trial.same_series(self._trial)
                for trial in load_trials(self._path)
            )
            return bool(done >= self._trials or self._agent.attempts >= self._limit)
        return bool(self._agent.attempts >= self._limit)

    def _report(self, fault: Exception) -> None:
        if not stopping.is_set():
            cause = f"disk: {fault}" if type(fault) is OSError else fault
            self._control.hold(
                Status.FAULT, f"{cause}. No more motion is sent until executor/resume"
            )

    def _demonstrate(self, request: Any) -> dict[str, Any]:
        from grasp_suck.teaching import Demonstration  # Nothing else here needs its geometry.

        x, y = request.point.x, request.point.y
        teacher = Demonstration(self._agent, picking_config(), x, y, request.tool, request.yaw)

        def work() -> None:
            try:
                run_episode(self._cell, teacher, [_Unpaused(self), *self._observers[1:]], 1)
            except (DeviceFault, OSError) as fault:
                self._report(fault)
                raise

        self._control.run_while_paused(work, DEMONSTRATION_TIMEOUT)
        if teacher.attempt is None:
            assert self._cell.heightmap is not None
            raise Refused(self._cell.heightmap.why_no_action)
        return {"outcome": str(teacher.attempt.outcome)}


class _Unpaused(Observer):
    """Reports a demonstration as the executor would, though the executor is paused."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def on_action(self, situation: Situation, action: Action) -> None:
        self._executor.on_action(situation, action)

    def on_attempt(self, attempt: Attempt) -> None:
        self._executor.on_attempt(attempt)
