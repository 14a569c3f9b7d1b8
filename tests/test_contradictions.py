"""Inputs that contradict each other, and the cases' camera files, through `predict`."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import DATA, LENS, needs_data

from grasp_suck.cell.kinematics import make_pose
from grasp_suck.config import Config, Workspace
from grasp_suck.errors import InputError
from grasp_suck.perception.camera_files.poses import load_pose
from grasp_suck.perception.clouds import load_cloud
from grasp_suck.perception.diagnosis import BODY, FLIPPED, check_consistent
from grasp_suck.perception.frame import Frame, Intrinsics, pixel_rays
from grasp_suck.perception.loading import load_frame
from grasp_suck.perception.projection import project

FILES, CONTROL = DATA / "cases/camera_files", DATA / "cases/frames/control"
BOX = (-0.186, 0.186, -0.186, 0.186, 0, 0.25)
SPACE = Workspace(x=BOX[:2], y=BOX[2:4], z=BOX[4:])


@pytest.fixture
def predict(command):
    def call(*more, fails=False):
        flags = ["--camera-pose", CONTROL / "pose.txt", "--workspace", *BOX]
        if "--cloud" not in more:
            flags += ["--color", CONTROL / "color.png", "--depth", CONTROL / "depth.png"]
            flags += ["--intrinsics", CONTROL / "intrinsics.txt"]
        out = command("predict", *flags, *more, "--json", fails=fails)
        return out if fails else json.loads(out)

    return call


@needs_data
def test_each_tools_file_gives_the_same_pick(predict):
    clean = predict()
    assert clean["position"] == pytest.approx((0.05, 0.03, 0.04), abs=0.02)
    for name in ("_opencv.yml", "_ros2_echo.yaml", "_realsense.json", ".npy"):
        assert predict("--intrinsics", FILES / f"intrinsics{name}") == clean, name
    assert predict("--camera-pose", FILES / "pose_easy_handeye.yaml") == clean


@needs_data
def test_float_colours_show_a_red_item(predict):
    cloud = load_cloud(FILES / "cloud_float_colours.ply", load_pose(CONTROL / "pose.txt"))
    on_item = np.linalg.norm(cloud.in_base() - (0.05, 0.03, 0.04), axis=1) < 0.01
    assert np.unique(cloud.colors[on_item], axis=0).tolist() == [[200, 60, 40]]
    found = predict("--cloud", FILES / "cloud_float_colours.ply")
    assert found["position"] == pytest.approx((0.05, 0.03, 0.04), abs=0.02)


@needs_data
def test_a_cloud_in_millimetres_needs_its_unit_and_says_how_to_state_it(predict, tmp_path):
    cloud = "--cloud", FILES / "cloud_millimetres.ply"
    assert "millimetres; state that with --depth-scale 0.001" in predict(*cloud, fails=True)
    found = predict(*cloud, "--depth-scale", 0.001)
    assert found["position"] == pytest.approx((0.05, 0.03, 0.04), abs=0.02)
    (tmp_path / "cell.yaml").write_text(
        "camera: {cloud_scale: 0.001}\nworkspace: {wall_height: 0.25}"
    )
    assert predict(*cloud, "--config", tmp_path / "cell.yaml") == found
    assert predict(*cloud, "--depth-scale", 0.001, "--background", cloud[1])["tool"] is None


@needs_data
@pytest.mark.parametrize(
    ("flag", "name", "cause"),
    [
        ("--camera-pose", "pose_millimetres.txt", "pose is in millimetres"),
        ("--cloud", "cloud_viewer_axes.ply", "cloud's y and z axes are flipped"),
        ("--intrinsics", "intrinsics_other_mode.txt", "another image size .* 320x240"),
    ],
)
def test_each_wrong_file_gets_its_own_cause(predict, flag, name, cause):
    assert re.search(cause, predict(flag, FILES / name, fails=True))


def verdict(capture, space=SPACE):
    try:
        project(capture, space)
        check_consistent(capture, space)
    except InputError as error:
        return str(error)
    return "fine"


def mistaken(pose):
    return {
        "pose is in millimetres": make_pose(pose[:3, :3], 1000 * pose[:3, 3]),
        "pose is inverted": np.linalg.inv(pose),
        "y and z axes flipped": pose @ FLIPPED,
        "camera_link": pose @ np.linalg.inv(BODY),
    }


def seen_from(pose, heap=0.0):
    """The camera at `pose` over a level surface at the height `heap`."""
    rays = np.c_[pixel_rays(LENS, (240, 320)), np.ones(240 * 320)] @ pose[2, :3]
    depth = np.float32((heap - pose[2, 3]) / rays).reshape(240, 320).clip(0)
    return Frame(np.zeros((240, 320, 3), np.uint8), depth, LENS, pose)


def test_a_mistaken_pose_is_named_and_a_right_one_never_refused():
    rng, overlaps = np.random.default_rng(0), 0
    for _ in range(25):
        angles = rng.uniform(0.15, 0.5), rng.uniform(0.2, 1.2) + np.pi / 2 * rng.integers(4)
        turn = Rotation.from_euler("xz", (np.pi - angles[0], angles[1])).as_matrix()
        pose = make_pose(turn, -0.6 * turn[:, 2] + (*rng.uniform(-0.03, 0.03, 2), 0))
        frame = seen_from(pose)
        assert verdict(frame) == "fine"
        assert verdict(seen_from(pose, heap=rng.uniform(0.02, 0.15))) == "fine"
        for cause, wrong in mistaken(pose).items():
            message = verdict(replace(frame, T_base_camera=wrong))
            assert cause in message
            overlaps += "does not fit" in message
    assert overlaps > 5


def test_an_inverted_pose_that_looks_straight_down_beside_the_bin_is_named():
    space = Workspace(x=(0, 0.37), y=(-0.18, 0.18), z=(0, 0.25))
    frame = seen_from(pose := make_pose(np.diag([1.0, -1, -1]), (0.12, 0, 0.6)))
    assert verdict(frame, space) == "fine"
    wrong = replace(frame, T_base_camera=np.linalg.inv(pose))
    assert "does not fit the workspace: the camera pose is inverted" in verdict(wrong, space)


def test_a_full_bin_beside_a_bare_table_is_no_mistake():
    """Inverted, its pose would put the workspace on the table, at the floor's very height."""
    space = Workspace(x=(0, 0.3), y=(-0.15, 0.15), z=(0, 0.25))
    frame = seen_from(make_pose(np.diag([1.0, -1, -1]), (0.15, 0, 1)))
    frame.depth[70:170, 110:210] -= np.random.default_rng(0).uniform(0.03, 0.15, (100, 100))
    assert verdict(frame, space) == "fine"


