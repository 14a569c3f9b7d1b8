"""The camera frames in any bag."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rospy
import tf2_py

from grasp_suck.arrays import Pose
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.loading import load_pose
from grasp_suck.ros import images, messages
from grasp_suck.ros.bags import open_bag

SAME_FRAME = 0.02  # Seconds between the stamps of colour and depth.


def read_captures(path: Path, config: Config, period: float) -> Iterator[tuple[float, Capture]]:
    """At most one frame every `period` seconds, with its time in the bag."""
    camera = config.camera
    names = [camera.info_topic, camera.color_topic, camera.depth_topic]
    names = [camera.cloud_topic] if camera.cloud_topic else names
    with open_bag(path) as bag:
        topics, pose_of = [_topic(bag, name) for name in names], _pose_source(bag, config)
        latest: dict[str, Any] = {}
        due = -np.inf
        for topic, message, time in bag.read_messages(topics):
            latest[topic] = message
            if len(latest) < len(topics) or time.to_sec() < due:
                continue
            capture: Capture
            if camera.cloud_topic:
                capture = images.to_cloud(message, pose_of(message.header))
            else:
                info, color, depth = (latest[topic] for topic in topics)
                if abs((color.header.stamp - depth.header.stamp).to_sec()) > SAME_FRAME:
                    continue
                pose = pose_of(depth.header)
                capture = images.to_frame(color, depth, info, pose, camera.depth_scale)
                latest = {topics[0]: info}
            due = time.to_sec() + period
            yield time.to_sec(), capture


def _topic(bag: Any, name: str) -> str:
    """The bag may have been recorded in any namespace."""
    present = list(bag.get_type_and_topic_info().topics)
    matches = [topic for topic in present if f"/{topic}".endswith(f"/{name.lstrip('/')}")]
    if len(matches) != 1:
        raise InputError(
            f"{bag.filename} has no one topic {name}; "
            f"set camera.*_topic to one of {', '.join(present)}"
        )
    return str(matches[0])


def _pose_source(bag: Any, config: Config) -> Callable[[Any], Pose]:
    if config.camera.pose:
        pose = load_pose(config.camera.pose)
        return lambda _header: pose
    buffer = tf2_py.BufferCore(rospy.Duration(10**8))
    for topic, message, _ in bag.read_messages(["/tf", "/tf_static", "tf", "tf_static"]):
        store = buffer.set_transform_static if topic.endswith("static") else buffer.set_transform
        for each in message.transforms:  # tf2 refuses the classes that rosbag makes.
            where = each.header.frame_id, each.child_frame_id, each.header.stamp
            store(messages.transform(messages.to_pose(each.transform), *where), "bag")

    def look_up(header: Any) -> Pose:
        base, frame = config.camera.base_frame, header.frame_id
        try:
            found = buffer.lookup_transform_core(base, frame, header.stamp)
        except tf2_py.TransformException as error:
            raise InputError(f"the bag's TF has no pose of {frame}; give --camera-pose") from error
        return messages.to_pose(found.transform)

    return look_up
