"""Files as people save them, and files that are wrong, through `predict`."""

import json
import pickle

import numpy as np
import open3d
import pytest
from PIL import Image
from support import CENTRE, LENS, OVERHEAD, ROOT, SPACE, overhead_frame

from grasp_suck import assets
from grasp_suck.config import Config
from grasp_suck.config_files import load_config, load_robot_config
from grasp_suck.errors import InputError
from grasp_suck.perception.clouds import load_cloud
from grasp_suck_sim.objects.folder import ObjectFolder

INFO = """\
image_width: 320
image_height: 240
camera_matrix: {rows: 3, cols: 3, data: [3e2, 0, 159.5, 0, 300, 119.5, 0, 0, 1]}  # Pixels.
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


def as_windows(text):
    return b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "célula número 1"
    folder.mkdir()
    frame = overhead_frame()
    Image.fromarray(frame.color).save(folder / "color.png")
    Image.fromarray(np.rint(frame.depth * 1000).astype(np.uint16)).save(folder / "depth.png")
    np.savetxt(folder / "lens.txt", LENS.matrix)
    np.savetxt(folder / "pose.txt", OVERHEAD)
    return folder


@pytest.fixture
def predict(command, folder):
    def call(*more, fails=False, **files):
        names = {
            "color": "color.png",
            "depth": "depth.png",
            "intrinsics": "lens.txt",
            "camera_pose": "pose.txt",
        } | files
        flags = [
            word
            for key, name in names.items()
            if name
            for word in (f"--{key.replace('_', '-')}", folder / name)
        ]
        box = () if "config" in files else ("--workspace", *SPACE.x, *SPACE.y, *SPACE.z)
        out = command("predict", *flags, *box, *more, "--json", fails=fails)
        return out if fails else json.loads(out)

    return call


def write_cloud(path, ascii_):
    source = overhead_frame().cloud()
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(source.points.astype(float)))
    cloud.colors = open3d.utility.Vector3dVector(source.colors / 255)
    assert open3d.io.write_point_cloud(str(path), cloud, write_ascii=ascii_)


def test_saved_variants_give_the_clean_result(predict, folder):
    clean, frame = predict(), overhead_frame()
    assert clean["position"] == pytest.approx((*CENTRE, 0.03), abs=0.035)
    rows = "\n".join(", ".join(f"{value:.6e}" for value in row) for row in OVERHEAD)
    (folder / "commas.csv").write_bytes(as_windows(f"# Caméra\n{rows}\n\n"))
    (folder / "printed.txt").write_text(str(LENS.matrix))
    (folder / "info.yaml").write_bytes(as_windows(INFO))
    (folder / "echo.yaml").write_text(
        "header: {seq: 1}\nwidth: 320\nheight: 240\nD: []\nK: [300, 0, 159.5, 0, 300, 119.5, "
        "0, 0, 1]\n---\n"
    )
    Image.fromarray(frame.color).convert("RGBA").save(folder / "alpha.png")
    Image.fromarray(frame.color).convert("L").save(folder / "grey.png")
    frame.depth[0, 0] = np.nan
    np.save(folder / "flat.npy", frame.depth)
    np.save(folder / "deep.npy", frame.depth[..., None].astype(float))
    for files in (
        {"camera_pose": "commas.csv"}, {"intrinsics": "printed.txt"}, {"intrinsics": "info.yaml"},
        {"intrinsics": "echo.yaml"}, {"color": "alpha.png"}, {"color": "grey.png"},
        {"depth": "flat.npy"}, {"depth": "deep.npy"},
    ):  # fmt: skip
        assert predict(**files) == clean, files
    (folder / "cell.yaml").write_bytes(
        as_windows(
            "# Célula\ncamera: {intrinsics: lens.txt, pose: pose.txt, depth_scale: "
            "1e-3}\nworkspace:\n  wall_height: 0.28\n"
        )
    )
    assert predict(config="cell.yaml", intrinsics=None, camera_pose=None) == clean


@pytest.mark.parametrize("name", ["cloud.pcd", "cloud.ply"])
@pytest.mark.parametrize("ascii_", [True, False])
def test_clouds_match_the_frame_and_a_cut_one_is_refused(predict, folder, name, ascii_):
    write_cloud(folder / name, ascii_)
    found = predict(cloud=name, color=None, depth=None, intrinsics=None)
    assert found["position"] == pytest.approx(predict()["position"], abs=0.007)
    content = (folder / name).read_bytes()
    damaged = [content[: len(content) * 9 // 10], content[:-12]]
    if ascii_:
        (folder / name).write_bytes(content.replace(b"\n", b"\r\n"))
        assert predict(cloud=name, color=None, depth=None, intrinsics=None) == found
        damaged.append(content[:9000] + b"?" + content[9000:])
    for each in damaged:
        (folder / name).write_bytes(each)
        with pytest.raises(InputError, match="cut off or damaged"):
            load_cloud(folder / name, OVERHEAD)


def test_wrong_input_names_its_cause(predict, folder):
    Image.new("RGB", (640, 480)).save(folder / "large.png")
    Image.new("1", (6000, 6000)).save(folder / "huge.png")
    Image.new("L", (320, 240)).save(folder / "eight.png")
    Image.new("I;16", (320, 240)).save(folder / "blind.png")
    (folder / "cut.png").write_bytes((folder / "depth.png").read_bytes()[:200])
    np.save(folder / "millimetres.npy", overhead_frame().depth * 1000)
    (folder / "cut.npy").write_bytes((folder / "millimetres.npy").read_bytes()[:999])
    np.save(folder / "pickled.npy", np.array([{}]), allow_pickle=True)
    np.savetxt(folder / "scaled.txt", OVERHEAD @ np.diag([2, 2, 2, 1]))
    np.savetxt(folder / "mirrored.txt", OVERHEAD @ np.diag([-1, 1, 1, 1]))
    np.savetxt(folder / "transposed.txt", OVERHEAD.T)
    np.savetxt(folder / "other_size.txt", LENS.matrix * [[3], [3], [1]])
    (folder / "short.txt").write_text("300 0 159.5\n0 300 119.5\n0 1\n")
    (folder / "vast.pcd").write_text("VERSION .7\nPOINTS 900000000\nDATA binary\n")
    for files, cause in (
        ({"color": "large.png"}, "colour is 640x480 and depth is 320x240"),
        ({"color": "huge.png"}, "limit"),
        ({"color": "depth.png"}, "is it the depth image"),
        ({"color": "absent.png"}, "absent.png"),
        ({"depth": "eight.png"}, "is not depth"),
        ({"depth": "blind.png"}, "no readings"),
        ({"depth": "cut.png"}, "cut.png"),
        ({"depth": "cut.npy"}, "not a whole"),
        ({"depth": "pickled.npy"}, "not a whole"),
        ({"depth": "millimetres.npy"}, "depth unit"),
        ({"camera_pose": "scaled.txt"}, "not rigid"),
        ({"camera_pose": "mirrored.txt"}, "not rigid"),
        ({"camera_pose": "transposed.txt"}, "transposed"),
        ({"intrinsics": "other_size.txt"}, "another image size"),
        ({"intrinsics": "short.txt"}, "8 numbers, not 3x3"),
        ({"cloud": "vast.pcd", "color": None, "depth": None}, "limit"),
    ):
        assert cause in predict(fails=True, **files), files
    for scale in (0.0001, 0.01):
        assert "depth unit" in predict("--depth-scale", scale, fails=True)
    assert "sees 0%" in predict("--workspace", 2, 2.4, 2, 2.4, 0, 0.2, fails=True)
    assert "limit" in predict("--workspace", 0, 400, 0, 400, 0, 200, fails=True)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_wrong_model_is_refused_and_never_executed(predict, folder):
    (folder / "model.pt").write_bytes(pickle.dumps(Trap(folder / "executed")))
    content = assets.MODEL.read_bytes()
    (folder / "cut.safetensors").write_bytes(content[:-100])
    (folder / "flipped.safetensors").write_bytes(content[:-100] + bytes(100))
    (folder / "newer.safetensors").write_bytes(content.replace(b'version\\": 1', b'version\\": 9'))
    for name, cause in (
        ("model.pt", "not a grasp_suck model"),
        ("cut.safetensors", "cut off"),
        ("flipped.safetensors", "damaged"),
        ("newer.safetensors", "newer"),
    ):
        assert cause in predict(model=name, fails=True)
    assert not (folder / "executed").exists()
    claw = (
        "tools: {small_cup: null, bag_cup: null, gripper: null, claw: {kind: gripper, length: "
        "0.5, shaft_radius: 0.01}}"
    )
    (folder / "claw.yaml").write_text(claw)
    assert "other tools" in predict(config="claw.yaml", fails=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("learning: {discont: 0.4}", "unknown key 'learning.discont'; did you mean 'discount'"),
        ("tools: {bag_cup: {diametre: 0.03}}", "unknown key 'tools.bag_cup.diametre'"),
        ("tools: {bag_cup: {diameter: 40}}", "tools.bag_cup.diameter"),
        ("motion: {speed: .nan}", "motion.speed"),
        ("motion: {speed: yes}", "motion.speed"),
        ("motion: {speed: true}", "motion.speed"),
        ("motion:\n  speed: 0,5", "motion.speed"),
        ("motion: {travel_height: 0.1}", "travel_height"),
        ("workspace: {x: [1, 0]}", "workspace.x"),
        ("times: {}\ntimes: {}", "line 2"),
        ("workspace: {x: [0, 1e308]}", "limit"),
        ("sim: {image: [20000, 20000]}", "sim.image"),
        ("sim: {force_scale: {bagcup: 0.5}}", "no tool 'bagcup'"),
        ("- 1", "key: value"),
        ("robot: {address: 2027-13-45}", "not valid YAML"),
        ("sim: &a {objects: *a}", "limit"),
        pytest.param("sim: " + "[" * 2000, "not valid YAML", id="deep"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, cause):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "c.yaml")


def test_a_section_that_is_commented_out_changes_nothing(tmp_path):
    (tmp_path / "c.yaml").write_text("tools:\n#  gripper: null\nrobot:\n#  port: 1\n")
    assert load_config(tmp_path / "c.yaml") == Config()


def test_input_past_the_limits_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("#" * 1_000_001)
    with pytest.raises(InputError, match="limit of 1 MB"):
        load_config(tmp_path / "c.yaml")
    with (tmp_path / "vast.stl").open("wb") as file:
        file.truncate(200_000_001)
    with pytest.raises(InputError, match="over 200 MB"):
        ObjectFolder(tmp_path).draw(np.random.default_rng(0))


def test_a_real_cell_has_no_default_geometry_or_address():
    with pytest.raises(InputError, match="workspace.x.*motion.home.*tools.gripper.slot"):
        load_robot_config(ROOT / "config/robot.yaml")
    assert load_robot_config(ROOT / "config/twin.yaml").robot.address is None
    assert Config().motion.speed <= 0.1
