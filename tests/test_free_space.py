"""Only seen space is free, and only a bin that is seen to be empty is empty."""

import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from boxes import BLACK, BLUE, GREY, SKIN, Box, bin_at, camera_over, photograph, standing
from scipy.spatial.transform import Rotation
from support import CENTRE, CONFIG, DATA, ROOT, needs_data

from grasp_suck.api import InputError, Picker, Primitive
from grasp_suck.perception.change import is_moving
from grasp_suck.perception.perceiver import Perceiver
from grasp_suck.perception.view import View

X, Y = CENTRE
BIN, PART = bin_at(X, Y), standing(X - 0.1, Y - 0.1, 0.07, 0.04, 0.03)


def frame(*boxes, tilt=8, azimuth=1.0, seed=0, walls=BIN, **more):
    pose = camera_over(X, Y, 0.7, tilt, azimuth)
    return photograph([*walls, *boxes], pose, np.random.default_rng(seed), **more)


def look(capture, config=CONFIG):
    return Perceiver(config).look(capture)


def is_on(action, box):
    return (
        action.primitive is not Primitive.PUSH and box.depth_of(np.array(action.position)) > -0.005
    )


@pytest.fixture
def case(command):
    def predict(name, *more):
        folder = DATA / "cases/frames" / name
        files = {"color": "color.png", "depth": "depth.png", "intrinsics": "intrinsics.txt"}
        files |= {"camera-pose": "pose.txt", "config": "cell.yaml"}
        flags = [
            f"--{flag}={folder / file}" for flag, file in files.items() if (folder / file).exists()
        ]
        box = ("--workspace", -0.186, 0.186, -0.186, 0.186, 0, 0.25)
        return json.loads(command("predict", *flags, *box, *more, "--json"))

    return predict


@needs_data
def test_the_cases_with_an_item_get_an_action_on_it(case):
    control, cornered = case("control"), case("against_wall")
    assert control["primitive"] != "push"
    assert control["position"] == pytest.approx((0.05, 0.03, 0.04), abs=0.02)
    assert cornered["primitive"] in ("suck", "push")
    assert cornered["position"] == pytest.approx((0.165, 0.145, 0.04), abs=0.035)


@needs_data
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("black_lid", "cannot see"),
        ("over_the_edge", "reaches in over the rim"),
        ("tall_item", "above the workspace's top"),
        ("black_item", "cannot see"),
        ("behind_wall", "y = -0.18"),
        ("wrist_partial_view", "cannot see"),
    ],
)
def test_the_cases_that_hide_something_get_no_action_and_say_where(case, name, cause):
    result = case(name)
    assert (result["tool"], result["empty"]) == (None, False) and cause in result["reason"]


@needs_data
@pytest.mark.parametrize(
    "name", ["blotchy_floor", "floor_3mm_high", "glare_spike", "wall_in_workspace"]
)
def test_the_cases_with_nothing_in_them_are_empty(case, name):
    assert case(name)["empty"]
    if name == "blotchy_floor":
        assert case(name, "--background", DATA / "cases/frames" / name / "background.png")["empty"]


