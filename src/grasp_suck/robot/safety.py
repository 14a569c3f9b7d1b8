"""Checks that every target passes before the first motion of a sequence is sent."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from grasp_suck.actions import Action, Primitive
from grasp_suck.arrays import Array, Pose
from grasp_suck.cell import kinematics
from grasp_suck.config import Box, Config, Cup, Tool
from grasp_suck.errors import Refused
from grasp_suck.perception.free_space import Mark
from grasp_suck.robot.shapes import TOUCHING, WRIST_RADIUS, Part, link_spheres, tool_solids
from grasp_suck.robot.sweep import NO_LOAD, Load, Obstacles

TOLERANCE = 0.003  # The camera's noise.
FLOOR_TOLERANCE = 0.005
STANDOFF = 0.025  # The last stretch, along the tool's axis.
LIP_GIVE = 0.015  # What lies under a cup may stand this much above its target.
PUSH_GIVE = 0.015  # What a push runs into may stand this much above what it is meant for.
SPRING_RESERVE = 0.005
SINGULAR = math.radians(2.5)  # Of joint 5.
WALL = 0.02
STEP = 0.01
REACH_STEP = 0.05
FOREARM = (2, 3)  # Indices of links.
UNDERSIDE = np.array([(0, 0, -1), (0.7, 0, -0.7), (-0.7, 0, -0.7), (0, 0.7, -0.7), (0, -0.7, -0.7)])
UPPER = tuple(part for part in Part if part not in TOUCHING)


@dataclass(frozen=True)
class Move:
    """To a flange pose in a straight line, or to six joint angles."""

    goal: Array
    speed: float
    load: Load = NO_LOAD
    in_heap: bool = False  # Part of an action, which `check_action` has swept.

    @property
    def is_linear(self) -> bool:
        return self.goal.ndim == 2


def probing_depth(cup: Cup) -> float:
    """How far a cup's target may lie under the highest that a dark surface can be."""
    return max(cup.spring - cup.press - SPRING_RESERVE, 0)


def check_action(action: Action, config: Config, obstacles: Obstacles) -> None:
    """The tool must suit the action, and stay in free space until it meets what it is meant to."""
    tool, space = config.tools.get(action.tool), obstacles.workspace
    if tool is None:
        raise Refused(f"no tool '{action.tool}' is configured")
    own = Primitive.SUCK if isinstance(tool, Cup) else Primitive.GRASP
    if action.primitive not in (own, Primitive.PUSH):
        raise Refused(f"the {action.tool} cannot {action.primitive}")
    numbers = [*action.position, *action.target, *action.axis, *action.stroke, action.yaw]
    if not np.isfinite(numbers).all():
        raise Refused("the target is not finite")
    max_lean = math.radians(tool.max_lean if isinstance(tool, Cup) else 0)
    if abs(math.hypot(*action.axis) - 1) > 1e-3 or action.axis[2] < math.cos(max_lean) - 1e-3:
        raise Refused(f"the {action.tool} would lean past its limit")
    if not space.z[0] - FLOOR_TOLERANCE <= action.target[2] <= space.z[1] + TOLERANCE:
        raise Refused(f"the target's height, {action.target[2]:.3f} m, is outside the workspace")
    low, high = np.transpose([space.x, space.y])
    for x_y in (np.array(action.target[:2]), np.add(action.target[:2], action.stroke)):
        if (x_y < low - space.resolution).any() or (x_y > high + space.resolution).any():
            raise Refused(f"the {action.tool} would leave the workspace or touch its wall")

    if not _stays_free(action, tool, obstacles):
        raise Refused(
            f"the {action.tool} would touch a wall, or enter space that was not seen to be free"
        )


def _stays_free(action: Action, tool: Tool, obstacles: Obstacles) -> bool:
    tip, pushing = np.array(action.target), action.primitive is Primitive.PUSH
    orientation = kinematics.tool_orientation(action.yaw, action.axis)
    touching, upper = (
        obstacles.skin(tool, orientation, tip, parts, closed=pushing) for parts in (TOUCHING, UPPER)
    )

    def fits(points: Array, give: Array | float = 0.0) -> bool:
        """Loose things may stand `give` above the points."""
        give = np.where(obstacles.marked(points, Mark.FIXED), 0, give)
        return bool((obstacles.depth(points) <= np.maximum(give, TOLERANCE)).all())

    if pushing:
        # It may press on what it drags, and is meant to run into things of about that height.
        shares = np.linspace(0, 1, 2 + int(math.hypot(*action.stroke) / (STEP / 2)))
        swept = np.vstack([touching, upper]) + shares[:, None, None] * (*action.stroke, 0)
        level = max(action.position[2], tip[2]) + PUSH_GIVE
        return fits(touching, LIP_GIVE) and fits(upper) and fits(swept, level - swept[..., 2])
    if not isinstance(tool, Cup):
        return fits(touching) and fits(upper)
    probing, axis = probing_depth(tool), np.array(action.axis)
    way = np.array([0, STANDOFF / 2, STANDOFF])[:, None, None] * axis
    # Above the spring, the tool goes on by as much as it presses.
    rigid = obstacles.skin(tool, orientation, tip - tool.press * axis, (Part.HOUSING, Part.WRIST))
    return fits(rigid) and all(
        fits(points, np.where(obstacles.marked(points, Mark.GUESSED), probing, min(give, probing)))
        for points, give in ((touching + way, LIP_GIVE), (upper + way, 0.0))
    )


