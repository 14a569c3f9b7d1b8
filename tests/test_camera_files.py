"""Intrinsics, poses and clouds in the forms that their tools write."""

import io
import json

import cv2
import numpy as np
import open3d
import pytest
from scipy.spatial.transform import Rotation

from grasp_suck.cell.kinematics import make_pose
from grasp_suck.errors import InputError
from grasp_suck.perception.camera_files.intrinsics import load_intrinsics
from grasp_suck.perception.camera_files.poses import load_pose
from grasp_suck.perception.clouds import load_cloud
from grasp_suck.perception.frame import pixel_rays

K = np.array([[386.5, 0, 326.25], [0, 386.25, 247.5], [0, 0, 1]])
D = np.array([-0.055, 0.065, -0.0003, 0.0004, -0.021])
FLAT, TERMS = K.ravel().tolist(), D.tolist()
TURN = Rotation.from_euler("xyz", (2.8, 0.2, -1.1))
SHIFT = np.array([0.7, -0.25, 0.6])
POSE = make_pose(TURN.as_matrix(), SHIFT)
XYZ = dict(zip("xyz", SHIFT.tolist(), strict=True))
XYZW = dict(zip("xyzw", TURN.as_quat().tolist(), strict=True))
OPTICAL = "camera_color_optical_frame"


