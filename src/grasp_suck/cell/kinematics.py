"""Poses, and the kinematics of the ABB IRB 1660ID-6/1.55. Joints are in radians."""

import math

import cv2
import numpy as np

from grasp_suck.arrays import Array, Pose

JOINT_LIMITS = np.radians(
    [(-180, 180), (-90, 150), (-238, 79), (-175, 175), (-120, 120), (-400, 400)]
)
SHOULDER_OUT, SHOULDER_UP, UPPER_ARM = 0.15, 0.4865, 0.7
ELBOW_UP, FOREARM, WRIST = 0.11, 0.678, 0.135
DOWN = np.diag([-1.0, 1.0, -1.0])  # The flange pointing straight down.


def rotation(axis: int, angle: float) -> Array:
    """About x (0), y (1) or z (2)."""
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[i, i] = matrix[j, j] = math.cos(angle)
    matrix[j, i] = math.sin(angle)
    matrix[i, j] = -matrix[j, i]
    return matrix


def make_pose(orientation: Array, position: Array | tuple[float, ...]) -> Pose:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = orientation, position
    return pose


def tool_orientation(yaw: float, axis: Array | tuple[float, ...] = (0, 0, 1)) -> Array:
    """The flange pointing down, turned by `yaw`, then leaned so that the tool lies along `axis`."""
    x, y, z = axis
    cross = np.array([[0, 0, x], [0, 0, y], [-x, -y, 0]])
    lean = np.eye(3) + cross + cross @ cross / (1 + z)
    return lean @ rotation(2, yaw) @ DOWN


def link_poses(joints: Array) -> list[Pose]:
    """Links 1 to 6 and then the flange, in the base frame."""
    offsets = ((0, 0, 0), (SHOULDER_OUT, 0, SHOULDER_UP), (0, 0, UPPER_ARM), (0, 0, ELBOW_UP),
               (FOREARM, 0, 0), (WRIST, 0, 0))  # fmt: skip
    orientation, position, poses = np.eye(3), np.zeros(3), []
    for axis, offset, angle in zip((2, 1, 1, 0, 1, 0), offsets, joints, strict=True):
        position = position + orientation @ offset
        orientation = orientation @ rotation(axis, angle)
        poses.append(make_pose(orientation, position))
    return [*poses, make_pose(orientation @ rotation(1, math.pi / 2), position)]


def forward(joints: Array) -> Pose:
    """The flange's pose in the base frame."""
    return link_poses(joints)[-1]


def inverse(flange: Pose, near: Array) -> Array | None:
    """The elbow-up joints that a linear move from `near` ends at, or None out of reach."""
    x, y, z = flange[:3, 3] - WRIST * flange[:3, 2]
    out, up = math.hypot(x, y) - SHOULDER_OUT, z - SHOULDER_UP
    lower = math.hypot(FOREARM, ELBOW_UP)
    cosine = (out**2 + up**2 - UPPER_ARM**2 - lower**2) / (2 * UPPER_ARM * lower)
    if abs(cosine) > 1:
        return None
    bend = math.acos(cosine)
    q1 = math.atan2(y, x)
    q2 = math.atan2(out, up) - math.atan2(lower * math.sin(bend), UPPER_ARM + lower * cosine)
    q3 = bend - math.atan2(FOREARM, ELBOW_UP)
    wrist = (rotation(2, q1) @ rotation(1, q2 + q3)).T @ flange[:3, :3] @ rotation(1, -math.pi / 2)
    side = math.copysign(1, near[4])  # A linear move cannot flip the wrist.
    q4 = math.atan2(side * wrist[1, 0], -side * wrist[2, 0])
    q5 = side * math.acos(min(1, max(-1, wrist[0, 0])))
    q6 = math.atan2(side * wrist[0, 1], side * wrist[0, 2])
    q6 += math.tau * round((near[5] - q6) / math.tau)
    return np.array([q1, q2, q3, q4, q5, q6])


def joint_past_limit(joints: Array) -> int | None:
    """The number, from 1, of the first joint outside its limits."""
    inside = (JOINT_LIMITS[:, 0] <= joints) & (joints <= JOINT_LIMITS[:, 1])
    return None if inside.all() else int(np.argmin(inside)) + 1


def interpolate(start: Pose, goal: Pose, shares: Array) -> Array:
    """The poses at `shares` of a straight move, (n, 4, 4)."""
    turn = cv2.Rodrigues(start[:3, :3].T @ goal[:3, :3])[0]
    poses = np.tile(goal, (len(shares), 1, 1))
    poses[:, :3, 3] = start[:3, 3] + shares[:, None] * (goal[:3, 3] - start[:3, 3])
    if abs(turn).max() > 1e-6:
        angle = float(np.linalg.norm(turn))
        cross = np.cross(np.eye(3), turn[:, 0] / angle)
        angles = angle * shares[:, None, None]
        turns = np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross)
        poses[:, :3, :3] = start[:3, :3] @ turns
    return poses
