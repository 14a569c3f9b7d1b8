"""No command loses or mixes data: it writes only what we own, and never over an input."""

import contextlib
import json
import random
import shutil
import sqlite3
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from stored import SMALL, contents, released_run
from support import CONFIG, LENS, OVERHEAD, an_attempt, overhead_frame

from grasp_suck.actions import Outcome
from grasp_suck.config_files import load_config
from grasp_suck.core.atomic import replacing
from grasp_suck.errors import InputError
from grasp_suck.files import dump_mapping
from grasp_suck.learning.models import fingerprint, load_model
from grasp_suck.runs.folder import Run, checkpoints
from grasp_suck.runs.settings import run_settings
from grasp_suck.runs.sources import run_source
from grasp_suck.runs.writer import RunWriter


@pytest.fixture(autouse=True)
def in_a_folder_with_a_small_cell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.yaml").write_text(SMALL)


def train(command, attempts, *flags, **options):
    return command("train", "--run", "run", "--attempts", attempts, *flags, **options)


def stored_settings(path):
    with Run(path) as run:
        return run_settings(run)


@pytest.mark.parametrize("source", ["robot", "twin"])
def test_simulated_attempts_are_not_added_to_a_robots_run(command, tmp_path, source):
    with RunWriter(tmp_path / "run", CONFIG, source=source) as run:
        run.append(an_attempt())
    before = contents(tmp_path)
    for name in ("train", "collect"):
        message = command(name, "--run", "run", "--attempts", 3, fails=True)
        assert f"holds {source} attempts, not pybullet ones" in message
    assert "already holds" in command("evaluate", "--run", "run", fails=True)
    assert contents(tmp_path) == before
    with RunWriter(tmp_path / "run", CONFIG, source=source) as run:
        assert run.attempt(run.append(an_attempt())).source == source


@pytest.mark.parametrize(
    ("setting", "seconds", "twin_folder", "source"),
    [
        ("robot: {address: 192.168.125.1}", 0.2, False, "robot"),
        ("robot: {address: 192.168.125.1}", 9, True, "robot"),
        ("motion: {kinematics: none, speed: 0.1}", 9, False, "robot"),
        ("robot: {address: 127.0.0.1, vacuum_port: /runs/a/twin/ttyvacuum}", 3, False, "twin"),
        ("sim: {count: 4}", 0.2, True, "twin"),
        ("motion: {kinematics: none, speed: 0.1}", 0.2, False, "pybullet"),
        ("motion: {speed: 1.0, approach_speed: 0.1}", 9, False, "pybullet"),  # In real time.
    ],
)
def test_a_run_of_format_1_is_known_by_its_clues(
    command, tmp_path, setting, seconds, twin_folder, source
):
    path = released_run(tmp_path, "version1")
    (path / "config.yaml").write_text(setting)
    with contextlib.closing(sqlite3.connect(path / "attempts.sqlite")) as database, database:
        database.execute("UPDATE attempts SET seconds = ?", (json.dumps({"move": seconds}),))
    if twin_folder:
        (path / "twin").mkdir()
    with Run(path) as run:
        assert run_source(run) == source
    before = contents(path)
    if source == "pybullet":
        with pytest.raises(InputError, match="to hold pybullet attempts, not robot"):
            RunWriter(path, CONFIG, source="robot")
    else:
        assert f"to hold {source} attempts" in train(command, 9, fails=True)
    assert contents(path) == before


def test_a_users_config_yaml_in_the_run_folder_is_never_overwritten(command, tmp_path):
    (mine := tmp_path / "run/config.yaml").parent.mkdir()
    mine.write_text(text := f"# Mine\n{SMALL}")
    train(command, 1, "--config", mine)
    train(command, 2, "--objects", "novel")
    sim = stored_settings(mine.parent).cell.sim
    assert (mine.read_text(), sim.count, sim.objects) == (text, 3, "novel")


def test_an_edit_of_the_runs_config_yaml_counts_and_stays(command, tmp_path):
    train(command, 1, "--config", "small.yaml")
    file = tmp_path / "run/config.yaml"
    file.write_text(text := file.read_text().replace("count: 3", "count: 4") + "# Fuller bins\n")
    train(command, 2)
    train(command, 3, "--config", "small.yaml")
    train(command, 4)
    with Run(file.parent) as run:
        assert [run.attempt(n).config.sim.count for n in (1, 2, 3, 4)] == [3, 4, 3, 3]
    assert file.read_text() == text


