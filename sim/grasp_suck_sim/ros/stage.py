"""What the simulator and the twin share: the world behind a lock, its camera, and an operator."""

import contextlib
import math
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
from grasp_suck.actions import Outcome
from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import DeviceFault, InputError
from grasp_suck.ros import images, messages
from grasp_suck.ros.node import stopping
from grasp_suck.ros.recording import ATTEMPTS
from grasp_suck.ros.services import Client, serve
from grasp_suck.ros.settings import setting
from grasp_suck_sim.objects.item import Surface
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed

OPTICAL_FRAME = "camera_color_optical_frame"
SETTLE = 0.025  # An arm that has stood this long is waiting for a picture.
IDLE_PERIOD = 1.0
BURST, BURST_PERIOD = 8, 0.01
MAX_FAULTS = 5


class Stage:
    """The `Arm`, `Vacuum` and `Fingers` devices, safe to call from any thread."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.frozen = ""  # 'silent' sends no frames; 'cached' repeats the last with new stamps.
        self.props: Callable[[], list[tuple[Surface, Pose]]] = list
        self._lock = threading.Lock()
        self._moved = threading.Event()
        self._refills = 0
        self._failure: Exception | None = None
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
        with self._working():
            self.simulation.arm.switch(on)

    grip = switch

    def read(self) -> int:
        with self._lock:
            return self.simulation.arm.read()

    def change(self, work: Callable[[], object]) -> None:
        """Changes the world between two moves."""
        with self._working():
            work()

    def refill(self, attempts: int, count: int | None = None) -> None:
        with self._working():
            self._placed_before += len(self.simulation.world.placed)
            self.simulation.refill(
                bin_seed(Purpose.TRAINING, setting("seed", 0), attempts * 1000 + self._refills),
                count,
            )
            self._refills += 1

    def attend(self, start: bool, mend: bool = False) -> None:
        """Does what an operator would: confirms the tool, fills the bin, and presses go.

        With `mend`, a fault such as a crash gets a new bin too, unless nothing else ever happens.
        """
        faults: list[str] = []

        def on_attempt(attempt: Any) -> None:
            if attempt.outcome != Outcome.UNKNOWN:
                faults.clear()

        def on_status(status: Any) -> None:
            first = status.state == msg.Status.NOT_STARTED
            fault = mend and status.state == msg.Status.FAULT and "disk" not in status.message
            if not (first or fault or status.state in (msg.Status.REFILL, msg.Status.STUCK)):
                return
            try:
                faults.extend([status.message] * fault)
                if len(faults) >= MAX_FAULTS:
                    raise DeviceFault(f"{len(faults)} faults in a row; the last: {faults[-1]}")
                self.refill(status.attempts)
                if (first or fault) and (tool := self.simulation.arm.tool):
                    Client("arm", "agent_server_node/confirm_tool", srv.SetText, 10)(tool.name)
                if start or not first:
                    Client("executor", "executor/resume", Trigger, 10)()
                    time.sleep(0.05)
                    self._moved.set()
            except (DeviceFault, InputError) as error:
                self._failure = error

        rospy.Subscriber(ATTEMPTS, msg.Attempt, on_attempt, queue_size=10)
        rospy.Subscriber("executor/status", msg.Status, on_status, queue_size=10)

    def film(self) -> None:
        """Publishes frames until shutdown.

        Rendering is dear, so they come when the arm comes to rest, and for a moment after.
        """
        topics, rng = self.simulation.config.camera, np.random.default_rng(setting("seed", 0))
        color = rospy.Publisher(topics.color_topic, Image, queue_size=1)
        depth = rospy.Publisher(topics.depth_topic, Image, queue_size=1)
        info = rospy.Publisher(topics.info_topic, CameraInfo, queue_size=1, latch=True)
        tf = rospy.Publisher("/tf", TFMessage, queue_size=10)
        frame, burst = None, 0
        while not stopping.is_set():
            if self._failure:
                raise self._failure
            asked = self._moved.wait(BURST_PERIOD if burst else IDLE_PERIOD)
            burst = BURST if asked else max(burst - 1, 0)
            self._moved.clear()
            if self._moved.wait(SETTLE) or self._lock.locked() or self.frozen == "silent":
                continue
            with self._lock:
                header = Header(stamp=rospy.Time.now(), frame_id=OPTICAL_FRAME)
                camera, surfaces = self.simulation.camera, self.simulation.surfaces() + self.props()
                finishes = self.simulation.finishes()
                if not self._is_waiting_for_a_frame() and (asked or burst):
                    burst = 0
                    continue
            frames = topics.base_frame, OPTICAL_FRAME
            tf.publish([messages.transform(camera.calibrated_pose, *frames, header.stamp)])
            if frame is None or not self.frozen:
                frame = camera.render(surfaces, rng, finishes)
            info.publish(images.from_intrinsics(frame.intrinsics, frame.depth.shape, header))
            color.publish(images.from_image(frame.color, header))
            counts = np.rint(frame.depth / topics.depth_scale).astype(np.uint16)
            depth.publish(images.from_image(counts, header))

    def _is_waiting_for_a_frame(self) -> bool:
        """At home or at an inspection pose, as against on its way."""
        config, arm = self.simulation.config, self.simulation.arm
        joints, flange = arm.state()
        at_home = abs(np.degrees(joints) - config.motion.home).max() < 0.1
        if at_home or self.props() or arm.tool is None:
            return True
        tip = flange[:3, 3] + arm.tool.tool.length * flange[:3, 2]
        over_the_bin = tip[2] > config.workspace.z[0] + config.workspace.wall_height
        return bool(over_the_bin and math.dist(tip[:2], config.motion.place[:2]) > 0.01)

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        finally:
            self._moved.set()
