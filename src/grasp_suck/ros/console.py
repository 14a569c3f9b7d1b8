"""The operator's keyboard: start and pause, correct an outcome, and teach a clicked point."""

import math
import sys
import threading
from typing import Any

import rospy
from geometry_msgs.msg import PointStamped
from std_srvs.srv import Trigger

from grasp_suck import msg, srv
from grasp_suck.errors import DeviceFault, InputError, Refused
from grasp_suck.ros.node import stopping
from grasp_suck.ros.services import Client
from grasp_suck.ros.settings import node_config, setting

HELP = """\
Enter           start, or go on after a refill or a fault
p               pause after this attempt
s               stop the cell
t TOOL [DEG]    teach: pick at the point last clicked in RViz, with the gripper turned by DEG
c OUTCOME [N]   correct the latest attempt, or attempt N: success, failure or unknown
m TOOL          confirm the mounted tool, or none"""


def main() -> None:
    console = Console()
    print(HELP, flush=True)
    threading.Thread(target=console.read_keys, daemon=True).start()
    stopping.wait()


class Console:
    def __init__(self) -> None:
        self._clicked: Any = None
        self._base = node_config().camera.base_frame
        rospy.Subscriber("clicked_point", PointStamped, self._on_click, queue_size=1)
        rospy.Subscriber(
            "executor/status", msg.Status, lambda s: print(f"[{s.state}] {s.message}", flush=True)
        )

    def read_keys(self) -> None:
        for line in sys.stdin:
            try:
                print(self._obey(line.split()), flush=True)
            except (DeviceFault, Refused, InputError, ValueError) as error:
                print(f"not done: {error}", flush=True)
        rospy.signal_shutdown("end of input")

    def _obey(self, words: list[str]) -> str:
        match words:
            case [] | ["p"] | ["s"]:
                name = {"": "resume", "p": "pause", "s": "stop"}["".join(words)]
                Client("executor", f"executor/{name}", Trigger, 10)()
            case ["m", tool]:
                Client("arm", "agent_server_node/confirm_tool", srv.SetText, 10)(tool)
            case ["c", outcome, *number] if len(number) <= 1:
                name = f"{setting('predictor') or 'predictor'}/correct_outcome"
                attempt = int(number[0]) if number else 0
                Client("predictor", name, srv.CorrectOutcome, 30)(attempt, outcome)
            case ["t", tool, *degrees] if len(degrees) <= 1:
                if self._clicked is None:
                    raise InputError("first click a point with RViz's Publish Point")
                yaw = math.radians(float(degrees[0])) if degrees else 0.0
                point, self._clicked = self._clicked, None
                teach = Client("executor", "executor/demonstrate", srv.Demonstrate, 600)
                return str(teach(point, tool, yaw).outcome)
            case _:
                return HELP
        return "done"

    def _on_click(self, message: Any) -> None:
        if message.header.frame_id.lstrip("/") != self._base:
            print(f"set RViz's fixed frame to {self._base}, then click again", flush=True)
            return
        self._clicked = point = message.point
        print(
            f"clicked ({point.x:.3f}, {point.y:.3f}); type t TOOL [DEG] to pick there", flush=True
        )
