"""The arm, vacuum and gripper as services: both the serving side and the calling side."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import rospy
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage

from grasp_suck import srv
from grasp_suck.arrays import Array, Pose
from grasp_suck.cell import kinematics
from grasp_suck.cell.devices import Arm, Fingers, Vacuum
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.ros import messages
from grasp_suck.ros.node import repeat
from grasp_suck.ros.ownership import EXECUTOR, MOTIONS, Claim, require_access
from grasp_suck.ros.services import Client, serve

VALVE = "vacuum_pump_control_node/vacuum_control"
SENSOR = "vacuum_pump_control_node/check_suck_success"
GRIPPER = "gripper/close"
VALVE_TIMEOUT = 20.0  # Opening the port resets the board, which then needs some seconds.
LONGEST_MOVE = 4.0  # Metres.


def move_timeout(config: Config, speed: float) -> float:
    """The driver has a tighter limit. This one is for a driver that hangs."""
    return 2 * config.motion.timeout + LONGEST_MOVE / speed


def _require_owner(request: Any) -> None:
    """After a fault the devices obey anyone, so that the operator can jog and calibrate."""
    require_access(request, (Claim.WORKING,), EXECUTOR, MOTIONS)


def serve_arm(arm: Arm, config: Config, live_joints: Callable[[], Array] | None = None) -> None:
    """Also publishes joint states and TF: as last read, or from `live_joints` during moves too."""
    lock = threading.Lock()
    last: list[tuple[Array, Pose]] = []

    def state(_: Any = None) -> dict[str, Any]:
        with lock:
            last[:] = [arm.state()]
        return {"joints": last[0][0], "flange": messages.from_pose(last[0][1])}

    def move(send: Callable[[Array, float], None], goal: Array, request: Any) -> None:
        speed = request.speed
        fastest = max(config.motion.speed, config.motion.approach_speed)
        if not (np.isfinite(goal).all() and 0 < speed <= fastest):
            raise InputError(
                "a move needs a finite goal, and a speed above 0 and up to motion.speed"
            )
        _require_owner(request)
        with lock:
            send(goal, speed)
            last[:] = [arm.state()]

    serve("arm/get_state", srv.GetArmState, state)
    serve(
        "arm/move_linear",
        srv.MoveLinear,
        lambda r: move(arm.move_linear, messages.to_pose(r.flange), r),
    )
    serve("arm/move_joints", srv.MoveJoints, lambda r: move(arm.move_joints, np.array(r.joints), r))

    joint_states = rospy.Publisher("joint_states", JointState, queue_size=1)
    tf = rospy.Publisher("/tf", TFMessage, queue_size=10)

    def publish() -> None:
        if not (last or live_joints):
            return
        joints = live_joints() if live_joints else last[0][0]
        message = JointState(name=[f"joint_{i}" for i in range(1, 7)], position=joints)
        message.header.stamp = now = rospy.Time.now()
        joint_states.publish(message)
        poses = {} if live_joints else {"flange": last[0][1]}
        if config.motion.kinematics != "none":
            names = [*(f"link_{i}" for i in range(1, 7)), "flange"]
            poses = dict(zip(names, kinematics.link_poses(joints), strict=True)) | poses
        base = config.camera.base_frame
        tf.publish([messages.transform(pose, base, name, now) for name, pose in poses.items()])

    repeat(0.04 if live_joints else 0.5, publish)


def serve_valve(vacuum: Vacuum, fingers: Fingers) -> None:
    def check(request: Any) -> dict[str, Any]:
        reading = vacuum.read()
        return {"reading": reading, "holding": reading >= request.threshold}

    def switch(work: Callable[[bool], None], request: Any) -> None:
        _require_owner(request)
        work(request.data)

    serve(VALVE, SetBool, partial(switch, vacuum.switch))
    serve(GRIPPER, SetBool, partial(switch, fingers.grip))
    serve(SENSOR, srv.CheckSuction, check)


class RosArm:
    def __init__(self, config: Config) -> None:
        self._config, timeout = config, 2 * config.motion.timeout + 5
        self.get_state = Client("arm", "arm/get_state", srv.GetArmState, timeout)
        self._linear = Client("arm", "arm/move_linear", srv.MoveLinear, timeout)
        self._joints = Client("arm", "arm/move_joints", srv.MoveJoints, timeout)

    def move_linear(self, flange: Pose, speed: float) -> None:
        self._linear(messages.from_pose(flange), speed, timeout=move_timeout(self._config, speed))

    def move_joints(self, joints: Array, speed: float) -> None:
        self._joints(joints.tolist(), speed, timeout=move_timeout(self._config, speed))

    def state(self) -> tuple[Array, Pose]:
        response = self.get_state()
        return np.array(response.joints), messages.to_pose(response.flange)


class RosValve:
    """The `Vacuum` and `Fingers` devices."""

    def __init__(self) -> None:
        self.sensor = Client("vacuum", SENSOR, srv.CheckSuction, VALVE_TIMEOUT)
        self._valve = Client("vacuum", VALVE, SetBool, VALVE_TIMEOUT)
        self._gripper = Client("gripper", GRIPPER, SetBool, VALVE_TIMEOUT)

    def switch(self, on: bool) -> None:
        self._valve(on)

    def grip(self, closed: bool) -> None:
        self._gripper(closed)

    def read(self) -> int:
        return int(self.sensor(0).reading)
