"""Checks that every target passes before the first motion of a sequence is sent."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from grasp_suck.actions import Action, Primitive
from grasp_suck.arrays import Array, Pose
from grasp_suck.cell import kinematics
from grasp_suck.config import Box, Config, Cup, Gripper, Tool
from grasp_suck.errors import Refused

TOLERANCE = 0.001
FLOOR_TOLERANCE = 0.005
KEEP_OUT_STEP = 0.01
REACH_STEP = 0.25


@dataclass(frozen=True)
class Move:
    """To a flange pose in a straight line, or to six joint angles."""

    goal: Array
    speed: float

    @property
    def is_linear(self) -> bool:
        return self.goal.ndim == 2


def check_action(action: Action, config: Config) -> None:
    """The tool must suit the action, and stay inside the walls and above the floor."""
    tool, space = config.tools.get(action.tool), config.workspace
    if tool is None:
        raise Refused(f"no tool '{action.tool}' is configured")
    own = Primitive.SUCK if isinstance(tool, Cup) else Primitive.GRASP
    if action.primitive not in (own, Primitive.PUSH):
        raise Refused(f"the {action.tool} cannot {action.primitive}")
    if not np.isfinite([*action.target, *action.axis, *action.stroke, action.yaw]).all():
        raise Refused("the target is not finite")
    max_lean = math.radians(tool.max_lean if isinstance(tool, Cup) else 0)
    if abs(math.hypot(*action.axis) - 1) > 1e-3 or action.axis[2] < math.cos(max_lean) - 1e-3:
        raise Refused(f"the {action.tool} would lean past its limit")
    if not space.z[0] - FLOOR_TOLERANCE <= action.target[2] <= space.z[1] + TOLERANCE:
        raise Refused(f"the target's height, {action.target[2]:.3f} m, is outside the workspace")

    below_rim = max(space.z[0] + space.wall_height - action.target[2], 0)
    if isinstance(tool, Gripper):
        narrow = action.primitive is Primitive.PUSH and below_rim < tool.finger_length
        half = np.array([tool.finger_thickness if narrow else tool.span / 2, tool.finger_width / 2])
        reach = abs(kinematics.rotation(2, action.yaw)[:2, :2]) @ half
    else:
        reach = tool.diameter / 2 * np.sqrt(1 - np.square(action.axis[:2]))
    tip = np.array(action.target[:2])
    at_rim = tip + np.array(action.axis[:2]) / action.axis[2] * below_rim
    low, high = np.transpose([space.x, space.y])
    for centre, extent in ((tip, reach), (tip + action.stroke, reach), (at_rim, tool.shaft_radius)):
        margin = (extent if below_rim else 0) - space.resolution
        if (centre - margin < low).any() or (centre + margin > high).any():
            raise Refused(f"the {action.tool} would leave the workspace or touch its wall")


def check_moves(
    moves: Iterable[Move], joints: Array, flange: Pose, tools: Collection[Tool], config: Config
) -> tuple[Array, Pose]:
    """Follows the moves from a state through the limits and keep-out boxes. Returns the end.

    Any one of `tools` may be on the flange.
    """
    modelled = config.motion.kinematics != "none"
    for move in moves:
        if move.is_linear:
            path = _line(flange, move.goal, KEEP_OUT_STEP if config.motion.keep_out else REACH_STEP)
            for pose in path if modelled else ():
                solved = kinematics.inverse(pose, joints)
                if solved is None:
                    raise Refused(f"{np.round(pose[:3, 3], 3).tolist()} is out of the arm's reach")
                joints = _within_limits(solved)
        elif modelled:
            steps = 2 + int(abs(move.goal - joints).max() * 200) * bool(config.motion.keep_out)
            path = [kinematics.forward(q) for q in np.linspace(joints, move.goal, steps)[1:]]
            joints = _within_limits(move.goal)
        else:
            continue  # Without a model the path of a joint move is the arm controller's affair.
        for box in config.motion.keep_out:
            _check_keep_out(np.array(path), _outline(tools), box)
        flange = path[-1]
    return joints, flange


def _within_limits(joints: Array) -> Array:
    if number := kinematics.joint_past_limit(joints):
        raise Refused(f"joint {number} would pass its limit")
    return joints


def _line(start: Pose, goal: Pose, step: float) -> list[Pose]:
    count = 1 + int(np.linalg.norm(goal[:3, 3] - start[:3, 3]) / step)
    return list(kinematics.interpolate(start, goal, np.arange(1, count + 1) / count))


def _outline(tools: Iterable[Tool]) -> Array:
    """Discs that cover each tool: a row of distances from the flange, and a row of radii."""
    discs = [(0.0, 0.0)]
    for tool in tools:
        head, radius = (
            (tool.height, tool.diameter / 2)
            if isinstance(tool, Cup)
            else (
                tool.finger_length + tool.palm_height,
                math.hypot(tool.span, tool.finger_width) / 2,
            )
        )
        for along in np.arange(tool.length, 0, -KEEP_OUT_STEP):
            discs.append((along, radius if along >= tool.length - head else tool.shaft_radius))
    return np.transpose(discs)


def _check_keep_out(path: Array, outline: Array, box: Box) -> None:
    (along, radius), axes = outline[:, :, None, None], path[:, :3, 2]
    points = path[:, :3, 3] + along * axes
    low, high = np.transpose([box.x, box.y, box.z])
    # With the half step, a box thinner than a step cannot slip between samples.
    margin = radius * np.sqrt(np.maximum(1 - axes**2, 0)) + KEEP_OUT_STEP / 2
    if ((low - margin <= points) & (points <= high + margin)).all(-1).any():
        raise Refused(f"the tool would enter the keep-out box x={box.x} y={box.y} z={box.z}")
