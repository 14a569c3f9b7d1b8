"""What release 0.1.0 stored, and the programs that its docs showed, still work.

The fixture was made by that release and is never renewed.
"""

import hashlib
import json
import re
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from support import CENTRE, CONFIG, LENS, OVERHEAD, ROOT, overhead_frame

from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.learning.models import load_model
from grasp_suck.learning.samples import Sample, judge_samples
from grasp_suck.runs.folder import Run


@pytest.fixture
def pinned(tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/release-0.1.0.tar.xz", tmp_path)
    return tmp_path / "run", json.loads((tmp_path / "expected.json").read_text())


def includes(found, expected):
    """Later versions may add keys."""
    if isinstance(expected, dict):
        return all(key in found and includes(found[key], own) for key, own in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(includes, found, expected))
    return found == pytest.approx(expected)


def test_its_run_trials_and_bags_give_the_same_counts(command, pinned):
    run, expected = pinned
    for name, words in (
        ("report", ["report", run]),
        ("trials", ["trials", run]),
        ("bags", ["bag", *sorted(run.glob("bags/*.bag"))]),
    ):
        assert includes(json.loads(command(*words, "--json")), expected[name]), name
    frames = json.loads(command("replay", min(run.glob("bags/*.bag")), "--json"))["frames"]
    assert len(frames) == 4 and all(frame["tool"] for frame in frames)


def test_its_run_exports_the_same_data(command, pinned, tmp_path):
    run, expected = pinned
    command("export", run, tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        for name, digest in expected["export"].items():
            data = file[name][:]
            content = b"\n".join(data) if data.dtype.kind == "O" else data.tobytes()
            assert hashlib.sha256(content).hexdigest().startswith(digest), name


def test_its_model_gives_its_attempts_the_same_chances(pinned, tmp_path):
    path, expected = pinned
    for source in (path, tmp_path / "model.safetensors"):
        network, chances = load_model(source, CONFIG), []
        with Run(path) as run:
            for row in run.rows():
                attempt = run.attempt(row.number)
                survey = Survey(attempt.before, CONFIG)
                sample = Sample.of(survey, row.head, survey.taken(attempt.action), 0)
                chances.append(judge_samples(network, [sample]).logit.sigmoid().item())
        assert chances == pytest.approx(expected["probabilities"], abs=0.002)


def test_its_run_is_scored_and_resumed(command, pinned):
    run, expected = pinned
    assert json.loads(command("evaluate", "--model", run, "--bins", 1, "--json"))["cleared"] > 0.5
    more = expected["report"]["attempts"] + 2
    resumed = json.loads(command("train", "--run", run, "--attempts", more, "--json"))
    assert resumed["attempts"] == more and resumed["updates"] > expected["report"]["updates"]


def examples(language):
    """The blocks of the page of examples, as that release had it and as it is now."""
    pages = (ROOT / "tests/fixtures/customize-0.1.0.txt", ROOT / "docs/customize.md")
    text = "".join(page.read_text() for page in pages)
    return list(dict.fromkeys(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)))


def test_the_python_and_gymnasium_examples_run(tmp_path, monkeypatch):
    frame = overhead_frame()
    monkeypatch.chdir(tmp_path)
    Image.fromarray(frame.color).save("color.png")
    Image.fromarray(np.rint(frame.depth * 1000).astype(np.uint16)).save("depth.png")
    np.savetxt("lens.txt", LENS.matrix)
    np.savetxt("pose.txt", OVERHEAD)
    (tmp_path / "cell.yaml").write_text("camera: {intrinsics: lens.txt, pose: pose.txt}")
    for example in examples("python"):
        names = {}
        exec(example, names)
        if "gymnasium" in names:
            assert names["env"].observation_space.contains(names["observation"])
        else:
            assert names["action"].position == pytest.approx((*CENTRE, 0.03), abs=0.04)


def test_the_configuration_example_trains(command, tmp_path):
    cells = [example for example in examples("yaml") if example.startswith("workspace")]
    assert cells
    for number, example in enumerate(cells):
        (tmp_path / "mine.yaml").write_text(example)
        flags = ("--config", tmp_path / "mine.yaml", "--run", tmp_path / str(number), "--json")
        assert json.loads(command("train", *flags, "--attempts", 4))["successes"] >= 2
