"""Reading bags: statistics, video, and recorded camera frames."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rosbag
import rospy
import tf2_py

from grasp_suck.actions import PUSH, Attempt, Outcome
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.loading import load_pose
from grasp_suck.pictures import attempt_picture
from grasp_suck.ros import images, messages

FRAMES_PER_SECOND = 10
HOLD = 8  # Video frames for each attempt.


@contextlib.contextmanager
def _open(path: Path) -> Iterator[Any]:
    try:
        with rosbag.Bag(str(path)) as bag:
            yield bag
    except rosbag.ROSBagUnindexedException as error:
        raise InputError(f"{path} was not closed; repair it with `rosbag reindex`") from error
    except (rosbag.ROSBagException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read the bag {path}: {error}") from error


def read_attempts(path: Path) -> Iterator[Attempt]:
    with _open(path) as bag:
        found = bag.read_messages(
            connection_filter=lambda _topic, kind, *_: kind == "grasp_suck/Attempt"
        )
        yield from (messages.to_attempt(message) for _, message, _ in found)


def statistics(paths: list[Path]) -> dict[str, Any]:
    counts = Counter((a.action.head, str(a.outcome)) for path in paths for a in read_attempts(path))
    outcomes: Counter[str] = Counter()
    per_tool: dict[str, dict[str, int]] = {}
    for (head, outcome), count in sorted(counts.items()):
        outcomes[outcome] += count
        per_tool.setdefault(head, {})[outcome] = count
    picks = sum(
        count
        for (head, outcome), count in counts.items()
        if head != PUSH and outcome != Outcome.UNKNOWN
    )
    successes = outcomes[Outcome.SUCCESS]
    return {
        "attempts": outcomes.total(),
        "successes": successes,
        "success_rate": successes / picks if picks else None,
        "per_tool": per_tool,
    }


def write_video(paths: list[Path], video: Path, config: Config) -> None:
    writer = None
    for attempt in (attempt for path in paths for attempt in read_attempts(path)):
        picture = attempt_picture(attempt, config)
        if writer is None:
            size = (picture.shape[1] // 2 * 2, picture.shape[0] // 2 * 2)
            writer = cv2.VideoWriter(
                str(video), cv2.VideoWriter.fourcc(*"mp4v"), FRAMES_PER_SECOND, size
            )
            if not writer.isOpened():
                raise InputError(f"cannot write the video {video}; give a name that ends in .mp4")
        for _ in range(HOLD):
            writer.write(cv2.resize(np.ascontiguousarray(picture[..., ::-1]), size))
    if writer is None:
        raise InputError("the bags hold no attempts to make a video of")
    writer.release()


def read_captures(path: Path, config: Config, period: float) -> Iterator[tuple[float, Capture]]:
    """At most one frame every `period` seconds, with its time in the bag."""
    camera = config.camera
    names = (
        [camera.cloud_topic]
        if camera.cloud_topic
        else [camera.info_topic, camera.color_topic, camera.depth_topic]
    )
    with _open(path) as bag:
        present = list(bag.get_type_and_topic_info().topics)
        topics = []
        for name in names:
            if (
                len(matches := [t for t in present if f"/{t}".endswith(f"/{name.lstrip('/')}")])
                != 1
            ):
                raise InputError(
                    f"{path} has no one topic {name}; set camera.*_topic to one of "
                    f"{', '.join(present)}"
                )
            topics += matches
        pose_of = _pose_source(bag, config)
        latest: dict[str, Any] = {}
        due = -np.inf
        for topic, message, time in bag.read_messages(topics):
            latest[topic] = message
            if len(latest) < len(topics) or time.to_sec() < due:
                continue
            *others, ranges = (latest[topic] for topic in topics)
            if others and abs((others[1].header.stamp - ranges.header.stamp).to_sec()) > 0.02:
                continue
            due, pose = time.to_sec() + period, pose_of(ranges.header)
            for used in topics[-2:]:
                del latest[used]
            if others:
                yield (
                    time.to_sec(),
                    images.to_frame(others[1], ranges, others[0], pose, camera.depth_scale),
                )
            else:
                yield time.to_sec(), images.to_cloud(ranges, pose)


def _pose_source(bag: Any, config: Config) -> Any:
    if config.camera.pose:
        pose = load_pose(config.camera.pose)
        return lambda _header: pose
    buffer = tf2_py.BufferCore(rospy.Duration(10**8))
    for topic, message, _ in bag.read_messages(["/tf", "/tf_static", "tf", "tf_static"]):
        for each in message.transforms:
            store = (
                buffer.set_transform_static if topic.endswith("static") else buffer.set_transform
            )
            pose = messages.to_pose(each.transform)
            store(
                messages.transform(
                    pose, each.header.frame_id, each.child_frame_id, each.header.stamp
                ),
                "bag",
            )

    def look_up(header: Any) -> Any:
        try:
            return messages.to_pose(
                buffer.lookup_transform_core(
                    config.camera.base_frame, header.frame_id, header.stamp
                ).transform
            )
        except tf2_py.TransformException as error:
            raise InputError(
                f"the bag's TF has no pose of {header.frame_id}; give --camera-pose"
            ) from error

    return look_up
