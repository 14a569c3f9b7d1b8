"""The predictor: the Q network, the memory, the online learner and the run folder's one writer."""

import gc
import os
import sys
import threading
from typing import Any

import rospy
from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from grasp_suck import srv
from grasp_suck.actions import Action, Situation
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.learning.adaptation import TrialAgent
from grasp_suck.learning.choice import Values
from grasp_suck.learning.models import SCRATCH, load_model
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.pictures import decision_picture
from grasp_suck.ros import images, messages
from grasp_suck.ros.node import publish_health, stopping
from grasp_suck.ros.services import serve
from grasp_suck.ros.settings import (
    as_path,
    node_config,
    picking_config,
    picking_tools,
    run_path,
    setting,
)
from grasp_suck.runs.trials import parse_adaptation
from grasp_suck.runs.writer import RunWriter

HEAD_START = 0.04  # For the arm to get its command before the learner takes a core.


def main() -> None:
    import torch  # After grasp_suck.learning, which sets the size of its caches.

    # The learner and the decisions each get half of the cores.
    torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // 2))
    try:
        config, name, seed = picking_config(), setting("model"), setting("seed", 0)
        model = as_path(name) if name and name != SCRATCH else name or None
        run = RunWriter(run_path(), node_config(), picking_tools(), setting("source"))
        agent: OnlineAgent | TrialAgent
        if setting("trials", 0):
            adaptation = parse_adaptation(setting("adapt"))
            agent = TrialAgent(run, config, load_model(model, config, seed), adaptation, seed)
        else:
            agent = OnlineAgent(run, config, model, seed)
    except (InputError, OSError) as error:
        _refuse_service(str(error))
        return
    gc.freeze()  # A full collection over PyTorch's objects would take as long as a decision.
    sys.setswitchinterval(0.0005)  # A decision lets go of Python's lock hundreds of times.
    with run:
        Predictor(agent, config).work()


def _refuse_service(reason: str) -> None:
    """Exiting would only get us respawned. The executor asks, says why and ends the launch."""

    def refuse(_: Any) -> None:
        raise InputError(reason)

    serve("~get_run", srv.GetRun, refuse)
    rospy.spin()


class Predictor:
    def __init__(self, agent: OnlineAgent | TrialAgent, config: Config) -> None:
        self._agent, self._config = agent, config
        self._due = threading.Event()
        self._trouble = ""
        self._pictures = rospy.Publisher("~q_maps", Image, queue_size=1, latch=True)
        self._shown: tuple[Situation, Action | None, dict[str, Values]] | None = None
        serve("~predict", srv.Predict, self._predict)
        serve("~push_transition", srv.PushTransition, self._push)
        serve("~correct_outcome", srv.CorrectOutcome, self._correct)
        if isinstance(agent, TrialAgent):
            serve("~reset", srv.Go, lambda _: agent.reset())
        serve("~get_run", srv.GetRun, lambda _: self._figures() | {"source": agent.run.source})
        publish_health(self._health)
        rospy.on_shutdown(self._due.set)

    def work(self) -> None:
        """Learns on this thread, while the services answer on theirs."""
        agent = self._agent
        while not stopping.is_set():
            self._due.clear()
            self._draw()
            try:
                if isinstance(agent, OnlineAgent) and agent.learn() is not None:
                    self._trouble = ""
                    continue
            except (OSError, InputError) as error:
                self._trouble = f"learning is held up: {error}"
                rospy.logerr_throttle(60, self._trouble)
            self._due.wait(5)
        if isinstance(agent, OnlineAgent):
            agent.finish()

    def _predict(self, request: Any) -> dict[str, Any]:
        situation = messages.to_situation(request.situation)
        action, values = self._agent.decide(situation)
        self._shown = situation, action, values
        threading.Timer(HEAD_START, self._due.set).start()
        return {"action": [messages.from_action(action)] if action else []}

    def _push(self, request: Any) -> dict[str, Any]:
        attempt = messages.to_attempt(request.attempt)
        if attempt.action.tool not in self._config.tools:
            raise InputError(f"the predictor has no tool '{attempt.action.tool}'")
        if attempt.source not in ("", source := self._agent.run.source):
            raise InputError(f"the predictor takes {source} attempts, not {attempt.source} ones")
        self._agent.store(attempt)
        # The learner is woken by the decision that follows, so that it does not compete with it.
        return {"attempts": self._agent.attempts}

    def _correct(self, request: Any) -> None:
        self._agent.correct(request.attempt or self._agent.attempts, request.outcome)
        self._due.set()

    def _draw(self) -> None:
        shown, self._shown = self._shown, None
        if shown and self._pictures.get_num_connections():
            picture = decision_picture(*shown, self._config, size=170, columns=2)
            self._pictures.publish(images.from_image(picture, Header(stamp=rospy.Time.now())))

    def _figures(self) -> dict[str, Any]:
        agent = self._agent
        return {
            "attempts": agent.attempts,
            "updates": agent.learner.updates,
            "free_megabytes": agent.run.free_megabytes,
        }

    def _health(self) -> tuple[int, str, dict[str, Any]]:
        learner = self._agent.learner
        values = self._figures() | {
            "memory": len(learner.memory),
            "rejected_updates": learner.rejected,
        }
        return (
            DiagnosticStatus.ERROR if self._trouble else DiagnosticStatus.OK,
            self._trouble or "ready",
            values,
        )
