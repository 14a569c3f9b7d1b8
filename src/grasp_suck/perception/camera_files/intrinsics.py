"""Intrinsics from the files of OpenCV, ROS 1 and 2, the RealSense tools, Open3D and NumPy."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.errors import InputError
from grasp_suck.perception.camera_files.records import (
    Record,
    as_numbers,
    as_record,
    counted,
    each_of,
    explain_sizes,
    matrices,
    named,
    naming,
    read_records,
)
from grasp_suck.perception.frame import Intrinsics
from grasp_suck.perception.lenses import calibrated_lens, cropped_lens

MATRIX = r"k|camk|mtx|(camera|cam|intrinsics?)(matrix|mat)|(camera)?intrinsics?"
DISTORTION = r"d|arr1|coef\w*|(cam|camera|lens)?dist(or[ts]ion)?(coef\w*|param\w*|vector|matrix)?s?"
MODEL = r"(dist(or[ts]ion)?)?model"
COLOUR = re.compile(r"colou?r|rgb(?!a?8)", re.IGNORECASE)  # RGB8 is a format, of infrared too.


def load_intrinsics(path: Path, size: tuple[int, int] | None = None) -> Intrinsics:
    """Of several in one file, the colour camera's for images of `size`, a width and a height."""
    with naming(path):
        records = read_records(path)
        outer = dict(records)  # The size and the distortion may stand beside a camera's section.
        lenses = [
            (
                place,
                outer.get(place.rpartition(" ")[0], {}) | record
                if "fx" in record and place
                else record,
            )
            for place, record in records
            if _is_camera(record)
        ]
        lenses = lenses or list(_under_other_names(records))
        if not lenses:
            raise explain_sizes(records, "3x3", "camera_matrix, K, or fx, fy, cx and cy")
        lenses = [each for each in lenses if COLOUR.search(each[0])] or lenses
        lenses = [each for each in lenses if size and _size(each[1]) == size] or lenses
        found = {_lens(record): place for place, record in lenses}
        if len(found) > 1 and size and all(lens.size not in (None, size) for lens in found):
            raise InputError(f"its intrinsics are for other image sizes than {size[0]}x{size[1]}")
        if len(found) > 1:
            names = ", ".join(found.values())
            raise InputError(f"it holds {len(found)} cameras ({names:.100}); keep only one")
        return next(iter(found))


def _is_camera(record: Record) -> bool:
    matrix = named(record, MATRIX)
    is_matrix = matrix is not None and (not isinstance(matrix, dict) or "data" in matrix)
    return is_matrix or "fx" in record or {"focallength", "principalpoint"} <= record.keys()


def _under_other_names(records: list[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
    """Each matrix that may be a camera's, with the values whose names begin or end as its own."""
    for place, record in records:
        found = matrices(record, 9, 12)
        likely = {name: own for name, own in found.items() if len(own) == 9 and own[0] > 1}
        for name, matrix in (likely or found).items():
            own = record
            if stream := COLOUR.search(name):
                own = record | {key.replace(stream[0], ""): value for key, value in record.items()}
            elif name[-1:].isdigit() and f"d{name[-1]}" in record:
                own = record | {"d": record[f"d{name[-1]}"]}
            yield f"{place} {name}".strip(), {"k": matrix.tolist()} | own


def _lens(record: Record) -> Intrinsics:
    lens = calibrated_lens(_matrix(record), _distortion(record), _model(record), _size(record))
    if any(roi := as_record(record.get("roi"))):
        window = each_of(roi, "xoffset", "yoffset", "width", "height")
        lens = cropped_lens(lens, window, each_of(record, "binningx", "binningy"))
    return lens


def _matrix(record: Record) -> Array:
    if "fx" in record:
        fx, fy, cx, cy = each_of(record, "fx", "fy", "cx|ppx", "cy|ppy")
    elif "principalpoint" in record and "focallength" in record:
        fx, fy = counted(record["focallength"], "the focal length", 2)
        cx, cy = counted(record["principalpoint"], "the principal point", 2)
    elif "cameramodel" in record and "intrinsics" in record:  # Kalibr.
        fx, fy, cx, cy = counted(record["intrinsics"], "intrinsics", 4)
    else:
        matrix = counted(named(record, MATRIX), "the camera matrix", 9, 12).reshape(3, -1)[:, :3]
        return matrix if matrix[:2, 2].any() else matrix.T  # Open3D and MATLAB write by columns.
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _distortion(record: Record) -> list[float]:
    values: list[Any] = [own for name, own in record.items() if re.fullmatch(DISTORTION, name)]
    terms = record | next((as_record(own) for own in values if isinstance(own, dict)), {})
    if "k1" in terms and "k2" in terms:
        order = "k1 k2 p1 p2 k3 k4 k5 k6" if "p1" in terms or "k4" not in terms else "k1 k2 k3 k4"
        return [counted(terms.get(name, 0), name, 1).item() for name in order.split()]
    given = [own for own in values if own and not re.match(r"[A-Za-z]{3}", str(own))]
    unread = {name: own for name, own in record.items() if re.search("distor|radial", name)}
    for name, own in {} if given else matrices(unread, 2, 3, 4, 5, 8).items():
        if own.any():
            raise InputError(f"name '{name}' distortion_coefficients, in OpenCV's order")
    return as_numbers(given[:1], "the distortion").tolist()


def _model(record: Record) -> str:
    """RealSense's tools print it after "Distortion", where it becomes a part of the label."""
    if str(record.get("fisheyemodel")) == "1":  # Of OpenCV's calibration tutorial.
        return "fisheye"
    names = [name for name in record if re.fullmatch(r"distor[ts]ion.+", name)]
    return " ".join([*names, str(named(record, MODEL)), str(record.get("distortion"))])


def _size(record: Record) -> tuple[int, int] | None:
    sides = r"width|(image|img)width|resolutionx", r"height|(image|img)height|resolutiony"
    if any(named(record, side) is None for side in sides):
        return None
    width, height = each_of(record, *sides)
    return (int(width), int(height)) if width and height else None