def test_tools_that_were_left_out_stay_in_the_run_and_come_back(command, tmp_path):
    (tmp_path / "cell.yaml").write_text(SMALL + "tools: {bag_cup: {diameter: 0.035}}")
    train(command, 1, "--config", "cell.yaml")
    train(command, 2, "--tools", "gripper")
    assert load_config(tmp_path / "run/config.yaml").tools["bag_cup"].diameter == 0.035
    train(command, 3, "--tools", "bag_cup")
    with Run(tmp_path / "run") as run:
        assert [row.tool for row in run.rows(2)] == ["gripper", "bag_cup"]
        assert run.attempt(3).config.tools["bag_cup"].diameter == 0.035


def test_a_start_that_gives_only_faults_leaves_the_runs_settings(tmp_path):
    faulty = CONFIG.changed({"motion": {"travel_height": 0.66}})
    for config, outcome in ((CONFIG, Outcome.SUCCESS), (faulty, Outcome.UNKNOWN)):
        with RunWriter(tmp_path / "run", config) as run:
            run.append(an_attempt(outcome))
    assert stored_settings(run.path).cell == CONFIG


def test_a_standard_tool_that_format_1_lost_comes_back(command, tmp_path):
    path = released_run(tmp_path, "version1")
    narrowed = load_config("small.yaml", CONFIG).only_tools(["gripper"])
    (path / "config.yaml").write_bytes(dump_mapping(narrowed.model_dump(mode="json")))
    assert "bag_cup" in json.loads(train(command, 4, "--tools", "bag_cup", "--json"))["per_tool"]


def test_a_checkpoint_under_a_name_of_the_users_is_neither_used_nor_pruned(command, tmp_path):
    train(command, 1, "--config", "small.yaml")
    path = tmp_path / "run"
    names = ("best.safetensors", "0-first.safetensors", "mine.partial")
    copies = [shutil.copy(checkpoints(path)[0], path / "checkpoints" / name) for name in names]
    assert json.loads(train(command, 7, "--json"))["updates"] == 7
    assert all(copy.exists() for copy in copies) and len(checkpoints(path)) == 3
    latest, first = (fingerprint(load_model(each, CONFIG)) for each in (path, copies[0]))
    assert latest != first

    (path / "attempts.sqlite").unlink()
    assert "has checkpoints but no" in train(command, 1, fails=True)


def test_no_output_replaces_an_input_or_a_file_of_a_run(command, tmp_path):
    frame = overhead_frame()
    Image.fromarray(frame.color).save("color.png")
    for name in ("depth.png", "empty.png"):
        Image.fromarray(np.rint(frame.depth * 1000).astype(np.uint16)).save(name)
    np.savetxt("lens.txt", LENS.matrix)
    np.savetxt("pose.txt", OVERHEAD)
    camera = "camera: {intrinsics: lens.txt, pose: pose.txt, background: empty.png}"
    (tmp_path / "cell.yaml").write_text(camera)
    with RunWriter(tmp_path / "run", load_config("cell.yaml")) as run:
        run.append(an_attempt())
    (tmp_path / "soft.png").symlink_to("depth.png")
    (tmp_path / "hard.png").hardlink_to("color.png")
    (tmp_path / "database.h5").symlink_to("run/attempts.sqlite")
    (tmp_path / "here").symlink_to(tmp_path)
    before = contents(tmp_path)

    predict = ("predict", "--color", "color.png", "--depth", "depth.png", "--config", "cell.yaml")
    for image in ("color.png", "here/depth.png", "empty.png", "soft.png", "hard.png"):
        assert "it is the input" in command(*predict, "--image", image, fails=True)
    assert "it is the input" in command("report", "run", "--image", "empty.png", fails=True)
    for name in ("run/attempts.sqlite", "database.h5", f"{run.checkpoint_path(9, 9)}"):
        assert "belongs to the run" in command("export", "run", name, fails=True)
    assert "it is a folder" in command("report", "run", "--html", "here", fails=True)
    assert "must end in" in command("export", "run", "cell.yaml", fails=True)
    assert contents(tmp_path) == before
    for _ in range(2):  # An earlier output, and a name of the user's within the run, will do.
        command("export", "run", "run/all.h5")


