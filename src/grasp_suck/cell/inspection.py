"""Senses the gripper's hold with the camera: closed on nothing, the fingers make a known shape."""

import math

import numpy as np

from grasp_suck.arrays import Pose
from grasp_suck.cell.kinematics import make_pose, tool_orientation
from grasp_suck.config import Config, Gripper
from grasp_suck.errors import DeviceFault
from grasp_suck.perception.frame import Capture

MARGIN = 0.004
MIN_POINTS = 20
HELD_SHARE = 0.04
LOAD_REACH = 0.2
HALF_STRIDE = 0.05


def inspection_poses(config: Config, T_base_camera: Pose) -> list[Pose]:
    """Two poses of the tip in the camera's view, the second further towards the place bin."""
    space = config.workspace
    z = space.z[0] + config.motion.travel_height - 0.03
    centre, eye, ray = np.array(space.centre), T_base_camera[:3, 3], T_base_camera[:3, 2]
    on_axis = (eye + ray * (z - eye[2]) / ray[2])[:2]
    spot = (centre + on_axis) / 2
    onward = config.motion.place[:2] - spot
    onward *= HALF_STRIDE / np.linalg.norm(onward)
    yaw = math.atan2(*(spot - eye[:2])[::-1]) % math.pi - math.pi / 2  # Side-on to the camera.
    return [make_pose(tool_orientation(yaw), (*xy, z)) for xy in (spot - onward, spot + onward)]


def held_share(capture: Capture, tip: Pose, gripper: Gripper) -> float:
    """Of the points around the fingertips, the share that closed, empty fingers do not explain."""
    T_tip_camera = np.linalg.inv(tip) @ capture.T_base_camera
    points = capture.cloud(nearer_than=np.linalg.inv(T_tip_camera)[2, 3] + gripper.span).points
    x, y, z = (points @ T_tip_camera[:3, :3].T + T_tip_camera[:3, 3]).T
    near = (abs(x) < gripper.span / 2 + MARGIN) & (abs(y) < gripper.span / 2)
    near &= (z > 3 * MARGIN - gripper.finger_length) & (z < 0.02)
    if near.sum() < MIN_POINTS:
        # Up here, only the load itself can stand between the camera and the fingers.
        if ((np.hypot(x, y) < LOAD_REACH) & (abs(z) < LOAD_REACH / 2) & (abs(y) > gripper.finger_width)).sum() > 10 * MIN_POINTS:
            return 1.0
        raise DeviceFault("camera: the gripper's fingers are not in view, so the hold is unknown")
    own = (abs(x) < gripper.finger_thickness + MARGIN) & (abs(y) < gripper.finger_width / 2 + MARGIN)
    return float((near & ~(own & (z < MARGIN))).sum() / near.sum())
