import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CENTRE, CONFIG, LENS, OVERHEAD, SPACE, blocks, overhead_frame

from grasp_suck.cell.kinematics import make_pose, rotation
from grasp_suck.errors import InputError
from grasp_suck.perception.checks import check_floor, check_unmoved
from grasp_suck.perception.frame import Cloud, Frame, Intrinsics, pixel_rays
from grasp_suck.perception.perceiver import Perceiver
from grasp_suck.perception.projection import project
from grasp_suck.runs.encoding import pack_heightmap, unpack_heightmap

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def look(frame, config=CONFIG):
    return Perceiver(config).look(frame)


@pytest.mark.parametrize("distortion", [(), (0.1, -0.05, 0.001, 0.002, 0.0)])
def test_pixel_to_point_and_back(distortion):
    lens = Intrinsics(300, 310, 160, 120, distortion)
    points = np.c_[pixel_rays(lens, (240, 320)), np.ones(240 * 320)] * 0.7
    pixels, _ = cv2.projectPoints(points, *np.zeros((2, 3)), lens.matrix, np.array(distortion))
    assert pixels.reshape(240, 320, 2)[37, 251] == pytest.approx((251, 37), abs=0.01)


def test_cell_to_point_and_back():
    heightmap = blocks()
    assert heightmap.pixel(*heightmap.point(17, 93, 0.02)[:2]) == (17, 93)


@quick
@given(st.integers(0, 2**32))
def test_each_cell_keeps_its_highest_point_in_any_order(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, SPACE.shape, (12000, 2))
    z = rng.uniform(0, 0.2, len(cells))
    world = np.c_[
        (cells[:, ::-1] + rng.uniform(0.1, 0.9, cells.shape)) * SPACE.resolution
        + (SPACE.x[0], SPACE.y[0]),
        z,
    ]
    pose = make_pose(
        rotation(2, rng.uniform(0, 6)) @ rotation(0, rng.uniform(2.6, 3.6)), (*CENTRE, 0.6)
    )
    colors = np.repeat((z * 1000).astype(np.uint8)[:, None], 3, 1)
    color, height = project(Cloud((world - pose[:3, 3]) @ pose[:3, :3], colors, pose), SPACE)
    expected = np.full(SPACE.shape, np.nan)
    np.fmax.at(expected, tuple(cells.T), z)
    np.testing.assert_allclose(height, expected, atol=1e-5)
    np.testing.assert_allclose(color[..., 0], np.nan_to_num(expected) * 1000, atol=1.01)


@quick
@given(st.floats(0.004, 0.2), st.integers(5, 60))
def test_a_heightmap_is_stored_without_loss(thickness, half):
    frame = overhead_frame(thickness, 0.0005, half)
    frame.depth[:9] = 0
    heightmap = look(frame)
    again = unpack_heightmap(
        SPACE.model_dump_json(), pack_heightmap(heightmap), heightmap.free.pack()
    )
    for name in ("color", "height", "objects"):
        np.testing.assert_array_equal(getattr(again, name), getattr(heightmap, name))
    assert again.free.pack() == heightmap.free.pack()
    np.testing.assert_array_equal(again.free.top, heightmap.free.top)


@pytest.mark.parametrize("zoom", [2, 7])
def test_a_finer_camera_gives_the_same_colours(zoom):
    frame = overhead_frame()
    frame.color[..., 0], frame.color[..., 1] = np.indices(frame.depth.shape) // 2
    color, depth = (each.repeat(zoom, 0).repeat(zoom, 1) for each in (frame.color, frame.depth))
    color[::2, ::2, 2] = 0  # A weave, which a single pixel would show at random.
    lens = Intrinsics(300 * zoom, 300 * zoom, 160 * zoom - 0.5, 120 * zoom - 0.5)
    coarse, fine = (project(f, SPACE)[0] for f in (frame, Frame(color, depth, lens, OVERHEAD)))
    assert np.quantile(abs(fine - coarse * (1, 1, 0.75)), 0.98) < 3


def test_a_frame_and_its_cloud_agree():
    frame = overhead_frame()
    np.testing.assert_allclose(
        project(frame.cloud(), SPACE)[1], project(frame, SPACE)[1], atol=1e-6
    )


@pytest.mark.parametrize("nothing", [0, np.nan, np.inf])
def test_holes_are_unknown_and_not_floor(nothing):
    frame = overhead_frame()
    frame.depth[110:130, 150:170] = nothing
    heightmap = look(frame)
    assert np.isnan(heightmap.height[heightmap.pixel(*CENTRE)])
    assert not heightmap.objects[heightmap.pixel(*CENTRE)]


@pytest.mark.parametrize(
    ("thickness", "noise", "half", "empty"),
    [
        (0, 0, 1, True),
        (0, 0.002, 1, True),
        (0.003, 0.0003, 20, False),
        (0.006, 0.001, 10, False),
        (0, 0.004, 1, True),
        (0.007, 0.004, 40, False),
        (0.03, 0.001, 120, False),
    ],
)
def test_the_empty_check_holds_for_noise_thin_things_and_a_packed_bin(
    thickness, noise, half, empty
):
    frame = overhead_frame(thickness, noise, half)
    if half == 120:
        frame.depth[:] = 0.5 - thickness
    assert look(frame).is_empty == empty


def test_a_background_takes_out_a_sloping_floor(tmp_path):
    frame = overhead_frame(0)
    frame.depth[:] -= np.linspace(0, 0.04, 320, dtype=np.float32)
    assert not look(frame).is_empty
    np.save(tmp_path / "empty.npy", frame.depth)
    assert look(frame, CONFIG.changed({"camera": {"background": tmp_path / "empty.npy"}})).is_empty


def test_a_bin_that_is_mostly_unseen_is_not_called_empty():
    frame = overhead_frame(0)
    frame.depth[:, :190] = 0
    heightmap = look(frame)
    assert not heightmap.is_empty and "within x = 0.601 to 0.835" in heightmap.why_no_action


def test_the_floor_check_names_a_tilt_and_an_offset():
    level = project(overhead_frame(), SPACE)[1]
    assert "0.0 degrees" in check_floor(level, SPACE)
    with pytest.raises(InputError, match="tilts by 3.0"):
        check_floor(
            level + np.tan(np.radians(3)) * SPACE.resolution * np.arange(SPACE.shape[1]), SPACE
        )
    with pytest.raises(InputError, match="z = 0.012"):
        check_floor(level + 0.012, SPACE)


def test_a_bumped_camera_is_found_by_registration():
    empty = overhead_frame(0, 0.0005)
    assert "within" in check_unmoved(overhead_frame(0.03, 0.0005), empty, SPACE)
    with pytest.raises(InputError, match="has moved"):
        check_unmoved(
            Frame(empty.color, empty.depth + np.float32(0.012), LENS, OVERHEAD), empty, SPACE
        )
