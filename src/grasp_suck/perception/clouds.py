"""Reads PCD and PLY files."""

import io
import re
from pathlib import Path

import numpy as np

from grasp_suck.arrays import Pose
from grasp_suck.errors import InputError
from grasp_suck.files import read_bytes
from grasp_suck.perception.frame import MAX_POINTS, Cloud

CLOUD_SUFFIXES = (".pcd", ".ply")
MAX_CLOUD_BYTES = 1_000_000_000
MAX_HEADER_BYTES = 65536
PLY_BYTES = {b"char": 1, b"int8": 1, b"short": 2, b"int16": 2, b"double": 8, b"float64": 8}


def load_cloud(path: Path, T_base_camera: Pose) -> Cloud:
    """ASCII or binary, in metres in the camera's frame."""
    declared = _declared_points(path)
    import open3d  # Takes over a second, and only cloud files need it.

    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        cloud = open3d.io.read_point_cloud(str(path), format=path.suffix[1:].lower())
    points = np.asarray(cloud.points, np.float32)
    if len(points) != declared:
        raise InputError(f"{path} is cut off or damaged: {len(points)} of {declared} points read")
    colors = np.asarray(cloud.colors) if cloud.has_colors() else np.full(points.shape, 0.5)
    return Cloud(points, np.rint(colors * 255).astype(np.uint8), T_base_camera)


def _declared_points(path: Path) -> int:
    """The header's count, once it is sure that the file holds as many."""
    if path.suffix.lower() not in CLOUD_SUFFIXES:
        raise InputError(f"{path} is neither a .pcd nor a .ply file")
    content = read_bytes(path, MAX_CLOUD_BYTES)
    end = re.search(rb"\n(DATA \w+|end_header)[ \r]*\n", content[:MAX_HEADER_BYTES])
    count = re.search(rb"\n(?:POINTS|element vertex) (\d+)", content[:MAX_HEADER_BYTES])
    if not (end and count):
        raise InputError(f"{path} has no PCD or PLY header")
    if path.suffix.lower() == ".ply" and not content.startswith(b"ply"):
        raise InputError(f"{path} does not start with 'ply'; save it as PLY, without a BOM")
    if (points := int(count[1])) > MAX_POINTS:
        raise InputError(f"{path} has more than the limit of {MAX_POINTS} points")
    header, body = content[: end.end()], content[end.end() :]
    if not (points and body and _is_whole(header, body, points)):
        raise InputError(f"{path} is empty, cut off or damaged; it promises {points} points")
    return points


def _is_whole(header: bytes, body: bytes, points: int) -> bool:
    """Open3D reads what is missing, and all that follows a broken line, as zeros."""
    if re.search(rb"\n(DATA|format) ascii", header):
        try:
            return len(np.loadtxt(io.BytesIO(body), "f", max_rows=points, ndmin=2)) == points
        except ValueError:
            return False
    if header.startswith(b"ply"):
        vertex = header.split(b"element vertex")[1].split(b"\nelement")[0]
        types = re.findall(rb"\nproperty u?(\w+)", vertex)
        return len(body) >= points * sum(PLY_BYTES.get(name, 4) for name in types)
    return True  # Open3D itself refuses short binary PCD data.