@pytest.fixture
def saved(tmp_path):
    def call(content, name="file.txt"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return call


def opencv(suffix, **values):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for name, value in values.items():
        storage.write(name, value)
    return storage.releaseAndGetString()


def numpy(save, *arrays, **named):
    save(content := io.BytesIO(), *arrays, **named)
    return content.getvalue()


def rows(matrix, between=" ", point="."):
    return "".join(between.join(map(str, row)).replace(".", point) + "\n" for row in matrix)


def echo(values, indent=""):
    return "".join(
        f"{indent}{key}: \n{echo(own, indent + '  ')}"
        if isinstance(own, dict)
        else f"{indent}{key}: {own}\n"
        for key, own in values.items()
    )


def stream(name, width, height, fx):
    return (
        f' Intrinsic of "{name}" / {width}x{height} / {{YUYV/RGB8/Y16}}\n  Width:      \t{width}\n'
        f"  Height:     \t{height}\n  PPX:        \t326.25\n  PPY:        \t247.5\n"
        f"  Fx:         \t{fx}\n  Fy:         \t386.25\n  Distortion: \tInverse Brown Conrady\n"
        f"  Coeffs:     \t{rows([D], '  ' + chr(9))}  FOV (deg):  \t79.2 x 63.69\n\n"
    )


CALIBRATED = {"image_width": 640, "image_height": 480, "camera_matrix": K}
CALIBRATED |= {"distortion_coefficients": D[:, None], "extrinsic_parameters": np.ones((2, 6))}
INFO = {"header": {"seq": 7, "frame_id": OPTICAL}, "height": 480, "width": 640}
INFO |= {"distortion_model": '"plumb_bob"', "D": TERMS, "K": FLAT, "R": np.eye(3).ravel().tolist()}
INFO |= {"P": np.c_[K, [0, 0, 0]].ravel().tolist(), "binning_x": 0, "binning_y": 0}
INFO |= {"roi": {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}}
REALSENSE = {"width": 640, "height": 480, "fx": 386.5, "fy": 386.25, "ppx": 326.25, "ppy": 247.5}
REALSENSE |= {"model": "distortion.inverse_brown_conrady", "coeffs": TERMS}
ENUMERATED = (
    "Device info:\n    Name     : \tIntel RealSense D455\n\nIntrinsic Parameters:\n\n"
    + stream("Depth", 640, 480, 300)
    + stream("Color", 1280, 720, 640)
    + stream("Color", 640, 480, 386.5)
    + 'Extrinsic from "Color"\t  To\t  "Depth" :\n Rotation Matrix:\n'
    + rows(np.eye(3))
)
DISTORTED = {
    **{f"opencv{end}": opencv(end, **CALIBRATED) for end in (".yml", ".xml", ".json")},
    "opencv3.yml": "%YAML:1.0\n" + opencv(".yml", cameraMatrix=K, distCoeffs=D).split("\n", 1)[1],
    "named_freely.yml": opencv(".yml", M1=K, D1=D, R=np.eye(3)),
    "ros1_twice.txt": f"{echo(INFO)}---\n{echo(INFO | {'header': {'seq': 8}})}---\n",
    "ros2.yaml": echo({key.lower(): value for key, value in INFO.items()}) + "---\n",
    "ost.txt": "# oST version 5.0 parameters\n\n[image]\n\nwidth\n640\n\nheight\n480\n\n"
    f"[narrow_stereo]\n\ncamera matrix\n{rows(K)}\ndistortion\n{rows([D])}\n"
    f"rectification\n{rows(np.eye(3))}\nprojection\n{rows(np.eye(3, 4))}",
    "realsense.json": json.dumps(REALSENSE),
    "two.json": json.dumps({"depth": REALSENSE | {"fx": 300}, "color": REALSENSE}, indent="\t"),
    "enumerated.txt": ENUMERATED,
    "powershell.txt": ENUMERATED.replace("\n", "\r\n").encode("utf-16"),
    "pyrealsense.txt": f"[ 640x480  p[326.25 247.5]  f[386.5 386.25]  Inverse Brown Conrady {D} ]",
    "sensor_control.txt": "Principal Point         : 326.25, 247.5\n"
    "Focal Length            : 386.5, 386.25\nDistortion Model        : Brown Conrady\n"
    f"Distortion Coefficients : {str(TERMS).replace(' ', '')}\n",
    "tutorial.npz": numpy(np.savez, mtx=K, dist=D[None], rvecs=np.ones((3, 3, 1)), more=[{}]),
    "unnamed.npz": numpy(np.savez_compressed, K, D),
    "printed.txt": f"Camera matrix : \n\n{K}\ndist : \n\n{D[None]}\n",
    "nested.json": json.dumps(
        {"intrinsics": {"fx": 386.5, "fy": 386.25, "cx": 326.25, "cy": 247.5}, "distortion": TERMS}
    ),
    "terms.yaml": echo(REALSENSE | dict(zip(["k1", "k2", "p1", "p2", "k3"], D, strict=True))),
}
PLAIN = {
    "array.npy": numpy(np.save, K),
    "repr.txt": repr(K.astype(np.float32)),
    "assigned.txt": f"K = np.{K!r}",
    "matlab.txt": "[386.5 0 0; 0 386.25 0; 326.25 247.5 1]",
    "list.json": json.dumps(K.tolist()),
    "open3d.json": json.dumps({"width": 640, "intrinsic_matrix": K.T.ravel().tolist()}),
    "viewer.csv": "Frame Info: \nType,Color\nFormat,RGB8\nTimestamp (ms),1604.25\n"
    "Resolution x,640\nResolution y,480\n\nIntrinsic:,\nFx,386.500000\nFy,386.250000\n"
    "PPx,326.250000\nPPy,247.500000\nDistorsion,Inverse Brown Conrady\n",
    "german.csv": f"sep=;\nKamera 2;;\n;;\n{rows(K, ';', ',')}",
    "commas.txt": rows(K, " ", ","),
    "pandas.csv": ",0,1,2\n" + rows(np.c_[range(3), K], ","),
    "headed.csv": "cx,cy,fx,fy\n326.25,247.5,386.5,386.25\n",
}


@pytest.mark.parametrize("name", DISTORTED | PLAIN)
def test_intrinsics_are_read_from_every_tool(saved, name):
    lens = load_intrinsics(saved((DISTORTED | PLAIN)[name], name), (640, 480))
    assert lens.matrix == pytest.approx(K) and lens.size in (None, (640, 480))
    assert np.trim_zeros(lens.distortion) == pytest.approx(TERMS if name in DISTORTED else [])


def test_binning_and_a_window_scale_the_intrinsics(saved):
    window = {"x_offset": 100, "y_offset": 40, "width": 400, "height": 300}
    lens = load_intrinsics(saved(echo(INFO | {"roi": window, "binning_x": 2, "binning_y": 2})))
    assert (lens.fx, lens.cx, lens.cy, lens.size) == (193.25, 113.125, 103.75, (200, 150))


def realsense_pixels(rays, terms):
    """As its SDK projects both of its own models: tangential terms act on the scaled point."""
    k1, k2, p1, p2, k3 = terms
    r2 = np.square(rays).sum(1)
    x, y = rays.T * (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3)
    bent = x + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return np.transpose(bent) * np.diag(K)[:2] + K[:2, 2]


def opencv_pixels(rays, terms):
    points = np.c_[rays, np.ones(len(rays))]
    return cv2.projectPoints(points, *np.zeros((2, 3)), K, np.array(terms))[0][:, 0]


def fisheye_pixels(rays, terms):
    return cv2.fisheye.distortPoints(rays[None], K, np.array(terms, float))[0]


@pytest.mark.parametrize(
    ("model", "terms", "pixels_of"),
    [
        ("Inverse Brown Conrady", TERMS, realsense_pixels),
        ("Modified Brown Conrady", TERMS, realsense_pixels),
        ("plumb_bob", [-0.28, 0.08, 0.001, 0.001, 0], opencv_pixels),
        ("rational_polynomial", [0.5, -2.7, 4e-4, -2e-4, 1.6, 0.39, -2.5, 1.5], opencv_pixels),
        ("equidistant", [0.02, 0.01, -0.004, 0.001], fisheye_pixels),
        ("Kannala Brandt4", [0, 0, 0, 0], fisheye_pixels),
    ],
)
def test_each_lens_model_is_undone(saved, model, terms, pixels_of):
    lens = load_intrinsics(saved(echo(INFO | {"distortion_model": model, "D": terms})))
    chosen = np.arange(0, 640 * 480, 97)
    rays = pixel_rays(lens, (480, 640))[chosen].astype(float)
    assert abs(pixels_of(rays, terms) - np.c_[chosen % 640, chosen // 640]).max() < 0.15


def stamped(parent, child, pose=POSE):
    turn = dict(zip("xyzw", Rotation.from_matrix(pose[:3, :3]).as_quat().tolist(), strict=True))
    shift = dict(zip("xyz", pose[:3, 3].tolist(), strict=True))
    transform = {"translation": shift, "rotation": turn}
    return {"header": {"frame_id": parent}, "child_frame_id": child, "transform": transform}


BODY = make_pose(Rotation.from_quat((-0.5, 0.5, -0.5, 0.5)).as_matrix(), (0, 0.015, 0))
INVERSE = np.linalg.inv(POSE)
TREE = [
    stamped("camera_link", "camera_depth_optical_frame", BODY.round()),
    stamped("camera_link", OPTICAL, BODY),
    stamped("base_link", "camera_link", POSE @ np.linalg.inv(BODY)),
    stamped("world", "base_link", BODY),
]
HANDEYE = {"transformation": {f"q{key}": value for key, value in XYZW.items()} | XYZ}
TF_ECHO = (
    f"At time 1686724702.557\n- Translation: {SHIFT.tolist()}\n"
    f"- Rotation: in Quaternion {TURN.as_quat().round(3).tolist()}\n"
    "            in RPY (radian) [2.800, 0.200, -1.100]\n"
)
NUMBERS = rows([[*SHIFT, *TURN.as_quat()]]).strip()
POSES = {
    **{f"opencv{end}": opencv(end, T_base_camera=POSE) for end in (".yml", ".xml", ".json")},
    "hand_eye.yml": opencv(".yml", R_cam2base=POSE[:3, :3].copy(), t_cam2base=SHIFT[:, None]),
    "solve_pnp.npz": numpy(np.savez, rvec=TURN.inv().as_rotvec(), tvec=INVERSE[:3, 3]),
    "array.npy": numpy(np.save, POSE),
    "printed.txt": repr(POSE),
    "noted.txt": f"# For static_transform_publisher.\n{rows(POSE)}",
    "indented.json": json.dumps(POSE.tolist(), indent=2),
    "three_rows.txt": rows(POSE[:3]),
    "one_row.csv": rows([POSE.ravel()], ","),
    "french.csv": rows(POSE, ";", ",").encode("utf-16"),
    "headed.csv": f"x,y,z,qx,qy,qz,qw\n{NUMBERS.replace(' ', ',')}",
    "easy_handeye.yaml": echo({"parameters": {"eye_on_hand": False}} | HANDEYE),
    "easy_handeye2.calib": echo(
        {"parameters": {"calibration_type": "eye_on_base", "tracking_base_frame": OPTICAL}}
        | {"transform": {"translation": XYZ, "rotation": XYZW}}
    ),
    "tf_echo.txt": TF_ECHO * 2,
    "tf2_echo.yaml": "[INFO] [17.5] [tf2_echo]: Waiting for transform base_link ->  camera\n"
    + TF_ECHO.replace("Quaternion", "Quaternion (xyzw)")
    + f"- Matrix:\n{rows(POSE.round(3))}",
    "stamped.yaml": echo(stamped("base_link", OPTICAL)) + "---\n",
    "backwards.yaml": echo(stamped(OPTICAL, "base_link", INVERSE)),
    "tf_static.yaml": f"transforms: {TREE[:2]}\n---\ntransforms: {TREE[2:]}\n---\n",
    "pose.yaml": echo({"pose": {"position": XYZ, "orientation": XYZW}}),
    "urdf.yaml": f"xyz: {SHIFT.tolist()}\nrpy: [2.8, 0.2, -1.1]",
    "moveit.launch": '<launch><node pkg="tf2_ros" type="static_transform_publisher" name="a"\n'
    f'  args="{NUMBERS} base_link {OPTICAL}" /></launch>',
    "command.sh": "rosrun tf static_transform_publisher 0.7 -0.25 0.6 -1.1 0.2 2.8 base eye 100",
    "command2.sh": "ros2 run tf2_ros static_transform_publisher --x 0.7 --y -0.25 --z 0.6 \\\n"
    "  --yaw -1.1 --pitch 0.2 --roll 2.8 --frame-id base --child-frame-id eye",
}


@pytest.mark.parametrize("name", POSES)
def test_a_pose_is_read_from_every_tool(saved, name):
    tolerance = 2e-3 if "echo" in name else 1e-7
    assert load_pose(saved(POSES[name], name)) == pytest.approx(POSE, abs=tolerance)


@pytest.mark.parametrize(
    ("load", "content", "cause"),
    [
        (load_pose, echo({"parameters": {"eye_on_hand": True}} | HANDEYE), "eye-in-hand"),
        (load_pose, POSES["easy_handeye2.calib"].replace("on_base", "in_hand"), "eye-in-hand"),
        (load_pose, POSES["hand_eye.yml"].replace("2base", "2gripper"), "eye-in-hand"),
        (load_pose, echo(TREE[2]), "camera_link, whose x axis looks forward"),
        (load_pose, f"transforms: {TREE[:2]}", "do not reach base_link"),
        (load_pose, TF_ECHO + TF_ECHO.replace("0.7,", "0.8,"), "several poses"),
        (load_pose, "translation: [0, 0, 1]\nrotation: [1, 0, 0, 0]", "order .* is not stated"),
        (load_pose, "xyz: [0, 0, 1]\nrpy: [180, 0, 0]", "degrees"),
        (load_pose, NUMBERS, "7 numbers, not 4x4"),
        (load_pose, rows(POSE, ",").replace("0.7\n", "#DIV/0!\n"), "line 1: '#DIV/0!'"),
        (load_pose, rows(POSE @ np.diag([1, -1, 1, 1])), "one axis is flipped"),
        (load_pose, numpy(np.save, np.array([{}])), "pickled"),
        (load_pose, numpy(np.savez, POSE)[:200], "not a whole NumPy file"),
        (load_intrinsics, ENUMERATED, "2 cameras"),
        (load_intrinsics, opencv(".yml", M1=K, M2=K + np.diag([9, 9, 0])), "2 cameras"),
        (load_intrinsics, echo(REALSENSE | {"model": "Ftheta"}), "Ftheta"),
        (load_intrinsics, echo(REALSENSE | {"fx": "n/a"}), "fx holds 'n/a'"),
        (load_intrinsics, echo(REALSENSE | {"coeffs": [0.1, "?", 0, 0]}), "distortion holds"),
        (load_intrinsics, echo(INFO | {"K": [0] * 9}), "not of the form"),
        (load_intrinsics, DISTORTED["opencv.xml"][:300], "not valid XML"),
        (load_intrinsics, echo({"K": FLAT, "RadialDistortion": [0.1, 0.2]}), "OpenCV's order"),
        (load_intrinsics, "", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(saved, load, content, cause):
    with pytest.raises(InputError, match=f"file.txt.*{cause}"):
        load(saved(content))


POINTS = np.float32([[0.125, -0.25, 0.5], [-0.5, 0.25, 0.75]])
COLORS = np.uint8([[255, 51, 0], [102, 204, 153]])


def ply(kind, colors, form="ascii", code="u1", points=POINTS):
    header = f"ply\nformat {form} 1.0\ncomment Célula\nelement vertex 2\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += "".join(f"property {kind} {name}\n" for name in ("red", "green", "blue"))
    header += "element face 0\nproperty list uchar int vertex_indices\nend_header\n"
    if form == "ascii":
        return header + rows(np.c_[points, colors])
    order = ">" if "big" in form else "<"
    records = np.zeros(2, [("at", f"{order}f4", 3), ("color", order + code, 3)])
    records["at"], records["color"] = points, colors
    return header.encode() + records.tobytes()


TEXT = ply("uchar", COLORS)
HEADER, BODY_ROWS = TEXT.split("end_header")
CLOUDS = {
    "floats": ply("float", COLORS / 255),
    "floats_to_255": ply("float", COLORS, "binary_little_endian", "f4"),
    "doubles": ply("double", COLORS / 255, "binary_big_endian", "f8"),
    "shorts": ply("ushort", COLORS.astype(int) * 257, "binary_little_endian", "u2"),
    "notepad": TEXT.replace("\n", " \r\n").encode("utf-8-sig"),
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "decimal_commas": f"{HEADER}end_header{BODY_ROWS.replace('.', ',')}",
    "commas": f"{HEADER}end_header\n{BODY_ROWS.replace(' ', ', ')}",
}


@pytest.mark.parametrize("name", CLOUDS)
def test_a_ply_file_keeps_its_points_and_colours(saved, name):
    cloud = load_cloud(saved(CLOUDS[name], "cloud.PLY"), POSE)
    assert np.array_equal(cloud.points, POINTS) and np.array_equal(cloud.colors, COLORS)


@pytest.mark.parametrize("form", [{}, {"write_ascii": True}, {"compressed": True}])
@pytest.mark.parametrize("unit", [1, 1000])
def test_so_does_a_pcd_file_in_millimetres_or_already_in_metres(tmp_path, form, unit):
    vectors = open3d.utility.Vector3dVector
    source = open3d.geometry.PointCloud(vectors(POINTS.astype(float) * unit))
    source.colors, source.normals = vectors(COLORS / 255), vectors(np.ones((2, 3)))
    open3d.io.write_point_cloud(str(tmp_path / "cloud.pcd"), source, **form)
    cloud = load_cloud(tmp_path / "cloud.pcd", POSE, 0.001)
    assert cloud.points == pytest.approx(POINTS) and np.array_equal(cloud.colors, COLORS)
