"""The six real frames. The regions are model-labelled, from their top-down pictures."""

import json

import numpy as np
import pytest
from support import DATA, needs_data

pytestmark = needs_data


@pytest.fixture
def predict(command):
    def call(name, *more, depth=None):
        folder = DATA / "captures" / name
        scene = json.loads((folder / "scene.json").read_text())
        files = {key: folder / file for key, file in scene["files"].items()}
        frame = [
            "--color",
            files["background_color" if depth else "color"],
            "--depth",
            files[depth or "depth"],
        ]
        flags = [
            "--intrinsics",
            folder / "intrinsics.txt",
            "--camera-pose",
            folder / "pose.txt",
            "--depth-scale",
            scene["depth_scale"],
            "--workspace",
            *scene["workspace"],
        ]
        flags += ["--background", files["background"]] if "background" in files else []
        return json.loads(command("predict", *(more or frame), *flags, "--json"))

    return call


def near_a_segment(action, segments, reach):
    point = np.array(action["position"][:2])
    for start, end in np.reshape(segments, (-1, 2, 2)):
        share = np.clip((point - start) @ (end - start) / np.square(end - start).sum(), 0, 1)
        if np.linalg.norm(start + share * (end - start) - point) < reach:
            return action["primitive"] != "push"
    return False


def test_a_heaped_tote_is_picked_on_an_object_and_not_a_wall(predict):
    action = predict("full_tote")
    x, y, z = action["position"]
    assert action["primitive"] != "push" and abs(x) < 0.14 and -0.23 < y < 0.18 and 0.02 < z < 0.16


def test_glassware_draws_no_pick_onto_the_table(predict):
    action = predict("glass_table")
    assert action["primitive"] != "push" and action["position"][2] > 0.02


def test_packed_cartons_take_a_cup(predict):
    action = predict("packed_cartons")
    assert (action["primitive"], action["position"][2]) == ("suck", pytest.approx(0, abs=0.015))


def test_thin_pads_are_found_in_the_frame_and_in_the_cloud(predict):
    for action in (
        predict("thin_pads"),
        predict("thin_pads", "--cloud", DATA / "captures/thin_pads/cloud.pcd"),
    ):
        assert (action["primitive"], action["position"][2]) == ("suck", pytest.approx(0, abs=0.004))


@pytest.mark.parametrize(
    ("name", "things"),
    [
        (
            "sparse_tote",
            [
                (0.79, 0.21, 1.03, 0.30),
                (1.04, 0.16, 1.06, 0.23),
                (1.14, 0.13, 1.15, 0.26),
                (1.19, 0.1, 1.19, 0.27),
            ],
        ),
        (
            "tilted_tote",
            [
                (0.68, 0.20, 0.97, 0.315),
                (1.0, 0.14, 1.01, 0.23),
                (1.10, 0.16, 1.11, 0.26),
                (1.155, 0.07, 1.155, 0.3),
            ],
        ),
    ],
)
def test_a_sparse_tote_is_picked_on_a_thing_and_its_background_is_empty(predict, name, things):
    assert near_a_segment(predict(name), things, 0.025)
    assert predict(name, depth="background")["tool"] is None
