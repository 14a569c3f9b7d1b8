"""Depth that is not aligned to the colour: in bags, and on live topics."""

import json
import subprocess
import sys

import numpy as np
import pytest
import rosbag
import rospy
from scipy.spatial.transform import Rotation
from std_msgs.msg import Float32, Header
from support import CENTRE, CONFIG, DATA, OVERHEAD, ROOT, needs_data, ros_environment
from tf2_msgs.msg import TFMessage

from grasp_suck.cell.kinematics import make_pose
from grasp_suck.errors import InputError
from grasp_suck.perception.alignment import align_depth
from grasp_suck.perception.frame import Intrinsics, pixel_rays
from grasp_suck.perception.loading import format_matrix
from grasp_suck.ros import images, messages
from grasp_suck.ros.replay import read_captures

COLOR = Intrinsics(460, 460, 242, 178, (-0.05, 0.06, 0, 0, 0), (480, 360))
DEPTH = Intrinsics(215, 215, 210, 121, (), (424, 240))
T_COLOR_DEPTH = make_pose(Rotation.from_rotvec((0.01, -0.02, 0.01)).as_matrix(), (0.03, 0, 0.002))
PLATE = np.add(CENTRE, (0.08, 0.05))  # The middle of one that is 8 cm square, 4 cm over the floor.
STAMP = rospy.Time(1)


def render(lens, pose):
    shape = lens.size[::-1]
    rays = np.c_[pixel_rays(lens, shape), np.ones(np.prod(shape))] @ pose[:3, :3].T
    floor, top = ((height - pose[2, 3]) / rays[:, 2] for height in (0, 0.04))
    hit = (abs(pose[:2, 3] + rays[:, :2] * top[:, None] - PLATE) < 0.04).all(1)
    return np.float32(np.where(hit, top, floor)).reshape(shape)


TRUE, RAW = render(COLOR, OVERHEAD), render(DEPTH, OVERHEAD @ T_COLOR_DEPTH)


def assert_aligned(depth):
    """Only the plate's outline may differ, and the floor that it hides from the depth camera."""
    assert np.mean(abs(depth - TRUE) > 0.002) < 0.005
    found, true = (np.argwhere(abs(each - 0.46) < 0.01).mean(0) for each in (depth, TRUE))
    assert found == pytest.approx(true, abs=1)


def stream(name, frame, scale=0.001):
    """Its image and its CameraInfo."""
    header, lens = Header(stamp=STAMP, frame_id=frame), COLOR if name == "color" else DEPTH
    pixels = np.full((*TRUE.shape, 3), 99, np.uint8)
    pixels = pixels if name == "color" else np.rint(RAW / scale).astype(np.uint16)
    return images.from_image(pixels, header), images.from_intrinsics(lens, pixels.shape, header)


def driver_messages():
    topics = {"/tf_static": TFMessage([messages.transform(T_COLOR_DEPTH, "color", "depth", STAMP)])}
    for name, image in (("color", "image_raw"), ("depth", "image_rect_raw")):
        own = f"/camera/{name}/{image}", f"/camera/{name}/camera_info"
        topics |= zip(own, stream(name, name), strict=True)
    return topics


def viewer_messages():
    topics = {"/device_0/sensor_0/option/Depth Units/value": Float32(0.00025)}
    for name, place, T_stream_depth in (
        ("depth", "/device_0/sensor_0/Depth_0", np.eye(4)),
        ("color", "/device_0/sensor_1/Color_0", T_COLOR_DEPTH),
    ):
        own = f"{place}/image/data", f"{place}/info/camera_info"
        topics |= zip(own, stream(name, "0", 0.00025), strict=True)
        topics[f"{place}/tf/0"] = messages.transform(T_stream_depth, "", "", STAMP).transform
    return topics


def replayed(folder, topics):
    with rosbag.Bag(str(folder / "a.bag"), "w", "lz4") as bag:
        for topic, message in topics.items():
            bag.write(topic, message, STAMP)
    (folder / "pose.txt").write_bytes(format_matrix(OVERHEAD))
    config = CONFIG.changed({"camera": {"pose": folder / "pose.txt"}})
    ((_, frame),) = read_captures(folder / "a.bag", config, 0)
    return frame


