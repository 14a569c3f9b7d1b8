"""Between the library's values and ROS messages."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import rospy
from geometry_msgs.msg import Point, Quaternion, Transform, TransformStamped, Vector3
from geometry_msgs.msg import Pose as PoseMessage
from pydantic import ValidationError
from scipy.spatial.transform import Rotation

from grasp_suck import msg
from grasp_suck.actions import Action, Attempt, Outcome, Primitive, Setback, Situation
from grasp_suck.arrays import Pose
from grasp_suck.cell.kinematics import make_pose
from grasp_suck.config import Config, Workspace
from grasp_suck.errors import InputError
from grasp_suck.perception.free_space import FreeSpace
from grasp_suck.perception.heightmap import Heightmap

NUMBERS = ("position", "target", "yaw", "axis", "stroke", "probability", "value")  # Of an action.


def from_pose(pose: Pose) -> Any:
    return PoseMessage(
        Point(*pose[:3, 3]), Quaternion(*Rotation.from_matrix(pose[:3, :3]).as_quat())
    )


def to_pose(message: Any) -> Pose:
    """From a Pose or a Transform."""
    p, q = (getattr(message, slot) for slot in message.__slots__)
    position, turn = (p.x, p.y, p.z), (q.x, q.y, q.z, q.w)
    if not (abs(np.linalg.norm(turn) - 1) < 0.01 and np.isfinite(position).all()):
        raise InputError("the pose is not rigid: it needs a finite position and a unit quaternion")
    return make_pose(Rotation.from_quat(turn).as_matrix(), position)


def transform(pose: Pose, parent: str, child: str, stamp: Any = None) -> Any:
    message = TransformStamped(child_frame_id=child)
    message.header.frame_id, message.header.stamp = parent, stamp or rospy.Time.now()
    message.transform = Transform(Vector3(*pose[:3, 3]), from_pose(pose).orientation)
    return message


def from_action(action: Action) -> Any:
    return msg.Action(**asdict(action) | {"primitive": str(action.primitive)})


def to_action(message: Any) -> Action:
    values: Any = {name: getattr(message, name) for name in message.__slots__}
    if message.primitive not in list(Primitive):
        raise InputError(
            f"the primitive must be one of {', '.join(Primitive)}, not '{message.primitive}'"
        )
    _check_finite("action", *(values[name] for name in NUMBERS))
    return Action(**values | {"primitive": Primitive(message.primitive)})


def from_situation(situation: Situation) -> Any:
    heightmap = situation.heightmap
    cells = msg.Heightmap(
        **heightmap.workspace.model_dump(),
        color=heightmap.color.tobytes(),
        height=heightmap.counts.ravel().tolist(),
        objects=heightmap.objects.tobytes(),
        free=heightmap.free.pack() if heightmap.free else b"",
    )
    setbacks = [msg.Setback(**asdict(setback)) for setback in situation.setbacks]
    return msg.Situation(cells, situation.mounted or "", setbacks, situation.pushes)


def to_situation(message: Any) -> Situation:
    cells = message.heightmap
    try:
        workspace = Workspace(**{name: getattr(cells, name) for name in Workspace.model_fields})
        shape = workspace.shape
        heightmap = Heightmap.from_counts(
            np.frombuffer(cells.color, np.uint8).reshape(*shape, 3),
            np.array(cells.height, np.int16).reshape(shape),
            np.frombuffer(cells.objects, np.uint8).reshape(shape) > 0,
            workspace,
            FreeSpace.unpack(free, workspace) if (free := getattr(cells, "free", b"")) else None,
        )
    except ValidationError as error:
        raise InputError(
            f"the heightmap's workspace is wrong: {error.errors()[0]['msg']}"
        ) from error
    except ValueError as error:
        raise InputError(
            "the heightmap's arrays do not match its workspace and resolution"
        ) from error
    if np.isnan(heightmap.height).all() or np.isnan(heightmap.height[heightmap.objects]).any():
        raise InputError("the heightmap has no heights, or has objects in cells that were not seen")
    setbacks = tuple(
        Setback(each.head, tuple(each.pixel), each.height, each.moved) for each in message.setbacks
    )
    _check_pixels([setback.pixel for setback in setbacks], shape)
    _check_finite("situation", [setback.height for setback in setbacks])
    return Situation(heightmap, message.mounted or None, setbacks, message.pushes)


def from_attempt(attempt: Attempt) -> Any:
    """Without its camera frame, which a bag holds on the camera's own topics."""
    return msg.Attempt(
        id=attempt.id,
        episode=attempt.episode,
        stamp=attempt.stamp,
        before=from_situation(attempt.before),
        action=from_action(attempt.action),
        outcome=str(attempt.outcome),
        detail=attempt.detail,
        after=[from_situation(attempt.after)] if attempt.after else [],
        phases=list(attempt.seconds),
        seconds=list(attempt.seconds.values()),
        source=attempt.source,
        config=attempt.config.model_dump_json() if attempt.config else "",
        pose=[] if attempt.pose is None else [from_pose(attempt.pose)],
    )


def to_attempt(message: Any) -> Attempt:
    """The messages in bags of release 0.1.0 end with `seconds`."""
    if not message.id or message.outcome not in list(Outcome):
        raise InputError(f"an attempt needs an id, and one of the outcomes {', '.join(Outcome)}")
    before, action = to_situation(message.before), to_action(message.action)
    _check_pixels([action.pixel], before.heightmap.height.shape)
    _check_finite("attempt", message.stamp, message.seconds)
    return Attempt(
        before=before,
        action=action,
        outcome=Outcome(message.outcome),
        after=to_situation(message.after[0]) if message.after else None,
        episode=message.episode,
        detail=message.detail,
        seconds=dict(zip(message.phases, message.seconds, strict=False)),
        stamp=message.stamp,
        id=message.id,
        source=getattr(message, "source", ""),
        config=_to_config(text) if (text := getattr(message, "config", "")) else None,
        pose=next(map(to_pose, getattr(message, "pose", ())), None),
    )


@lru_cache(maxsize=16)
def _to_config(text: str) -> Config:
    try:
        return Config.model_validate_json(text)
    except ValidationError as error:
        raise InputError(f"the attempt's config is wrong: {error.errors()[0]['msg']}") from error


def _check_finite(what: str, *numbers: Any) -> None:
    """Once stored, such a value would trip every later start of the run."""
    if not np.isfinite(np.hstack(numbers)).all():
        raise InputError(f"the {what} holds a number that is not finite")


def _check_pixels(pixels: list[tuple[int, int]], shape: tuple[int, ...]) -> None:
    if not all(0 <= row < shape[0] and 0 <= column < shape[1] for row, column in pixels):
        raise InputError("a pixel lies outside the heightmap")
