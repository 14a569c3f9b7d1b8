"""`grasp-suck calibrate`: shows the camera a board, then the empty bin, in a paused cell."""

import io
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import rospy

from grasp_suck.arrays import Pose
from grasp_suck.cell import kinematics
from grasp_suck.config import Config
from grasp_suck.core.atomic import write_atomic
from grasp_suck.errors import InputError, Refused
from grasp_suck.msg import Status
from grasp_suck.perception import calibration
from grasp_suck.perception.frame import Frame
from grasp_suck.perception.loading import format_matrix
from grasp_suck.robot.safety import Move, check_moves
from grasp_suck.ros.agent_server import RosMotions
from grasp_suck.ros.camera import RosCamera
from grasp_suck.ros.devices import RosArm

TILT, TURN, STEP = math.radians(20), math.radians(35), 0.05
BACKGROUND_FRAMES = 5


def calibrate(
    config: Config, folder: Path, background_only: bool, ask: Callable[[str], object]
) -> None:
    """Writes the camera's pose and the empty bin where the settings say, or in `folder`."""
    _require_paused()
    settings = config.camera.model_copy(update={"cloud_topic": None})
    camera = RosCamera(settings, calibrated=False)
    if not background_only:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomic(folder / "charuco.pdf", calibration.board_pdf())
        ask(
            f"1. Print {folder / 'charuco.pdf'} at 100% and glue it to something flat.\n"
            "2. Fix it to the tool, facing the camera, and jog it over the middle of the "
            "empty bin.\n"
            f"   The tip will move {1000 * STEP:.0f} mm each way and the tool will lean "
            f"{math.degrees(TILT):.0f} degrees.\n"
            "3. Run SERVER.mod again, stand clear, and press Enter: THE ARM WILL MOVE. "
        )
        _require_paused()
        result = _hand_eye(config, camera)
        path = settings.pose or folder / "camera_pose.txt"
        write_atomic(path, format_matrix(result.T_base_camera))
        print(
            f"Residuals: {result}.\nWrote {path}"
            + ("" if settings.pose else "; set camera.pose to it")
        )
    ask(
        "Take the board off, empty the bin, jog the arm out of the camera's view, and press Enter. "
    )
    depths = np.ma.masked_less_equal(
        np.nan_to_num([_frame(camera).depth for _ in range(BACKGROUND_FRAMES)]), 0
    )
    content, path = io.BytesIO(), settings.background or folder / "empty_bin.npy"
    if path.suffix != ".npy":
        raise InputError(f"camera.background must end in .npy to be captured; it is {path}")
    empty = replace(_frame(camera), depth=np.ma.median(depths, 0).filled(np.nan).astype(np.float32))
    np.save(content, empty.cloud().points if config.camera.cloud_topic else empty.depth)
    write_atomic(path, content.getvalue())
    print(f"Wrote {path}" + ("" if settings.background else "; set camera.background to it"))


def _hand_eye(config: Config, camera: RosCamera) -> calibration.Calibration:
    arm, name = RosArm(config), RosMotions(config).mounted()
    tools = [config.tools[name]] if name else []
    length, speed = tools[0].length if tools else 0.0, config.motion.approach_speed
    joints, start = arm.state()
    if calibration.find_board((frame := _frame(camera)).color, frame.intrinsics, start) is None:
        raise InputError("the camera does not see the board; nothing was moved")
    goals = [*_poses_around(start, length), start]
    try:
        check_moves([Move(goal, speed) for goal in goals], joints, start, tools, config)
    except Refused as refusal:
        raise InputError(f"from here, {refusal}; nothing was moved") from refusal
    views = []
    for number, goal in enumerate(goals, 1):
        arm.move_linear(goal, speed)
        frame = _frame(camera)
        # The arm is at its goal, which we know to more digits than open_abb reports.
        view = calibration.find_board(frame.color, frame.intrinsics, goal)
        print(
            f"view {number} of {len(goals)}: {len(view.pixels) if view else 'too few'} corners",
            flush=True,
        )
        views += [view] if view else []
    return calibration.calibrate(views, frame.intrinsics)


def _poses_around(start: Pose, length: float) -> list[Pose]:
    """The tool leans and turns about its tip, while the tip goes round a small circle."""
    tip, poses = start[:3, 3] + length * start[:3, 2], []
    for k in range(16):
        heading = k * math.tau / 8
        spin = kinematics.rotation(2, heading)
        lean = spin @ kinematics.rotation(0, TILT * (1 if k < 8 else 0.6)) @ spin.T
        orientation = lean @ kinematics.rotation(2, TURN * (k % 3 - 1)) @ start[:3, :3]
        at = tip + STEP * np.array([math.cos(3 * heading), math.sin(3 * heading), k % 2])
        poses.append(kinematics.make_pose(orientation, at - length * orientation[:, 2]))
    return poses


def _frame(camera: RosCamera) -> Frame:
    frame = camera.capture()
    assert isinstance(frame, Frame)
    return frame


def _require_paused() -> None:
    try:
        state = rospy.wait_for_message("executor/status", Status, 30).state
    except rospy.ROSException as error:
        raise InputError("the executor does not answer; is robot.launch running?") from error
    if state == Status.RUNNING:
        raise InputError("the cell is picking; call executor/pause first")
