import json
import math

import numpy as np
import pytest
import rospy
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header
from support import CONFIG, LENS, OVERHEAD, an_attempt

from grasp_suck.errors import InputError
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.ros import images, messages
from grasp_suck.ros.camera import Stream

COLOR = np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8)
MILLIMETRES = np.random.default_rng(1).integers(300, 900, (240, 320))
INFO = images.from_intrinsics(LENS, (240, 320), Header())


def padded(array, encoding, big=False):
    rows = np.frombuffer(array.tobytes(), np.uint8).reshape(240, -1)
    data = np.pad(rows, ((0, 2), (0, 12)), constant_values=255).tobytes()
    return Image(Header(), 240, 320, encoding, big, rows.shape[1] + 12, data)


@pytest.mark.parametrize(
    "color", [padded(COLOR, "rgb8"), padded(COLOR[..., ::-1], "bgr8")], ids=["rgb", "bgr"]
)
@pytest.mark.parametrize(
    "depth",
    [padded(MILLIMETRES.astype("<u2"), "16UC1"), padded(MILLIMETRES.astype(">u2"), "16UC1", True),
     padded(np.float32(MILLIMETRES / 1000), "32FC1")],
    ids=["16UC1", "big-endian", "32FC1"],
)  # fmt: skip
def test_every_encoding_gives_the_same_frame(color, depth):
    frame = images.to_frame(color, depth, INFO, OVERHEAD, 0.001)
    assert np.array_equal(frame.color, COLOR) and np.allclose(frame.depth, MILLIMETRES / 1000)


def test_short_or_unaligned_images_are_refused():
    color, depth = padded(COLOR, "rgb8"), padded(MILLIMETRES.astype("<u2"), "16UC1")
    depth.data = depth.data[:1000]
    with pytest.raises(InputError, match="shorter"):
        images.to_frame(color, depth, INFO, OVERHEAD, 0.001)
    depth.header.frame_id = "camera_depth_optical_frame"
    with pytest.raises(InputError, match="aligned"):
        images.to_frame(color, depth, INFO, OVERHEAD, 0.001)


@pytest.mark.parametrize(
    ("step", "rgb_type", "height", "row_step"),
    [
        (20, PointField.UINT32, 1, 120),
        (32, PointField.FLOAT32, 2, 96),
        (32, PointField.FLOAT32, 2, 192),
    ],
)
def test_clouds_are_read_by_their_fields(step, rgb_type, height, row_step):
    records = np.zeros((6, step), np.uint8)
    points = np.arange(18, dtype="<f4").reshape(6, 3)
    records[:, :12], records[:, 16:19] = points.view(np.uint8), (30, 20, 10)
    fields = [PointField(name, 4 * i, PointField.FLOAT32, 1) for i, name in enumerate("xyz")] + [
        PointField("rgb", 16, rgb_type, 1)
    ]
    cloud = images.to_cloud(
        PointCloud2(
            Header(), height, 6 // height, fields, False, step, row_step, records.tobytes(), False
        ),
        OVERHEAD,
    )
    assert np.array_equal(cloud.points, points) and (cloud.colors == (10, 20, 30)).all()


@pytest.mark.parametrize("clock_error", [0, 40, -40])
def test_a_frame_counts_only_if_taken_after_the_arm_left(clock_error):
    stream, first_fresh = Stream(), None
    for taken in np.arange(1000, 1002, 0.05):
        stream.take(
            Image(header=Header(stamp=rospy.Time.from_sec(taken + clock_error))), now=taken + 0.12
        )
        if first_fresh is None and stream.taken_after(1001.01):
            first_fresh = taken
    assert 1001.01 < first_fresh < 1001.15
    stream.take(stream.message, now=1010)
    assert not stream.taken_after(1005)


@pytest.mark.parametrize(
    ("field", "value"),
    [("yaw", math.nan), ("target", (0, math.inf, 0)), ("pixel", (500, 0)), ("primitive", "kick")],
)
def test_an_attempt_that_could_not_be_learned_from_is_refused(field, value):
    message = messages.from_attempt(an_attempt(tool="gripper"))
    setattr(message.action, field, value)
    with pytest.raises(InputError, match="not finite|outside|kick"):
        messages.to_attempt(message)


def test_whatever_attempt_is_accepted_can_be_learned_from(run, command):
    agent = OnlineAgent(run, CONFIG.changed({"learning": {"batch_size": 2}}), None, 0)
    rng = np.random.default_rng(0)
    for _ in range(25):
        message = messages.from_attempt(an_attempt(last=rng.random() < 0.3))
        action, cells = message.action, message.before.heightmap
        message.outcome = rng.choice(["success", "failure", "invalid", "pushed"])
        message.before.mounted = rng.choice(["", "gripper", "spoon"])
        action.tool = rng.choice(list(CONFIG.tools))
        action.primitive = rng.choice(["suck", "grasp", "push"])
        action.pixel, action.yaw = tuple(rng.choice([0, 60, 123], 2).tolist()), rng.normal(0, 99)
        if rng.random() < 0.3:
            cells.height = rng.integers(-32767, 32767, len(cells.height)).tolist()
        if rng.random() < 0.3:
            cells.objects = bytes([rng.integers(2)]) * len(cells.objects)
        agent.remember(messages.to_attempt(message))
    assert json.loads(command("report", run.path, "--json"))["attempts"] == 25
    assert all(weight.isfinite().all() for weight in agent.policy.network.parameters())
    assert agent.learner.updates == 50 and not agent.learner.rejected
