"""Scenes and helpers that several tests share."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from grasp_suck.actions import Action, Attempt, Outcome, Primitive, Situation
from grasp_suck.cell.kinematics import make_pose
from grasp_suck.config import Workspace, simulation_defaults
from grasp_suck.learning.baselines import HeuristicAgent
from grasp_suck.perception.frame import Frame, Intrinsics
from grasp_suck.perception.heightmap import Heightmap, to_counts
from grasp_suck_sim.objects.item import Finish, Item, Material, Surface, plain
from grasp_suck_sim.objects.shapes import cuboid

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
CONFIG = simulation_defaults()
SPACE = CONFIG.workspace
CENTRE = SPACE.centre
LENS = Intrinsics(300, 300, 159.5, 119.5)
OVERHEAD = make_pose(np.diag([1.0, -1, -1]), (*CENTRE, 0.5))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")


def blocks(*boxes, space: Workspace = SPACE) -> Heightmap:
    """Each box is (x, y, length, width, height, yaw), with x and y from the bin's centre."""
    rows, columns = space.shape
    y, x = (
        np.indices(space.shape) + 0.5 - np.reshape((rows / 2, columns / 2), (2, 1, 1))
    ) * space.resolution
    height = np.zeros(space.shape, np.float32)
    for cx, cy, length, width, top, yaw in boxes:
        along = (x - cx) * np.cos(yaw) + (y - cy) * np.sin(yaw)
        across = (y - cy) * np.cos(yaw) - (x - cx) * np.sin(yaw)
        height[(abs(along) < length / 2) & (abs(across) < width / 2)] = top
    return from_height(height, space)


def from_height(height, space: Workspace = SPACE) -> Heightmap:
    color = np.where((height > 0)[..., None], np.uint8([200, 60, 40]), np.uint8([90, 90, 110]))
    return Heightmap.from_counts(color, to_counts(height), height > 0, space)


def overhead_frame(thickness=0.03, noise=0.0, half=25) -> Frame:
    """One slab in the middle of the bin."""
    depth = np.full((240, 320), 0.5, np.float32)
    color = np.full((240, 320, 3), 100, np.uint8)
    slab = slice(120 - half, 120 + half), slice(160 - half, 160 + half)
    depth[slab] -= thickness
    color[slab] = 200
    depth += np.random.default_rng(0).normal(0, noise, depth.shape).astype(np.float32)
    return Frame(color, depth, LENS, OVERHEAD)


def an_attempt(outcome=Outcome.SUCCESS, tool="bag_cup", x=0.0, last=False, **changes) -> Attempt:
    other = () if last else ((-0.1, 0.1, 0.08, 0.03, 0.03, 0),)
    before, after = blocks((x, 0, 0.1, 0.06, 0.03, 0), *other), blocks(*other)
    point = (CENTRE[0] + x, CENTRE[1], 0.03)
    primitive = Primitive.GRASP if tool == "gripper" else Primitive.SUCK
    action = Action(tool, primitive, before.pixel(*point[:2]), point, point, **changes)
    situation = Situation(before, tool)
    following = situation.after(action, outcome, after if outcome is Outcome.SUCCESS else before)
    return Attempt(situation, action, outcome, following, "episode", seconds={"decide": 0.04})


def put_block(simulation, size, mass=0.2, material="sealed", finish="matt", at=CENTRE) -> None:
    parts, world = [cuboid(size)], simulation.world
    surface = Surface.of_parts(parts, plain((200, 0, 0)))
    index = world.add(Item("block", Material(material), mass, parts, surface, Finish(finish)))
    world.spawn(index, ((*at, size[2] / 2), (0, 0, 0, 1)))
    world.rest()


class Keeper(HeuristicAgent):
    def __init__(self, config=CONFIG):
        super().__init__(config)
        self.attempts = []

    def remember(self, attempt):
        self.attempts.append(attempt)


def cli(*arguments, **options) -> subprocess.CompletedProcess:
    command = [sys.executable, "-m", "grasp_suck", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


def cli_json(*arguments) -> dict:
    done = cli(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def ros_environment(home: Path) -> dict:
    """For a master of the test's own."""
    return os.environ | {
        "ROS_MASTER_URI": f"http://127.0.0.1:{free_port()}",
        "ROS_HOME": str(home),
        "PYTHONUNBUFFERED": "1",
    }


def wait_until(condition, what="the condition", timeout=90.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result
