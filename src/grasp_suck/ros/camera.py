"""The `Camera` device on standard topics."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import rospy
import tf2_ros
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from grasp_suck.arrays import Pose
from grasp_suck.config import Camera
from grasp_suck.errors import DeviceFault
from grasp_suck.perception.camera_files.poses import load_pose
from grasp_suck.perception.frame import Capture
from grasp_suck.ros import images, messages
from grasp_suck.ros.node import stopping

BUFFER_BYTES = 2**26  # It must hold a whole message, or rospy lets old frames queue up.
SYNCHRONIZED = 1.0  # Stamps at most this far behind their arrival are taken to be on our clock.
UNKNOWN_LATENCY = 0.2
TF_PATIENCE = 2  # Seconds, in which a new listener also connects.


@dataclass
class Stream:
    """The latest message of a topic, and how far its stamps trail their arrival."""

    message: Any = None
    previous: Any = None
    arrival: float = 0.0
    lags: deque[float] = field(default_factory=lambda: deque(maxlen=60))

    def take(self, message: Any, now: float) -> None:
        stamp = message.header.stamp
        if self.message is not None:
            if stamp < self.message.header.stamp:
                self.lags.clear()  # The camera's clock jumped back.
            elif stamp == self.message.header.stamp and not stamp.is_zero():
                return
        self.previous, self.message, self.arrival = self.message, message, now
        self.lags.append(now - stamp.to_sec())

    def taken_after(self, moment: float) -> bool:
        """With a camera clock that has drifted, the quickest recent frame gives its offset."""
        if self.message is None or self.arrival <= moment:
            return False
        stamp, lag = self.message.header.stamp, min(self.lags)
        if stamp.is_zero():
            return self.arrival > moment + UNKNOWN_LATENCY
        return bool(
            stamp.to_sec() + (0 if 0 <= lag <= SYNCHRONIZED else lag - UNKNOWN_LATENCY) > moment
        )


class RosCamera:
    def __init__(self, settings: Camera, calibrated: bool = True) -> None:
        """Uncalibrated, its frames carry an identity pose."""
        self._settings, self._calibrated = settings, calibrated
        self._changed = threading.Condition()
        kinds = {settings.color_topic: Image, settings.depth_topic: Image}
        if settings.cloud_topic:
            kinds = {settings.cloud_topic: PointCloud2}
        self._streams = {topic: Stream() for topic in kinds}
        self._infos: dict[str, Any] = {}
        self._depth_info = images.info_topic_of(settings.depth_topic)
        self.arrival = 0.0  # Of the latest capture, in seconds since 1970.
        for topic in () if settings.cloud_topic else {settings.info_topic, self._depth_info}:
            rospy.Subscriber(topic, CameraInfo, self._receive, topic, queue_size=1)
        for topic, kind in kinds.items():
            rospy.Subscriber(
                topic,
                kind,
                self._receive,
                topic,
                queue_size=1,
                buff_size=BUFFER_BYTES,
                tcp_nodelay=True,
            )
        self._tf, self._listener = tf2_ros.Buffer(debug=False), None
        if calibrated and settings.pose is None:
            self._listener = tf2_ros.TransformListener(self._tf)
        rospy.on_shutdown(self._wake)

    def capture(self) -> Capture:
        settings, began = self._settings, time.time()

        def late() -> list[str]:
            topics = [topic for topic, own in self._streams.items() if not own.taken_after(began)]
            return topics or [topic for topic in self._needed_infos() if topic not in self._infos]

        with self._changed:
            self._changed.wait_for(lambda: stopping.is_set() or not late(), settings.timeout)
            if topics := late():
                raise DeviceFault(
                    f"camera: no new frame on {rospy.resolve_name(topics[0])} within "
                    f"{settings.timeout:g} s"
                )
            *color, ranges = (stream.message for stream in self._streams.values())
            self.arrival = max(stream.arrival for stream in self._streams.values())
            before = list(self._streams.values())[-1].previous
        # A sensor's noise never repeats, so equal data is a driver serving a cached frame.
        if before is not None and before.data == ranges.data:
            raise DeviceFault("camera: it is frozen, and sends the same depth again and again")
        if settings.cloud_topic:
            return images.to_cloud(ranges, self._pose(ranges.header), settings.cloud_scale)
        return images.to_frame(
            color[0],
            ranges,
            self._infos[settings.info_topic],
            self._pose(color[0].header),
            settings.depth_scale,
            self._depth_camera(color[0].header.frame_id, ranges.header.frame_id),
            settings.color_topic,
        )

    def _needed_infos(self) -> list[str]:
        """Aligned depth often comes without a camera_info of its own."""
        if self._settings.cloud_topic:
            return []
        latest = [stream.message for stream in self._streams.values()]
        grids = {(image.header.frame_id, image.width, image.height) for image in latest}
        return [self._settings.info_topic, self._depth_info][: len(grids)]

    def _depth_camera(self, color_frame: str, depth_frame: str) -> images.DepthCamera | None:
        info = self._infos.get(self._depth_info)
        if info is None or self._depth_info == self._settings.info_topic:
            return None
        T_color_depth = np.eye(4)
        if color_frame != depth_frame:
            advice = "use depth that is aligned to the colour image"
            T_color_depth = self._look_up(color_frame, depth_frame, rospy.Time(), advice)
        return images.DepthCamera(
            images.to_intrinsics(info, self._settings.depth_topic), T_color_depth
        )

    def _pose(self, header: Any) -> Pose:
        base = self._settings.base_frame
        if not self._calibrated:
            return np.eye(4)
        if self._settings.pose:
            return load_pose(self._settings.pose, base)
        advice = "run `grasp-suck calibrate` and set camera.pose"
        return self._look_up(base, header.frame_id, header.stamp, advice)

    def _look_up(self, parent: str, child: str, stamp: Any, advice: str) -> Pose:
        self._listener = self._listener or tf2_ros.TransformListener(self._tf)
        try:
            found = self._tf.lookup_transform(parent, child, stamp, rospy.Duration(TF_PATIENCE))
        except tf2_ros.TransformException as error:
            raise DeviceFault(f"camera: TF has no pose of {child} in {parent}; {advice}") from error
        return messages.to_pose(found.transform)

    def _receive(self, message: Any, topic: str) -> None:
        with self._changed:
            if topic in self._streams:
                self._streams[topic].take(message, time.time())
            else:
                self._infos[topic] = message
            self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
