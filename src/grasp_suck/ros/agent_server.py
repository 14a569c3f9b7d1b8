"""The motion primitives as services, over any arm that keeps the contract of `devices`."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rospy

from grasp_suck import srv
from grasp_suck.actions import Action, Situation
from grasp_suck.arrays import Pose
from grasp_suck.config import Config
from grasp_suck.errors import Refused
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.robot.changer import MountedTool
from grasp_suck.robot.motions import Manipulator
from grasp_suck.ros import messages
from grasp_suck.ros.devices import RosArm, RosValve, move_timeout
from grasp_suck.ros.ownership import EXECUTOR, MOTIONS, Claim, is_from, require_access
from grasp_suck.ros.services import Client, serve
from grasp_suck.ros.settings import node_config, path_setting

NODE = MOTIONS
ANY_CLAIM = (Claim.WORKING, Claim.HALTED)


def main() -> None:
    config, path = node_config(), path_setting("tool_file")
    if path:
        path = Path(str(path).replace("{namespace}", rospy.get_namespace().strip("/")))
    tool, valve = MountedTool(config, path), RosValve()
    tool.lock()
    motions = Manipulator(config, RosArm(config), valve, valve, tool)
    busy = threading.Lock()

    def offer(
        name: str,
        kind: Any,
        handle: Callable[[Any], dict[str, Any] | None],
        barred: tuple[Claim, ...] = ANY_CLAIM,
    ) -> None:
        def alone(request: Any) -> dict[str, Any] | None:
            # Only the executor waits its turn: a queued motion would start when nobody expects it.
            if not busy.acquire(blocking=is_from(request, EXECUTOR)):
                raise Refused("the arm is busy with an earlier request")
            try:
                require_access(request, barred, EXECUTOR)
                return handle(request)
            finally:
                busy.release()

        serve(f"{NODE}/{name}", kind, alone)

    def take_action(request: Any) -> dict[str, Any]:
        tip = motions.take_action(messages.to_action(request.action), request.dry_run)
        return {"tip": messages.from_pose(tip)}

    def get_tool(request: Any) -> dict[str, Any]:
        """Anyone may ask at any time, and nobody has to wait for it."""
        if is_from(request, EXECUTOR):
            with busy:
                return {"mounted": motions.mounted() or "", "at_home": motions.at_home()}
        moving = busy.locked()
        return {"mounted": tool.get(moving) or "", "at_home": not moving and motions.at_home()}

    def check(request: Any) -> None:
        motions.check(messages.to_action(request.action))

    offer("agent_take_action", srv.TakeAction, take_action)
    offer("go_inspect", srv.GoTo, lambda r: motions.go_inspect(messages.to_pose(r.tip)))
    offer("go_place", srv.Go, lambda _: motions.go_place())
    offer("go_home", srv.Go, lambda _: motions.go_home())
    offer("go_home_fix_orientation", srv.Go, lambda _: motions.go_home(keep_orientation=True))
    offer(
        "set_scene",
        srv.SetScene,
        lambda r: motions.set_scene(messages.to_situation(r.situation).heightmap),
    )
    # These two move nothing, and a fault may call for them.
    offer("check_if_collide", srv.TakeAction, check, (Claim.WORKING,))
    offer("confirm_tool", srv.SetText, lambda r: tool.confirm(r.text), (Claim.WORKING,))
    serve(f"{NODE}/get_tool", srv.GetTool, get_tool)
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
        self._scene = client("set_scene", srv.SetScene)
        self._inspect = client("go_inspect", srv.GoTo)
        self._place, self._home = client("go_place", srv.Go), client("go_home", srv.Go)

    def mounted(self) -> str | None:
        return self.get_tool().mounted or None

    def at_home(self) -> bool:
        return bool(self.get_tool().at_home)

    def set_scene(self, heightmap: Heightmap) -> None:
        self._scene(messages.from_situation(Situation(heightmap)))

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
