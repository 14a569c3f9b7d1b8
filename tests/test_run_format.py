"""What format 2 keeps of each attempt, and the way there from format 1."""

import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest
from PIL import Image
from stored import SMALL, contents, killed_at_each_step, released_run
from support import CONFIG, OVERHEAD, SPACE, an_attempt, overhead_frame

from grasp_suck.actions import Outcome
from grasp_suck.config import Workspace
from grasp_suck.learning.models import fingerprint, load_model
from grasp_suck.perception.free_space import FreeSpace, Mark
from grasp_suck.perception.perceiver import Perceiver
from grasp_suck.runs.folder import Run
from grasp_suck.runs.frames import load_frame, save_frame
from grasp_suck.runs.writer import RunWriter


def with_free_space(situation, mark=0, shift=0.0):
    space = SPACE.model_copy(update={"x": (SPACE.x[0] + shift, SPACE.x[1] + shift)})
    shape = np.add(space.shape, 8)
    top = np.random.default_rng(0).integers(0, 400, shape).astype(np.int16) * np.float32(0.001)
    free = FreeSpace(top, np.full(shape, mark, np.uint8), (4, 4), space)
    return replace(situation, heightmap=replace(situation.heightmap, workspace=space, free=free))


def test_an_attempt_keeps_its_free_space_context_and_frame(tmp_path):
    plain, frame = an_attempt(last=True, weights="0123abcd"), overhead_frame(noise=0.001)
    context = {"source": "twin", "config": CONFIG, "pose": OVERHEAD, "capture": frame}
    unseen = replace(plain, after=with_free_space(plain.after, Mark.UNSEEN, 0.006), **context)
    empty = replace(plain, after=with_free_space(plain.after, 0, 0.006), id="../another")
    with RunWriter(tmp_path, CONFIG) as writer:
        writer.append(unseen)
        writer.append(empty)
    with Run(tmp_path) as run:
        first, second, kept = run.attempt(1), run.attempt(2), run.capture(1)
        assert run.capture(2) is None and second.pose is None
    assert (first.terminal, second.terminal, first.before.heightmap.free) == (False, True, None)
    assert first.after.heightmap.workspace == unseen.after.heightmap.workspace != SPACE
    assert np.array_equal(first.after.heightmap.free.top, unseen.after.heightmap.free.top)
    assert (first.source, first.config, first.action.weights) == ("twin", CONFIG, "0123abcd")
    assert np.array_equal(first.pose, OVERHEAD) and np.array_equal(kept.T_base_camera, OVERHEAD)
    assert np.array_equal(kept.intrinsics.matrix, frame.intrinsics.matrix)
    assert abs(kept.depth - frame.depth).max() < 0.00051
    assert abs(kept.color.astype(int) - frame.color).mean() < 0.5


def test_a_cloud_is_kept_too(run):
    cloud = overhead_frame(noise=0.001).cloud()
    cloud.points[0] = np.nan
    save_frame(run.path, attempt := replace(an_attempt(), capture=cloud))
    kept = load_frame(run.path, attempt.id)
    assert abs(kept.points - cloud.points[1:]).max() < 0.00051
    assert np.array_equal(kept.colors, cloud.colors[1:])


def test_training_stores_its_context_and_the_export_has_it(command, tmp_path):
    (tmp_path / "small.yaml").write_text(SMALL)
    path = tmp_path / "run"
    command("train", "--run", path, "--attempts", 3, "--config", tmp_path / "small.yaml")
    printed = command("export", path, tmp_path / "third.safetensors")
    (tmp_path / "wider.yaml").write_text(SMALL + "workspace: {x: [0.57, 0.99], y: [-0.45, -0.15]}")
    command("train", "--run", path, "--attempts", 5, "--config", tmp_path / "wider.yaml")
    command("export", path, tmp_path / "run.h5")
    command("report", path, "--html", tmp_path / "run.html")
    with Run(path) as run, h5py.File(tmp_path / "run.h5") as file:
        weights = file["action/weights"].asstr()[:].tolist()
        assert weights[0] == fingerprint(load_model(None, CONFIG)) and weights[3] in printed
        assert len(set(weights)) == 5 and set(file["source"].asstr()) == {"pybullet"}
        widths = [json.loads(text)["workspace"]["x"][0] for text in file["config"]]
        assert widths == [0.594] * 3 + [0.57] * 2
        assert file["state/height"].shape == (5, 124, 140)
        for index, (rows, columns) in enumerate(file["state/shape"]):
            attempt, height = run.attempt(index + 1), file["state/height"][index]
            heightmap = attempt.before.heightmap
            np.testing.assert_array_equal(height[:rows, :columns], heightmap.height)
            assert np.isnan(height[rows:]).all() and np.isnan(height[:, columns:]).all()
            assert (
                Workspace.model_validate_json(file["state/workspace"][index]) == heightmap.workspace
            )
            if attempt.outcome is Outcome.SUCCESS:
                assert file["pose"][index][:3, 3] == pytest.approx(attempt.action.target, abs=0.03)
            with np.load(io.BytesIO(file["frame"][index])) as frame:
                assert Image.open(io.BytesIO(frame["color"])).size == (200, 200)
            # The kept frame shows what the policy saw.
            again = Perceiver(run.attempt(index + 1).config).look(run.capture(index + 1))
            assert np.nanmedian(abs(again.height - heightmap.height)) < 0.001


def test_reading_a_run_of_format_1_alters_nothing(command, tmp_path):
    path = released_run(tmp_path)
    before = contents(path)
    assert set(json.loads(command("report", path, "--json"))["sources"]) == {"unrecorded"}
    command("trials", path)
    command("export", path, tmp_path / "run.h5")
    command("export", path, tmp_path / "weights.safetensors")
    command("fit", path, "--run", tmp_path / "fitted", "--updates", 1)
    assert contents(path) == before


def test_a_run_of_format_1_opens_where_nothing_can_be_written(command, tmp_path):
    """Permissions do not bind root, so for root it is mounted read-only."""
    path = released_run(tmp_path)
    expected = json.loads(command("report", path, "--json"))
    words = [sys.executable, "-m", "grasp_suck", "report", path, "--json"]
    if os.geteuid():
        for each in (path, *path.iterdir()):
            each.chmod(0o555)
    else:
        mounted = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', path]
        if subprocess.run([*mounted, "true"], capture_output=True).returncode:
            pytest.skip("root cannot mount here")
        words = [*mounted, *words]
    assert json.loads(subprocess.run(words, capture_output=True, check=True).stdout) == expected


def test_migration_survives_a_kill_at_every_step(tmp_path):
    def described(run):
        attempts = [run.attempt(row.number) for row in run.rows()]
        return [(each.id, each.action, each.before.heightmap.counts.tobytes()) for each in attempts]

    path = released_run(tmp_path, "version1")
    with Run(path) as run:
        expected = described(run)
    versions = []
    for copy in killed_at_each_step(path, tmp_path / "killed", "correct", 1, "unknown"):
        database = (copy / "attempts.sqlite").read_bytes()
        with Run(copy) as run:
            versions.append(run.version)
            assert described(run) == expected
        assert (copy / "attempts.sqlite").read_bytes() == database
        with RunWriter(copy, CONFIG) as run:
            run.append(an_attempt())
            assert run.version == 2 and described(run)[:-1] == expected
    assert versions == sorted(versions) and versions.count(1) > 10 and versions.count(2) > 1
