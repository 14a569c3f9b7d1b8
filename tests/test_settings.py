"""Configuration files: wrong units, a run's own file, and text as people save it."""

import shutil

import pytest
from ruamel.yaml import YAML
from support import CONFIG, DATA, ROOT, an_attempt, needs_data

from grasp_suck.config import Config
from grasp_suck.config_files import load_config
from grasp_suck.errors import InputError
from grasp_suck.files import read_mapping
from grasp_suck.runs.writer import RunWriter

RADIANS = "[0.01, 0.31, -0.27, 0, 1.58, -0.83]"
DEGREES = "[0.8, 17.8, -15.7, 0.2, 90.6, -47.4]"


@pytest.fixture
def load(tmp_path):
    def call(content, **more):
        path = tmp_path / "cell.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path, **more)

    return call


def nested(key, value):
    *sections, last = key.split(".")
    return "".join(f"{name}: {{" for name in sections) + f"{last}: {value}" + "}" * len(sections)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("motion.keep_out", "[{x: [700, 860], y: [-380, -220], z: [550, 700]}]", "millimetres"),
        ("motion.keep_out", "[{x: [-300, 900], y: [-400, 300], z: [0, 700]}]", "millimetres"),
        ("motion.keep_out", "[{x: [70, 86], y: [-38, -22], z: [55, 70]}]", "centimetres"),
        ("motion.home", "[0.3217, 0.1606, -0.0105, 0, 1.4207, 0.3217]", "radians"),
        ("motion.place", "[0.9, 0.3, -0.05]", "under the floor"),
        ("motion.place", "[900, 300, 250]", "millimetres"),
        ("motion.speed", 100, "millimetres a second"),
        ("motion.speed", 2.5, "limits of 0 to 2 metres a second|centimetres a second"),
        ("motion.timeout", 10000, "milliseconds"),
        ("workspace.x", "[594, 966]", "millimetres"),
        ("workspace.z", "[0, 28]", "centimetres"),
        ("tools.gripper.slot.seated", RADIANS, "radians"),
        ("tools.bag_cup.pressure", 25, "kilopascals"),
        ("tools.bag_cup.pressure", -60, "kilopascals"),
        ("tools.bag_cup.pressure", 0.6, "like bar"),
        ("tools.bag_cup.pressure", 600, "millibar"),
        ("tools.bag_cup.max_tilt", 0.52, "radians"),
        ("tools.bag_cup.max_lean", 0.52, "radians"),
        ("tools.bag_cup.diameter", "40 mm", "bare number, in metres"),
        ("tools.bag_cup.diameter", "'0,04'", "decimal point"),
        ("sim.camera_tilt", "[0.17, 0.44]", "radians"),
        ("camera.depth_scale", 1000, "counts a metre"),
        ("camera.depth_scale", 1, "millimetres a count"),
        ("camera.cloud_scale", 1000, "units a metre"),
        ("policy.min_probability", 20, "percent"),
    ],
)
def test_a_setting_in_the_wrong_unit_is_named_with_that_unit(load, key, value, cause):
    with pytest.raises(InputError, match=f"{key}: .*({cause})"):
        load(nested(key, value))


def test_every_length_time_and_speed_is_refused_in_thousandths(load):
    values = Config().model_dump()
    sections = values | {f"tools.{name}": tool for name, tool in values["tools"].items()}
    measures = ("height", "radius", "length", "width", "thickness", "diameter", "opening", "press")
    measures += ("conforms", "spring", "resolution", "distance", "range", "noise", "error", "item")
    measures += ("shift", "speed", "timeout", "seconds")
    keys = {
        f"{section}.{name}": value
        for section, own in sections.items()
        for name, value in own.items()
        if value and (name.endswith(measures) or section == "times")
    }
    assert len(keys) > 40
    for key, value in keys.items():
        assert load(nested(key, value)) == Config()
        with pytest.raises(InputError, match=f"{key}: .* looks like milli"):
            load(nested(key, 1000 * value))


