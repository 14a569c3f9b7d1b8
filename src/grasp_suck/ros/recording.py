"""One bag per episode: each attempt, with the frame that it was chosen from."""

import contextlib
import fcntl
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import rosbag
import rospy
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from grasp_suck.actions import Action, Attempt, Situation
from grasp_suck.errors import StorageError
from grasp_suck.loop import Ending, Observer
from grasp_suck.perception.frame import Capture, Frame
from grasp_suck.robot.cell import Cell
from grasp_suck.ros import images, messages
from grasp_suck.ros.services import serve
from grasp_suck.runs.folder import EPISODE
from grasp_suck.runs.frames import depth_counts, save_frame

ATTEMPTS = "attempts"
CAMERA_FRAME = "recorded_camera"
START_OF_MOTION = 0.04
ACTIVE = ".active"


class Recorder(Observer):
    """Writes the bags into `folder`, and the frames that the run keeps beside it."""

    def __init__(self, folder: Path, cell: Cell) -> None:
        self._folder, self._cell = folder, cell
        self._lock = threading.Lock()
        self._open: tuple[Any, BinaryIO, Path] | None = None
        self._enabled, self._episode = True, ""
        self._pending: Attempt | None = None
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[Any] = self._writer.submit(int)  # Nothing, so far.
        serve("autonomous_recording_node/start_recording", Trigger, lambda _: self._enable(True))
        serve("autonomous_recording_node/stop_recording", Trigger, lambda _: self._enable(False))

    def on_start(self, episode: str) -> None:
        self._episode = episode

    def on_action(self, situation: Situation, action: Action) -> None:
        self._write_pending()

    def on_attempt(self, attempt: Attempt) -> None:
        """A large frame takes a while to write, so that waits until the arm is moving again."""
        self._pending = attempt

    def on_end(self, ending: Ending) -> None:
        try:
            self._write_pending(delay=0)
            self._writing.result()
        finally:
            self._writing = self._writer.submit(int)
            with self._lock, self._naming_the_bag():
                self._close()

    def _write_pending(self, delay: float = START_OF_MOTION) -> None:
        pending, self._pending = self._pending, None
        self._writing.result()  # A failed write, as on a full disk, is raised here.
        if pending:
            self._writing = self._writer.submit(self._write, pending, delay)

    def _write(self, attempt: Attempt, delay: float) -> None:
        time.sleep(delay)
        save_frame(self._folder.parent, attempt)
        with self._lock, self._naming_the_bag():
            if not self._enabled:
                return
            bag, file, _ = self._open = self._open or self._create()
            stamp = rospy.Time.from_sec(attempt.stamp)
            frame = self._frame_messages(attempt.capture, stamp) if attempt.capture else {}
            for topic, message in frame.items():
                bag.write(topic, message, stamp)
            bag.write(ATTEMPTS, messages.from_attempt(attempt), stamp)
            bag.flush()  # Ends the chunk, so that a crash loses none of it.
            file.flush()

    @contextlib.contextmanager
    def _naming_the_bag(self) -> Iterator[None]:
        """On a full disk, all that roslz4 says is 'error compressing'."""
        try:
            yield
        except OSError as error:
            message = (
                f"disk: cannot write a bag in {self._folder} ({error}); look at its free space"
            )
            raise StorageError(message) from error

    def _frame_messages(self, capture: Capture, stamp: Any) -> dict[str, Any]:
        camera = self._cell.config.camera
        header = Header(stamp=stamp, frame_id=CAMERA_FRAME)
        pose = {
            "/tf": TFMessage(
                [messages.transform(capture.T_base_camera, camera.base_frame, CAMERA_FRAME, stamp)]
            )
        }
        if not isinstance(capture, Frame):
            seen = capture.cloud()
            return pose | {
                camera.cloud_topic or "cloud": images.from_points(seen.points, seen.colors, header)
            }
        counts = depth_counts(capture.depth, camera.depth_scale)
        return pose | {
            camera.info_topic: images.from_intrinsics(
                capture.intrinsics, capture.depth.shape, header
            ),
            camera.color_topic: images.from_image(capture.color, header),
            camera.depth_topic: images.from_image(counts, header),
        }

    def _create(self) -> tuple[Any, BinaryIO, Path]:
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / f"{self._episode}.bag"
        if path.exists():  # Recording was stopped and started again within the episode.
            path = path.with_stem(f"{self._episode}-{time.time_ns()}")
        file = path.with_name(path.name + ACTIVE).open("x+b")
        fcntl.flock(file, fcntl.LOCK_EX)  # Another cell of a fleet must not take it for a leftover.
        return rosbag.Bag(file, "w", compression=rosbag.Compression.LZ4), file, path

    def _close(self) -> None:
        opened, self._open = self._open, None
        if opened:
            bag, file, path = opened
            with file, contextlib.closing(bag):
                pass
            with contextlib.suppress(FileNotFoundError):
                Path(file.name).rename(path)

    def _enable(self, enabled: bool) -> None:
        with self._lock:
            self._enabled = enabled
            if not enabled:
                self._close()


def repair_bags(folder: Path) -> None:
    """Indexes the bags that a crash left open. The user's own are left alone."""
    for path in folder.glob(f"{EPISODE}*.bag{ACTIVE}"):
        if path.with_suffix("").exists():
            continue
        with path.open("r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            try:
                with rosbag.Bag(file, "a", allow_unindexed=True) as bag:
                    for _ in bag.reindex():
                        pass
                    count = bag.get_message_count()
            except Exception as error:  # A cut can fall anywhere, and rosbag raises what it meets.
                rospy.logdebug("%s: %s", path, error)
                count = 0
        if count:
            path.rename(path.with_suffix(""))
            rospy.logwarn("repaired %s, which was left open", path.with_suffix(""))
        else:
            path.rename(path.with_suffix(".unreadable"))
            rospy.logwarn("%s holds no whole attempt; the run's database is not affected", path)