@pytest.mark.parametrize("topics", [driver_messages, viewer_messages])
def test_a_bag_is_aligned_by_its_own_calibration(tmp_path, topics):
    assert_aligned(replayed(tmp_path, topics()).depth)


@pytest.mark.parametrize("absent", ["/tf_static", "/camera/depth/camera_info"])
def test_a_bag_that_lacks_it_is_refused(tmp_path, absent):
    topics = {topic: own for topic, own in driver_messages().items() if topic != absent}
    with pytest.raises(InputError, match=absent.rpartition("/")[2]):
        replayed(tmp_path, topics)


def test_resampling_makes_no_hole_and_closes_none():
    noise = np.random.default_rng(0).normal(0, 0.002, RAW.shape)
    slope = np.float32(np.linspace(0.4, 0.7, RAW.shape[1]) + noise)
    assert align_depth(slope, DEPTH, T_COLOR_DEPTH, COLOR, TRUE.shape).all()
    slope[100:110, 200:210] = 0
    holes = np.sum(align_depth(slope, DEPTH, T_COLOR_DEPTH, COLOR, TRUE.shape) == 0)
    assert holes == pytest.approx((10 * COLOR.fx / DEPTH.fx) ** 2, rel=0.15)
    assert not align_depth(0 * slope, DEPTH, T_COLOR_DEPTH, COLOR, TRUE.shape).any()


def test_a_rectified_topic_takes_the_projection_matrix():
    info = stream("color", "color")[1]
    info.P[0] = 450
    assert images.to_intrinsics(info, "rgb/image_raw") == COLOR
    lens = images.to_intrinsics(info, "rgb/image_rect_color")
    assert (lens.fx, lens.distortion) == (450, ())


@needs_data
@pytest.mark.parametrize("setting", [("--config", "cell.yaml"), ("--camera-pose", "pose.txt")])
def test_the_viewers_bag_is_picked_where_the_item_is(command, setting):
    folder, box = DATA / "cases/frames/viewer_bag", (-0.186, 0.186, -0.186, 0.186, 0, 0.25)
    flags = setting[0], folder / setting[1], "--workspace", *box, "--json"
    (frame,) = json.loads(command("replay", folder / "viewer.bag", *flags))["frames"]
    assert frame["position"] == pytest.approx((0.10, 0.08, 0.04), abs=0.015)


def capture_live(output):
    """A node, so in a process of its own, that plays the driver and captures from it."""
    from grasp_suck.ros.camera import RosCamera

    rospy.init_node("camera_test")
    topics = driver_messages()
    outlets = {name: rospy.Publisher(name, type(own), queue_size=1) for name, own in topics.items()}

    def publish(_):
        depth = topics["/camera/depth/image_rect_raw"]
        depth.data = np.random.default_rng().bytes(2) + depth.data[2:]
        for name, message in topics.items():
            if name != "/tf_static":
                message.header.stamp = rospy.Time.now()
            outlets[name].publish(message)

    rospy.Timer(rospy.Duration(0.1), publish)
    changes = {"depth_topic": "camera/depth/image_rect_raw", "timeout": 30}
    np.save(output, RosCamera(CONFIG.changed({"camera": changes}).camera, False).capture().depth)


def test_live_topics_are_aligned_through_tf(tmp_path):
    environment = ros_environment(tmp_path) | {"ROS_IP": "127.0.0.1"}
    environment["PYTHONPATH"] += f":{ROOT / 'tests'}"
    port = environment["ROS_MASTER_URI"].rpartition(":")[2]
    with subprocess.Popen(["rosmaster", "--core", "-p", port], env=environment) as master:
        try:
            node = [sys.executable, __file__, tmp_path / "depth.npy"]
            subprocess.run(node, env=environment, check=True, timeout=120)
        finally:
            master.terminate()
    assert_aligned(np.load(tmp_path / "depth.npy"))


if __name__ == "__main__":
    capture_live(sys.argv[1])
