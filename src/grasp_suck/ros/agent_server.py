"""The motion primitives as services, over any arm that keeps the contract of `devices`."""

import threading
from collections.abc import Callable
from typing import Any

import rospy

from grasp_suck import srv
from grasp_suck.actions import Action
from grasp_suck.arrays import Pose
from grasp_suck.cell.changer import MountedTool
from grasp_suck.cell.motions import Manipulator
from grasp_suck.config import Config
from grasp_suck.errors import DeviceFault
from grasp_suck.ros import messages
from grasp_suck.ros.devices import RosArm, RosValve, move_timeout
from grasp_suck.ros.services import Client, serve
from grasp_suck.ros.settings import node_config, path_setting

NODE = "agent_server_node"


def main() -> None:
    config = node_config()
    tool, valve = MountedTool(config, path_setting("tool_file")), RosValve()
    motions = Manipulator(config, RosArm(config), valve, valve, tool)
    busy = threading.Lock()

    def offer(name: str, kind: Any, handle: Callable[[Any], dict[str, Any] | None]) -> None:
        def alone(request: Any) -> dict[str, Any] | None:
            # A queued motion would start at a moment that nobody expects.
            if not busy.acquire(blocking=False):
                raise DeviceFault("arm: it is still busy with an earlier request")
            try:
                return handle(request)
            finally:
                busy.release()

        serve(f"{NODE}/{name}", kind, alone)

    offer(
        "agent_take_action",
        srv.TakeAction,
        lambda r: {
            "tip": messages.from_pose(motions.take_action(messages.to_action(r.action), r.dry_run))
        },
    )
    offer("check_if_collide", srv.TakeAction, lambda r: motions.check(messages.to_action(r.action)))
    offer("go_inspect", srv.GoTo, lambda r: motions.go_inspect(messages.to_pose(r.tip)))
    offer("go_place", srv.Go, lambda _: motions.go_place())
    offer("go_home", srv.Go, lambda _: motions.go_home())
    offer("go_home_fix_orientation", srv.Go, lambda _: motions.go_home(keep_orientation=True))
    offer("confirm_tool", srv.SetText, lambda r: tool.confirm(r.text))
    offer(
        "get_tool",
        srv.GetTool,
        lambda _: {"mounted": motions.mounted() or "", "at_home": motions.at_home()},
    )
    rospy.spin()


class RosMotions:
    """`Motions`, by calling the node above."""

    def __init__(self, config: Config) -> None:
        timeout = 3 * move_timeout(config, config.motion.speed) + move_timeout(
            config, config.motion.approach_speed
        )

        def client(name: str, kind: Any) -> Client:
            return Client("arm", f"{NODE}/{name}", kind, timeout)

        self.get_tool = client("get_tool", srv.GetTool)
        self._take = client("agent_take_action", srv.TakeAction)
        self._check = client("check_if_collide", srv.TakeAction)
        self._inspect = client("go_inspect", srv.GoTo)
        self._place, self._home = client("go_place", srv.Go), client("go_home", srv.Go)

    def mounted(self) -> str | None:
        return self.get_tool().mounted or None

    def at_home(self) -> bool:
        return bool(self.get_tool().at_home)

    def check(self, action: Action) -> None:
        self._check(messages.from_action(action), False)

    def take_action(self, action: Action, dry_run: bool) -> Pose:
        return messages.to_pose(self._take(messages.from_action(action), dry_run).tip)

    def go_inspect(self, tip: Pose) -> None:
        self._inspect(messages.from_pose(tip))

    def go_place(self) -> None:
        self._place()

    def go_home(self) -> None:
        self._home()
