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
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.loading import load_pose
from grasp_suck.ros import images, messages
from grasp_suck.ros.node import stopping

BUFFER_BYTES = 2**26  # It must hold a whole message, or rospy lets old frames queue up.
SYNCHRONIZED = 1.0  # Stamps at most this far behind their arrival are taken to be on our clock.
UNKNOWN_LATENCY = 0.2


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
        self._info: Any = None
        self.arrival = 0.0  # Of the latest capture, in seconds since 1970.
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
        if not settings.cloud_topic:
            rospy.Subscriber(settings.info_topic, CameraInfo, self._receive, None, queue_size=1)
        if calibrated and settings.pose is None:
            self._tf = tf2_ros.Buffer(debug=False)
            self._listener = tf2_ros.TransformListener(self._tf)
        rospy.on_shutdown(self._wake)

    def capture(self) -> Capture:
        settings, began = self._settings, time.time()

        def late() -> list[str]:
            topics = [topic for topic, own in self._streams.items() if not own.taken_after(began)]
            if self._info is None and not settings.cloud_topic:
                topics.append(settings.info_topic)
            return topics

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
        pose = self._pose(ranges.header)
        if settings.cloud_topic:
            return images.to_cloud(ranges, pose)
        return images.to_frame(color[0], ranges, self._info, pose, settings.depth_scale)

    def _pose(self, header: Any) -> Pose:
        if not self._calibrated:
            return np.eye(4)
        if self._settings.pose:
            return load_pose(self._settings.pose)
        base = self._settings.base_frame
        try:
            found = self._tf.lookup_transform(
                base, header.frame_id, header.stamp, rospy.Duration(1)
            )
        except tf2_ros.TransformException as error:
            raise DeviceFault(
                f"camera: TF has no pose of {header.frame_id} in {base}; run `grasp-suck "
                "calibrate` and set camera.pose"
            ) from error
        return messages.to_pose(found.transform)

    def _receive(self, message: Any, topic: str | None = None) -> None:
        with self._changed:
            if topic:
                self._streams[topic].take(message, time.time())
            else:
                self._info = message
            self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
