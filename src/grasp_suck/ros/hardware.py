"""The nodes that put the real drivers behind the device services."""

import rospy
from std_srvs.srv import Trigger

from grasp_suck import msg
from grasp_suck.actions import Outcome
from grasp_suck.drivers.abb import AbbArm
from grasp_suck.drivers.lamp import Lamp, Signal
from grasp_suck.drivers.vacuum import VacuumBoard
from grasp_suck.errors import InputError
from grasp_suck.ros.control import ALARMS
from grasp_suck.ros.devices import serve_arm, serve_valve
from grasp_suck.ros.node import repeat
from grasp_suck.ros.recording import ATTEMPTS
from grasp_suck.ros.services import serve
from grasp_suck.ros.settings import node_config

OUTCOMES = {
    Outcome.SUCCESS: Signal.SUCCESS,
    Outcome.FAILURE: Signal.FAILURE,
    Outcome.INVALID: Signal.INVALID,
}
LAMP_CHECK = "vacuum_pump_control_node/check_lamp"
ALARM_PERIOD = 3.0


def arm_main() -> None:
    config = node_config()
    if not config.robot.address:
        raise InputError("the controller's address has no default: set robot.address, or address:=")
    robot, timeout = config.robot, config.motion.timeout
    serve_arm(
        AbbArm(config.robot.address, robot.port, robot.dialect, timeout, config.tools.values()),
        config,
    )
    rospy.spin()


def arduino_main() -> None:
    """Both boards are in one node, so that the lamp is written to only once the valve is found."""
    robot = node_config().robot
    board = VacuumBoard(robot.vacuum_port, robot.valve_seconds, other_port=robot.lamp_port)
    lamp = Lamp(robot.lamp_port, may_open=lambda: board.is_elsewhere(robot.lamp_port))
    serve_valve(board, board)
    serve(LAMP_CHECK, Trigger, lambda _: {"message": lamp.check()})
    state = [""]

    def on_attempt(attempt: msg.Attempt) -> None:
        if signal := OUTCOMES.get(attempt.outcome):
            lamp.show(signal)

    def on_status(status: msg.Status) -> None:
        state[0] = status.state
        if status.state in (msg.Status.REFILL, msg.Status.STUCK):
            lamp.show(Signal.REFILL)
        sound_alarm()

    def sound_alarm() -> None:
        if state[0] in ALARMS:
            lamp.show(Signal.FAULT)

    rospy.Subscriber(ATTEMPTS, msg.Attempt, on_attempt, queue_size=5)
    rospy.Subscriber("executor/status", msg.Status, on_status, queue_size=5)
    repeat(ALARM_PERIOD, sound_alarm)
    rospy.spin()
