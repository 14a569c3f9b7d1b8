#!/usr/bin/env python3
"""A Universal Robots arm behind the arm services, through ur_rtde. See docs/other-arms.md."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.kinematics import make_pose
from grasp_suck.errors import DeviceFault, InputError

REACH = 1.3  # Metres: turns a speed of the flange into one of the joints.


class RtdeArm:
    """The controller's TCP must be the flange."""

    def __init__(self, control: Any, receive: Any) -> None:
        self._control, self._receive = control, receive

    def state(self) -> tuple[Array, Pose]:
        x, y, z, *turn = self._receive.getActualTCPPose()
        flange = make_pose(Rotation.from_rotvec(turn).as_matrix(), (x, y, z))
        return np.array(self._receive.getActualQ()), flange

    def move_linear(self, flange: Pose, speed: float) -> None:
        turn = Rotation.from_matrix(flange[:3, :3]).as_rotvec()
        self._move(self._control.moveL, [*flange[:3, 3], *turn], speed)

    def move_joints(self, joints: Array, speed: float) -> None:
        self._move(self._control.moveJ, list(joints), speed / REACH)

    def _move(self, send: Any, goal: list[float], speed: float) -> None:
        # ur_rtde reports a safety stop or a dead script by returning False.
        if self._receive.isProtectiveStopped() or not send(goal, speed):
            raise DeviceFault("arm: the move did not finish; look at the pendant")


def main() -> None:
    import rospy
    from rtde_control import RTDEControlInterface
    from rtde_receive import RTDEReceiveInterface

    from grasp_suck.ros.devices import serve_arm
    from grasp_suck.ros.settings import node_config

    config = node_config()
    if not (address := config.robot.address):
        raise InputError("set robot.address")
    serve_arm(RtdeArm(RTDEControlInterface(address), RTDEReceiveInterface(address)), config)
    rospy.spin()


if __name__ == "__main__":
    from grasp_suck.ros.node import run_node

    run_node("rtde_arm", "__main__:main")
