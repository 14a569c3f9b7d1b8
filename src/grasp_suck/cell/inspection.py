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
GOOD_SLANT, IN_VIEW = math.radians(28), math.radians(18)


def inspection_poses(config: Config, T_base_camera: Pose, yaw: float) -> list[Pose]:
    """Two poses of the tip over the bin, the second nearer to the place bin.

    Seen from straight above, the palm hides the fingers. So the poses are as far from under the
    camera as its view allows, and side-on to it.
    """
    space, eye, axis = config.workspace, T_base_camera[:3, 3], T_base_camera[:3, 2]
    z = space.z[0] + config.motion.travel_height - 0.03
    xs, ys = (np.linspace(*span, 17)[4:-4] for span in (space.x, space.y))
    spots = np.array([(x, y, z) for x in xs for y in ys])
    rays = (spots - eye) / np.linalg.norm(spots - eye, axis=1, keepdims=True)
    slant, off_axis = np.arccos(-rays[:, 2]), np.arccos(np.minimum(rays @ axis, 1))
    merit = np.minimum(slant, GOOD_SLANT) - 10 * np.maximum(off_axis - IN_VIEW, 0)
    good = spots[merit >= merit.max() - 0.05]
    order = np.argsort(np.linalg.norm(good - config.motion.place, axis=1))
    poses = []
    for spot in good[order[[-1, 0]]]:
        # The gripper is the same after half a turn, so it turns the short way and never winds up.
        side_on = math.atan2(*(spot - eye)[1::-1]) + math.pi / 2
        yaw += math.remainder(side_on - yaw, math.pi)
        poses.append(make_pose(tool_orientation(yaw), spot))
    return poses


def held_share(capture: Capture, tip: Pose, gripper: Gripper) -> float:
    """Of the points around the fingertips, the share that closed, empty fingers do not explain."""
    T_tip_camera = np.linalg.inv(tip) @ capture.T_base_camera
    points = capture.cloud(nearer_than=np.linalg.inv(T_tip_camera)[2, 3] + gripper.span).points
    x, y, z = (points @ T_tip_camera[:3, :3].T + T_tip_camera[:3, 3]).T
    near = (abs(x) < gripper.span / 2 + MARGIN) & (abs(y) < gripper.span / 2)
    near &= (z > 3 * MARGIN - gripper.finger_length) & (z < 0.02)
    if near.sum() < MIN_POINTS:
        # Up here, only the load itself can stand between the camera and the fingers.
        load = (np.hypot(x, y) < LOAD_REACH) & (abs(z) < LOAD_REACH / 2)
        if (load & (abs(y) > gripper.finger_width)).sum() > 10 * MIN_POINTS:
            return 1.0
        raise DeviceFault("camera: the gripper's fingers are not in view, so the hold is unknown")
    own = abs(x) < gripper.finger_thickness + MARGIN
    own &= abs(y) < gripper.finger_width / 2 + MARGIN
    return float((near & ~(own & (z < MARGIN))).sum() / near.sum())