def check_moves(
    moves: Iterable[Move],
    joints: Array,
    flange: Pose,
    tools: Collection[Tool],
    config: Config,
    obstacles: Obstacles | None = None,
) -> tuple[Array, Pose]:
    """Follows the moves from a state through the limits, keep-out boxes and `obstacles`.

    Any one of `tools` may be on the flange. Returns the state at the end.
    """
    modelled, boxes = config.motion.kinematics != "none", config.motion.keep_out
    step = STEP if boxes else REACH_STEP
    for move in moves:
        if move.is_linear:
            count = 1 + int(np.linalg.norm(move.goal[:3, 3] - flange[:3, 3]) / step)
            path = kinematics.interpolate(flange, move.goal, np.arange(1, count + 1) / count)
            angles = []
            for pose in path if modelled else ():
                if (solved := kinematics.inverse(pose, joints)) is None:
                    raise Refused(f"{np.round(pose[:3, 3], 3).tolist()} is out of the arm's reach")
                if abs(solved[4]) < SINGULAR:
                    raise Refused("the wrist would be too near its singularity for a straight move")
                angles.append(joints := _within_limits(solved))
        elif modelled:
            count = 2 + int(2 * abs(move.goal - joints).max() / step)
            angles = list(np.linspace(joints, joints := _within_limits(move.goal), count)[1:])
            path = np.array([kinematics.forward(each) for each in angles])
        else:
            continue  # Without a model the path of a joint move is the arm controller's affair.
        low = obstacles and path[:, 2, 3].min() < obstacles.highest + 0.1
        if angles and (boxes or low):
            _check_links(angles, boxes, obstacles)
        for box in boxes:
            _check_keep_out(path, tools, move, box)
        if obstacles and not (move.is_linear or move.in_heap):
            _check_joint_move(np.array([flange, *path]), tools, obstacles)
        flange = path[-1]
    return joints, flange


def _within_limits(joints: Array) -> Array:
    if number := kinematics.joint_past_limit(joints):
        raise Refused(f"joint {number} would pass its limit")
    return joints


def _check_joint_move(path: Array, tools: Collection[Tool], obstacles: Obstacles) -> None:
    """Straight moves are planned over the obstacles. These go where the joints take them.

    Only the bin counts: they end in the rack, and the camera may see that too.
    """
    space = obstacles.workspace
    half = np.ptp([space.x, space.y], axis=1) / 2 + WALL
    for tool in tools:
        tips = path[:, :3, 3] + tool.length * path[:, :3, 2]
        near = (abs(tips[:, :2] - space.centre) < half + WRIST_RADIUS).all(1)
        near &= tips[:, 2] < obstacles.highest
        for index in np.flatnonzero(near[:-1] | near[1:]):
            for pose in kinematics.interpolate(path[index], path[index + 1], np.linspace(0, 1, 5)):
                points = obstacles.skin(tool, pose[:3, :3], pose[:3, 3] + tool.length * pose[:3, 2])
                over_bin = (abs(points[:, :2] - space.centre) < half).all(1)
                if (obstacles.depth(points[over_bin]) > TOLERANCE).any():
                    raise Refused("on its way home or to the rack, the tool would hit something")


def _check_links(angles: list[Array], boxes: Iterable[Box], obstacles: Obstacles | None) -> None:
    links, centres, radii = link_spheres()
    poses = np.array([kinematics.link_poses(each) for each in angles])[:, links]
    points = np.einsum("nsij,sj->nsi", poses[..., :3, :3], centres) + poses[..., :3, 3]
    for box in boxes:
        if (np.linalg.norm(_gaps(points, box), axis=-1) < radii + STEP / 2).any():
            raise Refused(f"the arm would enter {_named(box)}")
    # The arm's foot may itself be in view, and its wrist counts as a part of the tool.
    forearm = np.isin(links, FOREARM)
    under = points[:, forearm, None] + radii[forearm, None, None] * UNDERSIDE
    if obstacles and (obstacles.depth(under) > TOLERANCE).any():
        raise Refused("the arm would touch a wall, or enter space that was not seen to be free")


def _check_keep_out(path: Array, tools: Collection[Tool], move: Move, box: Box) -> None:
    flanges, axes, load = path[:, :3, 3], path[:, :3, 2], move.load
    for tool in tools:
        discs = [
            (tool.length - up, solid.reach)
            for solid in tool_solids(tool)
            for up in np.arange(solid.start, solid.end, STEP)
        ]
        along, radius = np.transpose(discs)[:, :, None, None]
        # With the half step, a box thinner than a step cannot slip between samples.
        margin = radius * np.sqrt(np.maximum(1 - axes**2, 0)) + STEP / 2
        if (_gaps(flanges + along * axes, box) <= margin).all(-1).any():
            raise Refused(f"the tool would enter {_named(box)}")
        tips = flanges + tool.length * axes
        gaps = _gaps(tips, box)
        touches = (np.linalg.norm(gaps, axis=1) < load.reach) & (tips[:, 2] - load.hang < box.z[1])
        if move.in_heap:  # It leaves the heap as it lay, and only goes up.
            touches &= (np.hypot(*gaps[:, :2].T) < load.radius) & (box.z[1] > tips[0, 2])
        if touches.any():
            raise Refused(f"the load would enter {_named(box)}")


def _gaps(points: Array, box: Box) -> Array:
    """From (..., 3) points to the box, along each axis."""
    low, high = np.transpose([box.x, box.y, box.z])
    return np.maximum(np.maximum(low - points, points - high), 0)


def _named(box: Box) -> str:
    return f"the keep-out box x={box.x} y={box.y} z={box.z}"
