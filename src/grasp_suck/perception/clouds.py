"""Reads PCD and PLY files."""

import io
import re
import warnings
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import InputError
from grasp_suck.files import as_text, read_bytes
from grasp_suck.perception.frame import MAX_POINTS, Cloud

CLOUD_SUFFIXES = (".pcd", ".ply")
MAX_CLOUD_BYTES = 1_000_000_000
MAX_HEADER_BYTES = 65536
NEAREST = 0.02  # Metres. No camera ranges a whole scene this near.
HEADER_END = r"\n(?:DATA[ \t]+\w+|end_header)[ \t\r]*\n"
PLY_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}  # Else NumPy's.
CHANNELS = "red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue"


def load_cloud(path: Path, T_base_camera: Pose, scale: float = 1) -> Cloud:
    """ASCII or binary, in the camera's frame, with `scale` metres to its unit."""
    if path.suffix.lower() not in CLOUD_SUFFIXES:
        raise InputError(f"{path} is neither a .pcd nor a .ply file")
    content = read_bytes(path, MAX_CLOUD_BYTES)
    start = as_text(content[:MAX_HEADER_BYTES])
    end = re.search(HEADER_END, start)
    header = start[: end.end()] if end else ""
    if not (stated := re.search(r"\n(?:POINTS|element\s+vertex)\s+(\d{1,18})", header)):
        raise InputError(f"{path} has no PCD or PLY header")
    if (count := int(stated[1])) > MAX_POINTS:
        raise InputError(f"{path} has more than the limit of {MAX_POINTS} points")
    try:
        points, colors = _read(path, content, header, count)
        if not 0 < len(points) == count:
            raise ValueError(f"{len(points)} were read")
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(
            f"{path} is empty, cut off or damaged; it promises {count} points: {error!s:.120}"
        ) from error
    return Cloud(in_metres(points.astype(np.float32), scale), colors, T_base_camera)


def in_metres(points: Array, scale: float) -> Array:
    """A cloud that `scale` would shrink into the lens is in metres already.

    So a camera's clouds in millimetres can be used with a background that `calibrate` saved.
    """
    if scale == 1:
        return points
    ranges = abs(points[:, 2])
    ranges = ranges[ranges > 0]
    return (
        points * np.float32(scale)
        if len(ranges) and np.median(ranges) * scale > NEAREST
        else points
    )


def _read(path: Path, content: bytes, header: str, count: int) -> tuple[Array, Array]:
    """Points and colours. Open3D takes a broken line for zeros, and float colours for bytes."""
    layout = _ply_layout(header) if "end_header" in header else _pcd_layout(header)
    if re.search(r"\n(DATA|format)\s+ascii", header):
        body = re.split(HEADER_END, as_text(content), maxsplit=1)[1]
        records = _ascii_records(body, layout, count)
    elif "DATA binary_compressed" in header:
        import open3d  # Takes over a second.

        with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
            cloud = open3d.io.read_point_cloud(str(path), format="pcd")
        points = np.asarray(cloud.points)
        colors = np.asarray(cloud.colors) if cloud.has_colors() else np.full(points.shape, 0.5)
        return points, np.rint(colors * 255).astype(np.uint8)
    else:
        layout = layout.newbyteorder(">" if "binary_big_endian" in header else "<")
        data = re.split(HEADER_END.encode(), content, maxsplit=1)[1]
        records = np.frombuffer(data, layout, count)
    return np.stack([records[axis] for axis in "xyz"], 1), _colors(records)


def _ply_layout(header: str) -> np.dtype:
    elements = re.split(r"\nelement\s+", header)[1:]
    first = next(each for each in elements if each.startswith("vertex") or each.split()[1] != "0")
    if not first.startswith("vertex"):
        raise ValueError("its vertices must come first")
    fields = re.findall(r"\nproperty\s+(\w+)\s+(\S+)", first)
    return np.dtype([(name, PLY_TYPES.get(kind, kind)) for kind, name in fields])


def _pcd_layout(header: str) -> np.dtype:
    lines = {row[0]: row[1:] for row in map(str.split, header.splitlines()) if row}
    counts = lines.get("COUNT", ["1"] * len(lines["FIELDS"]))
    fields = zip(lines["FIELDS"], lines["TYPE"], lines["SIZE"], map(int, counts), strict=True)
    return np.dtype(
        [  # PCL calls all its padding "_".
            (f"_{i}" if name == "_" else name, kind.lower() + size, (count,) if count > 1 else ())
            for i, (name, kind, size, count) in enumerate(fields)
        ]
    )


def _ascii_records(body: str, layout: np.dtype, count: int) -> Array:
    """A comma is a decimal one, unless a row has no other separator."""
    spaced = re.match(r"\s*[^\s;]*[^\s,;][ \t;]+\S", body)
    body = body.replace(",", "." if spaced else " ").replace(";", " ")
    with warnings.catch_warnings(action="ignore"):  # Of blank lines.
        text = io.StringIO(body.replace("\N{MINUS SIGN}", "-"))
        rows = np.loadtxt(text, max_rows=count, ndmin=2)
    with np.errstate(invalid="ignore"):
        return unstructured_to_structured(rows, layout)


def _colors(records: Array) -> Array:
    """uint8, from bytes, 16-bit counts, floats up to 1 or 255, or one packed number."""
    names = set(records.dtype.names or ())
    for name in names & {"rgb", "rgba"}:
        return unpack_colors(records[name].view(records.dtype[name].byteorder + "u4"))
    for channels in map(str.split, CHANNELS):
        if names.issuperset(channels):
            colors = np.nan_to_num(np.stack([records[name] for name in channels], 1))
            top = colors.max(initial=0)
            full = 1 if colors.dtype.kind == "f" and top < 1.5 else 255 if top < 256 else 65535
            return np.rint(colors * (255 / full)).clip(0, 255).astype(np.uint8)
    return np.full((len(records), 3), 128, np.uint8)


def unpack_colors(packed: Array) -> Array:
    """RGB from PCL's 32-bit 0xAARRGGBB."""
    return packed.astype("<u4").view(np.uint8).reshape(-1, 4)[:, 2::-1]