@needs_data
@pytest.mark.parametrize("folder", sorted(DATA.glob("captures/*")), ids=lambda path: path.name)
def test_a_real_frame_passes_and_its_mistakes_are_named(folder):
    scene = json.loads((folder / "scene.json").read_text())
    x0, x1, y0, y1, z0, z1 = scene["workspace"]
    space = Workspace(x=(x0, x1), y=(y0, y1), z=(z0, z1))
    files = {"intrinsics": folder / "intrinsics.txt", "pose": folder / "pose.txt"}
    config = Config().changed({"camera": files | {"depth_scale": scene["depth_scale"]}})
    frame = load_frame(folder / scene["files"]["color"], folder / "depth.png", config)
    assert verdict(frame, space) == "fine"
    assert "depth unit" in verdict(replace(frame, depth=frame.depth * 10), space)
    for cause, wrong in mistaken(frame.T_base_camera).items():
        if abs(wrong - frame.T_base_camera).max() > 0.05:  # One pose is nearly its own inverse.
            assert cause in verdict(replace(frame, T_base_camera=wrong), space)


@needs_data
def test_no_frame_of_the_cases_is_taken_for_a_mistake():
    paths = list(DATA.glob("cases/frames/*/depth.png"))
    assert len(paths) > 10
    for path in paths:
        files = {"intrinsics": path.with_name("intrinsics.txt"), "pose": path.with_name("pose.txt")}
        frame = load_frame(path.with_name("color.png"), path, Config().changed({"camera": files}))
        check_consistent(frame, SPACE)


@pytest.mark.parametrize(
    ("made_for", "used_on"),
    [((640, 480), (848, 480)), ((848, 480), (640, 480)), ((1280, 720), (1440, 810))],
)
def test_intrinsics_of_another_mode_are_refused(made_for, used_on):
    lens = Intrinsics(600, 600, made_for[0] / 2 + 5, made_for[1] / 2 - 3)
    lens.check_size(*made_for)
    with pytest.raises(InputError, match="another image size"):
        lens.check_size(*used_on)
    replace(lens, size=used_on).check_size(*used_on)
