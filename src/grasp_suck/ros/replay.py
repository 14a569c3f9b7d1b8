"""The camera frames in any bag."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import rospy
import tf2_py

from grasp_suck.arrays import Pose
from grasp_suck.config import Camera, Config
from grasp_suck.errors import InputError
from grasp_suck.perception.camera_files.poses import load_pose
from grasp_suck.perception.diagnosis import check_consistent
from grasp_suck.perception.frame import Capture
from grasp_suck.ros import images, messages
from grasp_suck.ros.bags import open_bag

SAME_FRAME = 0.02  # Seconds between the stamps of colour and depth.
# Where a bag lacks a default topic: those of the RealSense Viewer, and the driver's raw depth.
INSTEAD = {
    Camera().info_topic: ["Color_0/info/camera_info"],
    Camera().color_topic: ["Color_0/image/data"],
    Camera().depth_topic: ["Depth_0/image/data", "camera/depth/image_rect_raw"],
}


def read_captures(path: Path, config: Config, period: float) -> Iterator[tuple[float, Capture]]:
    """At most one frame every `period` seconds, with its time in the bag."""
    with open_bag(path) as bag:
        for number, (time, capture) in enumerate(CameraBag(bag, config.camera).captures(period)):
            if number == 0:
                check_consistent(capture, config.workspace)
            yield time, capture


class CameraBag:
    def __init__(self, bag: Any, camera: Camera) -> None:
        self._bag, self._camera = bag, camera
        self._present = list(bag.get_type_and_topic_info().topics)
        names = [camera.info_topic, camera.color_topic, camera.depth_topic]
        names = [camera.cloud_topic] if camera.cloud_topic else names
        self._topics = [self._topic(name) for name in names]
        self._pose = load_pose(camera.pose, camera.base_frame) if camera.pose else None

    def captures(self, period: float) -> Iterator[tuple[float, Capture]]:
        topics, camera = self._topics, self._camera
        latest: dict[str, Any] = {}
        due = -np.inf
        for topic, message, time in self._bag.read_messages(topics):
            latest[topic] = message
            if len(latest) < len(topics) or time.to_sec() < due:
                continue
            capture: Capture
            if camera.cloud_topic:
                capture = images.to_cloud(message, self._pose_of(message), camera.cloud_scale)
            else:
                info, color, depth = (latest[topic] for topic in topics)
                if abs((color.header.stamp - depth.header.stamp).to_sec()) > SAME_FRAME:
                    continue
                pose, own = self._pose_of(color), self._depth_camera(color, depth)
                capture = images.to_frame(color, depth, info, pose, self._scale, own, topics[1])
                latest = {topics[0]: info}
            due = time.to_sec() + period
            yield time.to_sec(), capture

    def _topic(self, name: str) -> str:
        """The bag may have been recorded in any namespace."""
        for each in (name, *INSTEAD.get(name, ())):
            matches = [own for own in self._present if f"/{own}".endswith(f"/{each.lstrip('/')}")]
            if matches:
                break
        if len(matches) != 1:
            raise InputError(
                f"{self._bag.filename} has no one topic {name}; "
                f"set camera.*_topic to one of {', '.join(self._present)}"
            )
        return str(matches[0])

    def _first(self, pattern: str) -> Any:
        """The first message on a topic that matches, or None."""
        topics = [topic for topic in self._present if re.fullmatch(pattern, topic)]
        return next(self._bag.read_messages(topics)).message if topics else None

    @cached_property
    def _scale(self) -> float:
        """The Viewer records the sensor's own, which on a D405 or an L515 is no millimetre."""
        sensor = re.escape(self._topics[2].rsplit("/", 3)[0])
        stated = self._first(f"{sensor}/option/Depth.Units/value")
        return float(stated.data) if stated else self._camera.depth_scale

    @cached_property
    def _depth_info(self) -> Any:
        topic = images.info_topic_of(self._topics[2])
        return None if topic == self._topics[0] else self._first(re.escape(topic))

    @cached_property
    def _viewer_extrinsics(self) -> Pose:
        """T_color_depth. The Viewer stores the transform to each stream from a shared frame."""
        streams = (re.escape(topic.removesuffix("/image/data")) for topic in self._topics[1:])
        found = (self._first(rf"{stream}/tf/\d+") for stream in streams)
        color, depth = (messages.to_pose(each) if each else np.eye(4) for each in found)
        return color @ np.linalg.inv(depth)

    def _depth_camera(self, color: Any, depth: Any) -> images.DepthCamera | None:
        if self._depth_info is None:
            return None
        lens = images.to_intrinsics(self._depth_info, self._topics[2])
        if color.header.frame_id == depth.header.frame_id:  # The Viewer calls every frame "0".
            return images.DepthCamera(lens, self._viewer_extrinsics)
        advice = "record /tf_static too, or depth that is aligned to the colour image"
        frames = color.header.frame_id, depth.header.frame_id
        return images.DepthCamera(lens, self._look_up(*frames, rospy.Time(), advice))

    def _pose_of(self, message: Any) -> Pose:
        if self._pose is not None:
            return self._pose
        frames = self._camera.base_frame, message.header.frame_id
        return self._look_up(*frames, message.header.stamp, "give --camera-pose")

    def _look_up(self, parent: str, child: str, stamp: Any, advice: str) -> Pose:
        try:
            found = self._tf.lookup_transform_core(parent, child, stamp)
        except tf2_py.TransformException as error:
            raise InputError(
                f"the bag's TF has no pose of {child} in {parent}; {advice}"
            ) from error
        return messages.to_pose(found.transform)

    @cached_property
    def _tf(self) -> Any:
        buffer = tf2_py.BufferCore(rospy.Duration(10**8))
        for topic, message, _ in self._bag.read_messages(["/tf", "/tf_static", "tf", "tf_static"]):
            store = (
                buffer.set_transform_static if topic.endswith("static") else buffer.set_transform
            )
            for each in message.transforms:  # tf2 refuses the classes that rosbag makes.
                where = each.header.frame_id, each.child_frame_id, each.header.stamp
                store(messages.transform(messages.to_pose(each.transform), *where), "bag")
        return buffer