def test_nothing_is_struck_among_random_obstacles():
    command = [sys.executable, ROOT / "benchmarks/strikes.py", "--scenes", "80"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert result["strikes"] == 0, done.stderr
    assert result["results"]["suck"] + result["results"]["grasp"] > 50


@pytest.mark.parametrize("as_cloud", [False, True])
def test_a_part_that_lies_clear_of_a_dark_box_is_picked(as_cloud):
    dark = standing(X + 0.06, Y + 0.06, 0.12, 0.12, 0.15, color=BLACK, holes=1)
    both, alone = (c.cloud() if as_cloud else c for c in (frame(PART, dark), frame(dark)))
    picker = Picker(CONFIG)
    assert is_on(picker.pick(both), PART)
    assert picker.pick(alone) is None and not picker.situation.heightmap.is_empty


def test_a_dark_item_with_patches_of_depth_is_probed_with_a_cup():
    pack = standing(X, Y, 0.14, 0.12, 0.03, color=BLACK, holes=0.7)
    action = Picker(CONFIG.only_tools(["bag_cup"])).pick(frame(pack))
    assert is_on(action, pack) and action.target[2] == pytest.approx(0.03, abs=0.005)


@pytest.mark.parametrize("seed", range(4))
def test_a_divider_belongs_to_the_bin(seed):
    rng = np.random.default_rng(seed)
    height, thickness = rng.uniform((0.06, 0.003), (0.12, 0.02))
    dividers = [standing(X + 0.02, Y, thickness, 0.38, height, color=BLUE)]
    dividers += [standing(X + 0.105, Y + 0.03, 0.17, thickness, height, color=BLUE)] * (seed % 2)
    picker = Picker(CONFIG)
    assert picker.pick(frame(*dividers, azimuth=seed, seed=seed)) is None
    assert is_on(picker.pick(frame(*dividers, PART, azimuth=seed, seed=seed)), PART)


@pytest.mark.parametrize("sleeve", [{"color": SKIN}, {"color": BLACK, "holes": 1}])
@pytest.mark.parametrize("wall_height", [0.12, 0.28])
def test_a_hand_is_never_an_item(sleeve, wall_height):
    forearm = Box((X + 0.24, Y + 0.08, 0.17), (0.36, 0.07, 0.06), **sleeve).turned(y=-15)
    hand = Box((X + 0.02, Y + 0.08, 0.1), (0.12, 0.08, 0.03), SKIN).turned(y=-20)
    picker = Picker(CONFIG.changed({"workspace": {"wall_height": wall_height}}))
    assert picker.pick(frame(forearm, hand)) is None and not picker.situation.heightmap.is_empty
    assert is_on(picker.pick(frame(forearm, hand, PART)), PART)


def test_the_smallest_item_decides_what_is_too_much_to_hide():
    shadowed = frame(tilt=26, azimuth=0)
    assert "cannot see" in look(shadowed).why_no_action
    assert look(shadowed, CONFIG.changed({"perception": {"smallest_item": 0.06}})).is_empty
    for look_ in ({"color": GREY}, {"color": BLACK, "holes": 1}):
        assert not look(frame(standing(X, Y, 0.02, 0.02, 0.02, **look_).turned(z=30))).is_empty


@pytest.mark.parametrize("seed", range(6))
def test_a_warped_floor_is_empty_and_a_thin_pad_on_it_is_not(seed):
    rng, (rows, columns) = np.random.default_rng(seed), np.indices((360, 480))
    phase, offset = rng.uniform(0, 6, 2), rng.uniform(-0.003, 0.003) * (seed % 2)
    warp = 0.003 * np.sin(rows / 15 + phase[0]) * np.sin(columns / 18 + phase[1]) + offset

    def warped(*boxes):
        flat = frame(*boxes, seed=seed)
        return replace(flat, depth=flat.depth - warp.astype(np.float32))

    assert look(warped()).is_empty
    heightmap = look(warped(standing(X, Y, 0.1, 0.08, 0.008)))
    assert heightmap.objects.sum() * 0.003**2 == pytest.approx(0.008, rel=0.4)


@pytest.mark.parametrize("shift", [(0.012, 0), (-0.01, 0.015)])
def test_a_small_shift_of_the_bin_is_followed(shift):
    heightmap = look(frame(walls=bin_at(X + shift[0], Y + shift[1])))
    assert heightmap.is_empty
    assert heightmap.workspace.centre == pytest.approx(np.add(CENTRE, shift), abs=0.003)


@pytest.mark.parametrize("shift", [(0.035, 0), (-0.04, 0.05), (0, -0.1)])
def test_a_large_shift_of_the_bin_stops_with_its_cause(shift):
    with pytest.raises(InputError, match="bin or the camera has moved") as error:
        look(frame(PART, walls=bin_at(X + shift[0], Y + shift[1])))
    assert int(str(error.value).split(" by ")[1].split()[0]) == pytest.approx(
        1000 * math.hypot(*shift), abs=4
    )


@pytest.mark.parametrize("first_frame", [True, False])
def test_a_bumped_camera_stops_with_its_cause(first_frame):
    perceiver, level = Perceiver(CONFIG), frame(PART)
    if not first_frame:
        perceiver.look(level)
    pose = level.T_base_camera.copy()
    pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("x", 1.8, degrees=True).as_matrix()
    bumped = photograph([*BIN, PART], pose, np.random.default_rng(0))
    with pytest.raises(InputError, match="camera has moved"):
        perceiver.look(replace(bumped, T_base_camera=level.T_base_camera))


def test_a_camera_that_slid_is_not_taken_for_a_bin_that_did():
    posts = [standing(X + 0.3, Y + y, 0.012, 0.1, 0.1, color=BLUE) for y in (-0.1, 0.1)]
    perceiver, still = Perceiver(CONFIG), frame(*posts)
    perceiver.look(still)
    assert perceiver.look(frame(*posts, walls=bin_at(X + 0.015, Y))).is_empty
    pose = still.T_base_camera.copy()
    pose[0, 3] += 0.015
    slid = photograph([*BIN, *posts], pose, np.random.default_rng(0))
    with pytest.raises(InputError, match="all that it sees has shifted"):
        perceiver.look(replace(slid, T_base_camera=still.T_base_camera))


@pytest.mark.parametrize("look_", [{}, {"color": BLACK, "holes": 1}])
def test_what_moves_is_told_from_noise(look_):
    def view(x, seed):
        return View.of(
            frame(standing(X + x, Y, 0.08, 0.06, 0.04, **look_), seed=seed, noise=0.002),
            CONFIG.workspace,
        )

    assert not is_moving(view(0, 0), view(0, 1), CONFIG.workspace)
    assert is_moving(view(0, 0), view(0.008, 1), CONFIG.workspace)
