"""What the simulator and the twin share: the world behind a lock, its camera, and an operator."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import rospy
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from grasp_suck import msg, srv
from grasp_suck.arrays import Array, Pose
from grasp_suck.config import Config
from grasp_suck.errors import DeviceFault, InputError
from grasp_suck.ros import images, messages
from grasp_suck.ros.node import stopping
from grasp_suck.ros.services import Client, serve
from grasp_suck.ros.settings import as_path, node_config, setting
from grasp_suck_sim.objects.item import Surface
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed

OPTICAL_FRAME = "camera_color_optical_frame"
SETTLE = 0.025  # An arm that has stood this long is waiting for a picture.
IDLE_PERIOD = 1.0


def stage_config() -> Config:
    config, objects = node_config(), rospy.get_param("~objects", "")
    if objects and objects not in ("train", "novel"):
        objects = str(as_path(objects))
    return config.changed({"sim": {"objects": objects}}) if objects else config


class Stage:
    """The `Arm`, `Vacuum` and `Fingers` devices, safe to call from any thread."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.frozen = ""  # 'silent' sends no frames; 'cached' repeats the last with new stamps.
        self.props: Callable[[], list[tuple[Surface, Pose]]] = list
        self._lock = threading.Lock()
        self._moved = threading.Event()
        self._refills = 0
        self._placed_before = 0
        serve("~refill", Trigger, lambda _: self.refill(self._refills))

    @property
    def placed(self) -> int:
        """The truth: objects that reached the place bin since the start."""
        return self._placed_before + len(self.simulation.world.placed)

    def move_linear(self, flange: Pose, speed: float) -> None:
        with self._working():
            self.simulation.arm.move_linear(flange, speed)

    def follow(self, path: Callable[[Array], Array], speed: float) -> None:
        with self._working():
            self.simulation.arm.follow(path, speed)

    def move_joints(self, joints: Array, speed: float) -> None:
        with self._working():
            self.simulation.arm.move_joints(joints, speed)

    def state(self) -> tuple[Array, Pose]:
        return self.simulation.arm.state()

    def switch(self, on: bool) -> None:
        with self._lock:
            self.simulation.arm.switch(on)

    grip = switch

    def read(self) -> int:
        with self._lock:
            return self.simulation.arm.read()

    def refill(self, attempts: int, count: int | None = None) -> None:
        with self._working():
            self._placed_before += len(self.simulation.world.placed)
            self.simulation.refill(
                bin_seed(Purpose.TRAINING, setting("seed", 0), attempts * 1000 + self._refills),
                count,
            )
            self._refills += 1

    def attend(self, start: bool) -> None:
        """Does what an operator would: confirms the tool, fills the bin, and presses go."""

        def on_status(status: Any) -> None:
            first = status.state == msg.Status.NOT_STARTED
            if not first and status.state not in (msg.Status.REFILL, msg.Status.STUCK):
                return
            try:
                self.refill(status.attempts)
                if first and (tool := self.simulation.arm.tool):
                    Client("arm", "agent_server_node/confirm_tool", srv.SetText, 10)(tool.name)
                if start or not first:
                    Client("executor", "executor/resume", Trigger, 10)()
                    time.sleep(0.05)
                    self._moved.set()
            except (DeviceFault, InputError) as error:
                if not stopping.is_set():
                    rospy.logfatal("%s", error)
                    rospy.signal_shutdown("the bin cannot be filled")

        rospy.Subscriber("executor/status", msg.Status, on_status, queue_size=10)

    def film(self) -> None:
        """Publishes frames until shutdown.

        Rendering is dear, so they come when the arm comes to rest.
        """
        topics, rng = self.simulation.config.camera, np.random.default_rng(setting("seed", 0))
        color = rospy.Publisher(topics.color_topic, Image, queue_size=1)
        depth = rospy.Publisher(topics.depth_topic, Image, queue_size=1)
        info = rospy.Publisher(topics.info_topic, CameraInfo, queue_size=1, latch=True)
        tf = rospy.Publisher("/tf", TFMessage, queue_size=10)
        frame = None
        while not stopping.is_set():
            asked = self._moved.wait(IDLE_PERIOD)
            self._moved.clear()
            if self._moved.wait(SETTLE) or self._lock.locked() or self.frozen == "silent":
                continue
            with self._lock:
                header = Header(stamp=rospy.Time.now(), frame_id=OPTICAL_FRAME)
                camera, surfaces = self.simulation.camera, self.simulation.surfaces() + self.props()
                if asked and not self._tool_is_raised():
                    continue
            frames = topics.base_frame, OPTICAL_FRAME
            tf.publish([messages.transform(camera.calibrated_pose, *frames, header.stamp)])
            if frame is None or not self.frozen:
                frame = camera.render(surfaces, rng)
            info.publish(images.from_intrinsics(frame.intrinsics, frame.depth.shape, header))
            color.publish(images.from_image(frame.color, header))
            counts = np.rint(frame.depth / topics.depth_scale).astype(np.uint16)
            depth.publish(images.from_image(counts, header))

    def _tool_is_raised(self) -> bool:
        """At home or at an inspection pose, as against on its way."""
        config, arm = self.simulation.config, self.simulation.arm
        joints, flange = arm.state()
        at_home = abs(np.degrees(joints) - config.motion.home).max() < 0.1
        if at_home or self.props() or arm.tool is None:
            return True
        tip = flange[2, 3] - arm.tool.tool.length - config.workspace.z[0]
        return bool(0.01 < config.motion.travel_height - tip < 0.05)

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        finally:
            self._moved.set()
