"""What messages and bags carry, and what the commands on bags write."""

import io
import json
import shutil
from dataclasses import replace

import cv2
import pytest
from stored import contents, released_run
from support import CONFIG, OVERHEAD, an_attempt

from grasp_suck import msg
from grasp_suck.errors import InputError
from grasp_suck.ros import messages
from grasp_suck.ros.bags import write_video
from grasp_suck.ros.recording import repair_bags


def test_an_attempts_context_crosses_the_wire():
    sent = replace(an_attempt(weights="0123abcd"), source="twin", config=CONFIG, pose=OVERHEAD)
    messages.from_attempt(sent).serialize(wire := io.BytesIO())
    message = msg.Attempt().deserialize(wire.getvalue())
    found = messages.to_attempt(message)
    assert (found.source, found.config, found.action.weights) == ("twin", CONFIG, "0123abcd")
    assert found.pose == pytest.approx(OVERHEAD)
    message.config = '{"tools": 3}'
    with pytest.raises(InputError, match="config is wrong"):
        messages.to_attempt(message)


def test_the_bags_of_a_run_follow_its_corrections(command, tmp_path):
    path = released_run(tmp_path)
    bags = sorted(path.glob("bags/*.bag"))
    recorded = json.loads(command("bag", *bags, "--json"))
    command("retract", path, 1, 3)
    found = json.loads(command("bag", *bags, bags[0], "--json"))
    report = json.loads(command("report", path, "--json"))
    assert found["successes"] == recorded["successes"] > report["successes"]
    assert all(found["corrected"][key] == report[key] for key in ("attempts", "success_rate"))
    assert "With the run's corrections" in command("bag", *bags)


def test_a_video_replaces_an_older_one_only_when_it_is_whole(command, tmp_path):
    bag, video = min(released_run(tmp_path).glob("bags/*.bag")), tmp_path / "out.mp4"
    command("bag", bag, "--video", video)
    assert cv2.VideoCapture(str(video)).get(cv2.CAP_PROP_FRAME_COUNT) == 32
    (tmp_path / "cut.bag").write_bytes(bag.read_bytes()[:9000])
    misnamed = shutil.copy(bag, tmp_path / "bag.mp4")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="cut.bag"):
        write_video([bag, tmp_path / "cut.bag"], video, CONFIG)
    assert "it is the input" in command("bag", misnamed, "--video", misnamed, fails=True)
    assert contents(tmp_path) == before


def test_only_our_own_bags_are_repaired_and_none_is_replaced(tmp_path):
    folder = released_run(tmp_path) / "bags"
    first, second, _ = sorted(folder.iterdir())
    for name in ("mine.bag.active", f"{first.name}.active"):
        (folder / name).write_bytes(first.read_bytes()[:9000])
    before = contents(folder)
    second.rename(f"{second}.active")
    repair_bags(folder)
    after = contents(folder)
    assert after.pop(second.name) and before.pop(second.name) and after == before