@pytest.mark.parametrize(
    "text",
    [
        "workspace: {x: [120, 120.4], y: [-75, -74.7], z: [0.8, 1]}",
        "workspace: {z: [-0.3, -0.05]}\nmotion: {place: [0.9, 0.3, -0.1]}",
        "workspace: {z: [0.4, 0.6]}\nmotion: {place: [0.9, 0.3, 0.1]}",
        "motion: {keep_out: [{x: [-100, 100], y: [0.6, 100], z: [-100, 100]}]}",
        "motion: {home: [0, 0, 0, 0, 90, 0], speed: 0.005, timeout: 120}",
        "tools: {bag_cup: {max_lean: 0, pressure: 5e3}}\nsim: {camera_tilt: [0, 0]}",
        f"tools: {{gripper: {{slot: {{front: {DEGREES}, seated: {DEGREES}, above: {DEGREES}}}}}}}",
    ],
)
def test_an_unusual_cell_in_the_right_units_loads(load, text):
    assert load(text) == Config().changed(YAML(typ="safe").load(text))


@needs_data
def test_of_the_cases_only_the_wrong_units_are_refused(load):
    wrong = DATA / "cases/cells/wrong_units.yaml"
    for path in {*DATA.glob("cases/cells/*.yaml"), *DATA.glob("cases/frames/*/cell.yaml")} - {
        wrong
    }:
        assert load_config(path) != Config() or "wall_height: 0.12" in path.read_text()
    lines = wrong.read_text().splitlines()[2:]
    assert len(lines) == 3
    for line in lines:
        with pytest.raises(InputError, match=f"motion.{line.split(':')[0].strip()}: "):
            load(f"motion:\n{line}")


def test_a_run_that_was_made_with_wrong_units_still_opens(load):
    assert load(f"motion: {{home: {RADIANS}}}", whole=True).motion.home[4] == 1.58


def test_a_copy_of_a_saved_configuration_has_exactly_its_tools(load, tmp_path):
    config = CONFIG.changed({"sim": {"force_scale": {"gripper": 0.5}}}).only_tools(["bag_cup"])
    with RunWriter(tmp_path / "run", config) as run:
        run.append(an_attempt())
    text = (tmp_path / "run/config.yaml").read_text()
    assert load(text) == config
    edited = load(text.replace("max_pushes: 3", "max_pushes: 1"))
    assert edited == config.changed({"policy": {"max_pushes": 1}})
    amended = load(text.replace("tools:\n", "tools:\n  gripper: {opening: 0.06}\n"))
    assert set(amended.tools) == {"bag_cup", "gripper"}


def test_so_has_one_that_the_first_release_saved(load, tmp_path):
    shutil.unpack_archive(ROOT / "tests/fixtures/release-0.1.0.tar.xz", tmp_path)
    text = (tmp_path / "run/config.yaml").read_text()
    without = text[: text.index("  bag_cup:")] + text[text.index("times:") :]
    assert list(load(without).tools) == ["small_cup"]
    only_its_tool = without[without.index("tools:") : without.index("times:")]
    assert load(only_its_tool).tools == Config().tools


CLEAN = "# Célula\nworkspace:\n  y: [-0.5, -0.1]  # Métres.\ncamera:\n  pose: eye/pose.txt\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("  ", "\t").replace(": ", ":\t"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("/", "\\"),
        f"```yaml\n---\n{CLEAN}```\n",
        '// Mine\n{\n\t"workspace":{"y":["-0.5",-1E-1,]},\n\t"camera":{"pose":"eye/pose.txt"}\n}',
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(load, content):
    assert load(content) == load(CLEAN)


def test_only_ambiguous_text_is_refused(load, tmp_path):
    with pytest.raises(InputError, match="line 3.*tab"):
        load("motion:\n  speed: 0.2\n\ttimeout: 5\n")
    with pytest.raises(InputError, match="save the file as UTF-8"):
        load("camera: {pose: caméra.txt}".encode("cp1252"))
    with pytest.raises(InputError, match="decimal point"):
        load("workspace: {x: [0,6, 0,96]}")
    name = "part\N{NO-BREAK SPACE}7 \N{EN DASH} old"
    (tmp_path / "materials.yaml").write_text(f"{name}:\N{NO-BREAK SPACE}porous\n")
    assert read_mapping(tmp_path / "materials.yaml") == {name: "porous"}
