"""One owner of the arm: the executor says when it is, and every service that moves asks."""

import enum
from typing import Any

import rospy

from grasp_suck.errors import Refused

PARAMETER = "grasp_suck_arm"
EXECUTOR, MOTIONS = "executor", "agent_server_node"


class Claim(enum.StrEnum):
    FREE = "free"
    WORKING = "working"
    HALTED = "halted"  # By a fault.


REASONS = {
    Claim.WORKING: "the executor is using the arm; call executor/pause, and wait for it",
    Claim.HALTED: "the cell is halted by a fault; clear it, then call executor/resume",
}


def claim(state: Claim) -> None:
    """On the master, so that it holds for every node from the moment that this returns."""
    rospy.set_param(PARAMETER, str(state))


def is_from(request: Any, *nodes: str) -> bool:
    return request._connection_header["callerid"] in map(rospy.resolve_name, nodes)


def require_access(request: Any, barred: tuple[Claim, ...], *owners: str) -> None:
    """Refuses a request that does not come from one of `owners`, while the arm is claimed."""
    if not is_from(request, *owners) and (state := rospy.get_param(PARAMETER, "")) in barred:
        raise Refused(REASONS[state])
