"""Senses a load with the camera: a bare tool makes a known shape."""

import math

import numpy as np

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.kinematics import make_pose, tool_orientation
from grasp_suck.config import Config, Cup, Gripper, Tool
from grasp_suck.perception.frame import Capture
from grasp_suck.robot.sweep import Load, Obstacles

MARGIN = 0.004
MIN_POINTS = 20
HELD_SHARE = 0.04
LOAD_REACH = 0.2
GOOD_SLANT, LEAST_SLANT, IN_VIEW = np.radians([28, 12, 21])
ENOUGH = 16
SHOWN = 0.035  # Of the tool, from its tip up, that must be beyond the camera's least range.
UNDER_THE_CUP = 0.06


def inspection_poses(
    config: Config, T_base_camera: Pose, obstacles: Obstacles, tool: Tool, load: Load, yaw: float
) -> list[Pose]:
    """Two poses of the tip over the bin, the second nearer to the place bin; or none.

    Seen from straight above, a palm hides the fingers. So the poses are as far from under the
    camera as its view allows, and side-on to it. They are within its range, and the load is free.
    """
    space, eye, axis = obstacles.workspace, T_base_camera[:3, 3], T_base_camera[:3, 2]
    xs, ys = (np.linspace(*span, 11)[1:-1] for span in (space.x, space.y))
    spots = np.array([(x, y, 0) for x in xs for y in ys])
    in_range = ((spots - eye) @ axis - config.camera.min_range) / max(-axis[2], 0.1) - SHOWN
    usual = space.z[0] + config.motion.travel_height - 0.03

    def slants(spots: Array) -> Array:
        """0 for those that the camera has no view of."""
        rays = (spots - eye) / np.linalg.norm(spots - eye, axis=1, keepdims=True)
        slant, off_axis = np.arccos(-rays[:, 2]), np.arccos(np.minimum(rays @ axis, 1))
        sight = spots + np.linspace(0, 1, 40)[:, None, None] * (eye - spots)
        clear = (obstacles.depth(sight) < 0).all(0)
        return np.minimum(slant, GOOD_SLANT) * (
            (slant > LEAST_SLANT) & (off_axis < IN_VIEW) & clear
        )

    good: list[Array] = []
    for highest in (usual, usual + 0.04, np.inf):  # Only a long load needs more height.
        spots[:, 2], best = np.minimum(in_range, highest), 0.0
        merit = slants(spots)
        for index in np.argsort(-merit, kind="stable"):
            if merit[index] == 0 or merit[index] < best - 0.05 or len(good) == ENOUGH:
                break
            if spots[index, 2] >= obstacles.travel_height(spots[index], spots[index], tool, load):
                best = max(best, merit[index])
                good.append(spots[index].copy())
        if good:
            break
    good.sort(key=lambda spot: -math.dist(spot, config.motion.place))
    poses = []
    for spot in good[:1] + good[-1:]:
        # The gripper is the same after half a turn, so it turns the short way and never winds up.
        side_on = math.atan2(*(spot - eye)[1::-1]) + math.pi / 2
        yaw += math.remainder(side_on - yaw, math.pi)
        poses.append(make_pose(tool_orientation(yaw), spot))
    return poses


def held_share(capture: Capture, tip: Pose, gripper: Gripper) -> float | None:
    """Of the points around the fingertips, the share that closed, empty fingers do not explain.

    None if the camera shows neither the fingers nor a load.
    """
    x, y, z = _around(capture, tip, gripper.span).T
    near = (abs(x) < gripper.span / 2 + MARGIN) & (abs(y) < gripper.span / 2)
    near &= (z > 3 * MARGIN - gripper.finger_length) & (z < 0.02)
    if near.sum() < MIN_POINTS:
        # Up here, only the load itself can stand between the camera and the fingers.
        load = (np.hypot(x, y) < LOAD_REACH) & (z > -LOAD_REACH / 2) & (z < 0)
        return 1.0 if (load & (abs(y) > gripper.finger_width)).sum() > 10 * MIN_POINTS else None
    own = abs(x) < gripper.finger_thickness + MARGIN
    own &= abs(y) < gripper.finger_width / 2 + MARGIN
    return float((near & ~(own & (z < MARGIN))).sum() / near.sum())


def hangs_on(capture: Capture, tip: Pose, cup: Cup, obstacles: Obstacles) -> bool:
    """Whether there is something just under the lip, in space that was free."""
    points = _around(capture, tip, 2 * UNDER_THE_CUP)
    across, z = np.hypot(*points[:, :2].T), points[:, 2]
    beside = (across > cup.diameter / 2 + 2 * MARGIN) | (z > 2 * MARGIN)
    near = points[beside & (across < UNDER_THE_CUP) & (z > -MARGIN) & (z < UNDER_THE_CUP / 2)]
    return bool((obstacles.depth(near @ tip[:3, :3].T + tip[:3, 3]) < -0.01).sum() > 2 * MIN_POINTS)


def _around(capture: Capture, tip: Pose, reach: float) -> Array:
    """(n, 3), in the tip's frame: the points that are not much further away than it."""
    T_tip_camera = np.linalg.inv(tip) @ capture.T_base_camera
    points = capture.cloud(nearer_than=np.linalg.inv(T_tip_camera)[2, 3] + reach).points
    return points @ T_tip_camera[:3, :3].T + T_tip_camera[:3, 3]