def test_a_write_that_fails_leaves_the_old_file_and_its_neighbours(tmp_path):
    for name in ("out.h5", "out.h5.partial"):
        (tmp_path / name).write_text(name)
    before = contents(tmp_path)
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "out.h5") as partial:
        partial.write_text("half")
        raise ZeroDivisionError
    assert contents(tmp_path) == before


def attempts_of(path):
    """Everything that is stored of each, but for corrections."""
    with Run(path) as run:
        sensed, found = run.sensed_outcomes(), []
        for row in run.rows():
            attempt, frame = run.attempt(row.number), run.capture(row.number)
            states = [each for each in (attempt.before, attempt.after) if each]
            arrays = [attempt.pose, frame and frame.depth, *(s.heightmap.counts for s in states)]
            outcome = sensed.get(row.number, attempt.outcome)
            found.append(
                (
                    replace(attempt, before=None, after=None, outcome=outcome),
                    attempt.action.weights,
                    [replace(each, heightmap=None) for each in states],
                    [None if array is None else array.tobytes() for array in arrays],
                )
            )
        return found


@pytest.mark.parametrize("seed", [0, 1])
def test_random_commands_change_no_earlier_attempt_and_no_file_of_the_users(
    command, tmp_path, seed
):
    """Seed 0 starts a run beside the user's config.yaml, and seed 1 takes up one of format 1."""
    rng, path = random.Random(seed), tmp_path / "run"
    (tmp_path / "wide.yaml").write_text(SMALL + "workspace: {x: [0.57, 0.99]}")
    if seed:
        released_run(tmp_path)
    else:
        path.mkdir()
        (path / "config.yaml").write_text(f"# Mine\n{SMALL}")
    train(command, 12 if seed else 2, "--config", "small.yaml")
    theirs = {tmp_path / "small.yaml", tmp_path / "wide.yaml", *path.glob("bags/*")}
    theirs |= {*path.glob("trials/*"), *([] if seed else [path / "config.yaml"])}
    mine = {file: file.read_bytes() for file in theirs}

    def user_saves(name, content):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        if file not in mine:
            file.write_bytes(content)
            mine[file] = content

    def pick(rows):
        return rng.choice([row.number for row in rows if row.head != "push"])

    def more(*flags):
        return lambda rows: ["train", "--run", "run", "--attempts", len(rows) + 1, *flags]

    works = [
        more(),
        more("--tools", "gripper"),
        more("--tools", "small_cup", "bag_cup"),
        more("--config", "wide.yaml"),
        more("--config", "run/config.yaml", "--objects", "novel"),
        lambda rows: ["correct", "run", pick(rows), rng.choice(["success", "failure"])],
        lambda rows: ["retract", "run", first := rng.randint(2, len(rows)), first],
        lambda _: ["report", "run", "--image", "run/pick.png"],
        lambda _: ["export", "run", "run/all.h5"],
        lambda _: ["export", "run", "weights.safetensors"],
        lambda _: ["fit", "run", "--run", f"fit{rng.random()}", "--updates", 1],
        lambda _: ["evaluate", "--model", "run", "--bins", 1, "--run", f"run/test{rng.random()}"],
    ]
    refused = [
        more("--tools", "spoon"),
        lambda rows: ["collect", "--run", "run", "--attempts", len(rows) + 1],
        lambda rows: ["retract", "run", 1, len(rows) + 1],
        lambda _: ["evaluate", "--run", "run"],
        lambda _: ["fit", "run", "--run", "run", "--updates", 1],
        lambda _: ["export", "run", rng.choice(checkpoints(path))],
    ]
    names = ["run/all.h5.partial", "weights.safetensors.partial", "run/config.yaml.partial"]
    names += [f"run/checkpoints/{name}" for name in ("z.safetensors", "0.safetensors", "a.partial")]
    names += ["run/trials/notes.json", "run/frames/mine.png", "run/tensorboard/mine.txt"]
    earlier = attempts_of(path)
    for step in rng.sample(works + refused, len(works + refused)):
        user_saves(rng.choice(names), checkpoints(path)[0].read_bytes())
        with Run(path) as run:
            words = step(run.rows())
        command(*words, fails=step in refused)
        now = attempts_of(path)
        assert now[: len(earlier)] == earlier, words
        assert len(now) == len(earlier) + (words[0] == "train" and step in works), words
        assert all(file.read_bytes() == content for file, content in mine.items()), words
        earlier = now
