"""The camera's pose from the files of OpenCV, TF, easy_handeye and NumPy."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import InputError
from grasp_suck.perception.camera_files.records import (
    Record,
    as_record,
    counted,
    each_of,
    explain_sizes,
    matrices,
    named,
    naming,
    read_records,
)
from grasp_suck.perception.frame import check_rigid

WORLD, CAMERA = "(base|world|robot)", "cam(era)?"
WAY = rf"({CAMERA}(2|to){WORLD}|{WORLD}(2|to){CAMERA})?"
SHIFT = rf"(t|tvec|xyz|trans|position|translation(vector)?){WAY}"
TURN = rf"(r|rvec|rot|rpy|q|quat|quaternion|orientation|rotation(matrix|inquaternion)?)[wxyz]*{WAY}"
ON_THE_ARM = (
    "it is an eye-in-hand calibration, so it places the camera on the flange and not in the "
    "base's frame; give the camera's pose when the frame was taken, or leave it to TF"
)
SAME = 2e-3  # tf_echo prints three decimals.


class Link(NamedTuple):
    T_parent_child: Array
    parent: str
    child: str


def load_pose(path: Path, base_frame: str = "base_link") -> Pose:
    """T_base_camera, with optical axes. A tree of transforms is followed up to `base_frame`."""
    with naming(path):
        records = read_records(path)
        links = list(_links(records))
        if not links:
            raise explain_sizes(records, "4x4", "translation and rotation")
        link = _camera_link(links, base_frame)
        check_rigid(link.T_parent_child)
        x_down, _, z_down = -link.T_parent_child[2, :3]
        if re.search(r"(link|color_frame)$", link.child) and x_down > z_down:
            raise InputError(
                f"it places {link.child}, whose x axis looks forward; give the pose of the colour "
                "camera's optical frame, as `tf_echo BASE camera_color_optical_frame` prints it"
            )
        return link.T_parent_child


def _links(records: list[tuple[str, Record]]) -> Iterator[Link]:
    """A transform is between the frames that were named last."""
    parent = child = ""
    for _, record in records:
        stated = as_record(record.get("parameters")) | as_record(record.get("header")) | record
        on_hand = str(stated.get("eyeonhand")).lower() == "true"
        if on_hand or stated.get("calibrationtype") == "eye_in_hand":
            raise InputError(ON_THE_ARM)
        if named(stated, rf"\w*{CAMERA}(2|to)(gripper|flange|ee|tool)\w*") is not None:
            raise InputError(ON_THE_ARM)
        parent = str(named(stated, "frameid|robotbaseframe") or parent).lstrip("/")
        child = str(named(stated, "childframeid|trackingbaseframe") or child).lstrip("/")
        for pose in _poses(record):
            if "optical" in parent and "optical" not in child:
                yield Link(np.linalg.inv(pose), child, parent)
            else:
                yield Link(pose, parent, child)


def _poses(record: Record) -> Iterator[Pose]:
    turn = next((name for name in record if re.fullmatch(TURN, name)), None)
    shift = named(record, SHIFT)
    if {"x", "y", "z"} <= record.keys() and record.keys() & {"qw", "yaw"}:
        yield _rigid(_rotation("", record), each_of(record, "x", "y", "z"))
    elif turn and shift is not None and not matrices({"": shift}, 16):
        own = as_record(shift)
        position = each_of(own, "x", "y", "z") if "x" in own else counted(shift, "translation", 3)
        yield _as_camera_to_world(turn, _rigid(_rotation(turn, record[turn]), position))
    else:
        found = matrices(record, 16) or matrices(record, 12)
        for name, numbers in found.items():
            check_rigid(pose := np.r_[numbers, 0, 0, 0, 1][:16].reshape(4, 4))
            yield _as_camera_to_world(name, pose)


def _as_camera_to_world(name: str, pose: Array) -> Array:
    """OpenCV's rvec and tvec take points to the camera, as does what it calls base2cam."""
    return np.linalg.inv(pose) if re.fullmatch(rf"rvec|\w*{WORLD}2{CAMERA}", name) else pose


def _rigid(rotation: Array, position: Any) -> Pose:
    check_rigid(pose := np.vstack([np.c_[rotation, position], (0, 0, 0, 1)]))
    return pose


def _rotation(name: str, value: Any) -> Array:
    from scipy.spatial.transform import Rotation  # A slow import, which a matrix does not need.

    parts = as_record(value)
    if "yaw" in parts:
        name, numbers = "rpy", np.array(each_of(parts, "roll", "pitch", "yaw"))
    elif parts.keys() & {"w", "qw"}:
        prefix = "q" if "qw" in parts else ""
        name, numbers = "xyzw", np.array(each_of(parts, *(prefix + axis for axis in "xyzw")))
    else:
        numbers = counted(value, "the rotation", 3, 4, 9)
    if len(numbers) == 9:
        return numbers.reshape(3, 3)
    if len(numbers) == 3 and name == "rpy":
        if abs(numbers).max() > 2 * np.pi + SAME:
            raise InputError("its roll, pitch and yaw look like degrees; write them in radians")
        return Rotation.from_euler("xyz", numbers).as_matrix()
    if len(numbers) == 3 and name.startswith("rvec"):
        return Rotation.from_rotvec(numbers).as_matrix()
    if len(numbers) == 3 or not re.search("xyzw|wxyz|inquaternion", name):
        raise InputError(
            f"the order of the numbers in '{name}' is not stated; name them x, y, z and w, or "
            "roll, pitch and yaw"
        )
    if abs(length := np.linalg.norm(numbers) - 1) > 0.02:
        raise InputError(f"its quaternion has the length {length + 1:.3g}, not 1")
    return Rotation.from_quat(numbers, scalar_first="wxyz" in name).as_matrix()


def _camera_link(links: list[Link], base_frame: str) -> Link:
    by_child: dict[str, Link] = {}
    for link in links:
        first = by_child.setdefault(link.child, link)
        if not np.allclose(first.T_parent_child, link.T_parent_child, atol=SAME):
            raise InputError("it holds several poses that differ; keep only the camera's")
    if len(by_child) == 1:
        return links[0]
    optical = [name for name in by_child if "optical" in name]
    optical = [name for name in optical if re.search("color|rgb", name)] or optical
    optical = [name for name in optical if "aligned" not in name] or optical
    if len(optical) != 1:
        raise InputError(f"it places {', '.join(by_child):.200}; keep only the camera's transform")
    pose, parent, child = by_child.pop(optical[0])
    while parent != base_frame and parent in by_child:
        above = by_child.pop(parent)
        pose, parent = above.T_parent_child @ pose, above.parent
    if parent != base_frame and "cam" in parent:
        raise InputError(f"its transforms end at {parent}, and do not reach {base_frame}")
    return Link(pose, parent, child)
