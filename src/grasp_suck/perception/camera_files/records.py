"""Any camera file as named values, whether it is YAML, JSON, XML, NumPy or printed text."""

import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.errors import InputError
from grasp_suck.files import MAX_TEXT_BYTES, as_text, parse_yaml, read_bytes
from grasp_suck.perception.camera_files.printed import NUMBER, labelled_numbers, words

Record = dict[str, Any]  # Its names have only small letters and digits.
MAX_ARRAY_BYTES = 4096  # A larger array in an archive is images or corners, and is not read.
# rs-enumerate-devices prints a block for each stream and size, and tf_echo one for each second.
BLOCK = re.compile(r"(?m)^[ \t]*((?:In|Ex)trinsic (?:of|from) .*|Motion Intrinsic.*|At time .*)$")


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before the errors that lack it."""
    try:
        yield
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply") from error
    except InputError as error:
        raise error if str(path) in str(error) else InputError(f"{path}: {error}") from None


def read_records(path: Path) -> list[tuple[str, Record]]:
    """Every mapping in the file, outermost first, with the names that lead to it."""
    content = read_bytes(path, MAX_TEXT_BYTES)
    if content.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        return list(_mappings(_arrays(content), ""))
    text = as_text(content).strip("\n")
    if not text.strip():
        raise InputError("it is empty")
    if re.search(r"(?m)^[^#\n]*static_transform_publisher", text):
        return list(_mappings(_published(text), ""))
    if text.lstrip().startswith("<"):
        try:
            return list(_mappings(_elements(ElementTree.fromstring(text.lstrip())), ""))
        except ElementTree.ParseError as error:
            raise InputError(f"it is not valid XML: {error}") from error
    return list(_mappings(_text_values(text, path), ""))


def _text_values(text: str, path: Path) -> Any:
    if len(parts := BLOCK.split(text)) > 1:
        blocks = zip(parts[1::2], parts[2::2], strict=True)
        return [{title: labelled_numbers(block)} for title, block in blocks]
    # pyrealsense2 prints [ 640x480  p[326.6 247.3]  f[386.7 386.2]  Brown Conrady [0 0 0 0 0] ].
    if found := re.search(r"(\d+)x(\d+) +p\[(.*?)\] +f\[(.*?)\] +(.*?) \[(.*?)\]", text[:1000]):
        names = ("width", "height", "principal point", "focal length", "model", "coeffs")
        return dict(zip(names, found.groups(), strict=True))
    if not re.search(r"(?m)^\s?- Rotation: in ", text):  # Of tf_echo, which only looks like YAML.
        try:  # OpenCV's directive and tags are its own, as are Python's.
            plain = re.sub(r"(?m)^%YAML.*|!!(opencv-[\w-]+|python/tuple)", "", text)
            documents = parse_yaml(plain, path)
            if documents and all(map(_has_names, documents)):
                return documents
        except InputError:
            if path.suffix.lower() in (".yaml", ".yml", ".json", ".calib") and ":" in text:
                raise
    return labelled_numbers(text)


def _has_names(document: Any) -> bool:
    return isinstance(document[0] if isinstance(document, list) else document, dict)


def _arrays(content: bytes) -> dict[str, Any]:
    try:
        if content.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            small = [each for each in archive.infolist() if each.file_size <= MAX_ARRAY_BYTES]
            files = {each.filename.removesuffix(".npy"): archive.read(each) for each in small}
        else:
            files = {"": content}
        # calibrateCamera's poses, saved beside the matrix, may be pickled. None is ever loaded.
        plain = {name: own for name, own in files.items() if b"'|O'" not in own[:128]}
        if not plain:
            raise ValueError("it holds only pickled objects; save plain arrays")
        return {name: np.load(io.BytesIO(own)).tolist() for name, own in plain.items()}
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"it is not a whole NumPy file: {error}") from error


def _elements(element: ElementTree.Element) -> Any:
    return {child.tag: _elements(child) for child in element} or (element.text or "").strip()


def _published(text: str) -> list[dict[str, Any]]:
    """The transforms of static_transform_publisher, as a command or in a launch file."""
    text = re.sub(r"(?s)<!--.*?-->|\\\n", " ", text)
    if flags := re.findall(r"""--([a-z-]+)["',\s]+([^"',\s]+)""", text):
        return [dict(flags)]
    found = []
    for call in re.findall(r"""args=["']([^"']*)|static_transform_publisher +([-\d.].*)""", text):
        given = "".join(call).split()
        count = next((i for i, word in enumerate(given) if not NUMBER.fullmatch(word)), 0)
        turn = {6: "yaw pitch roll", 7: "qx qy qz qw"}.get(count)
        if turn:
            names = f"x y z {turn} frame_id child_frame_id".split()
            found.append(dict(zip(names, given, strict=False)))
    return found


def _mappings(value: Any, place: str) -> Iterator[tuple[str, Record]]:
    if isinstance(value, dict):
        yield place, as_record(value)
        for key, own in value.items():
            yield from _mappings(own, f"{place} {key}".strip())
    elif isinstance(value, list):
        for own in value:
            yield from _mappings(own, place)


def as_record(value: Any) -> Record:
    items = value.items() if isinstance(value, dict) else ()
    return {re.sub(r"[\W_]", "", str(key).lower()): own for key, own in items}


def named(record: Record, pattern: str) -> Any:
    """The value of the first name that matches, or None."""
    return next((own for name, own in record.items() if re.fullmatch(pattern, name)), None)


def as_numbers(value: Any, what: str) -> Array:
    """Flat, from a number, nested lists, text, or a matrix of OpenCV or ROS."""
    if isinstance(value, dict) and "data" in value:
        return as_numbers(value["data"], what)
    if isinstance(value, list):
        return np.concatenate([np.zeros(0), *(as_numbers(own, what) for own in value)])
    found = words(str(value))
    if wrong := [word for word in found if not NUMBER.fullmatch(word)]:
        raise InputError(f"{what} holds '{wrong[0]:.40}', which is not a number")
    if not np.isfinite(numbers := np.array(found, float)).all():
        raise InputError(f"{what} holds {value!s:.40}, which is not a finite number")
    return numbers


def counted(value: Any, what: str, *counts: int) -> Array:
    if value is None:
        raise InputError(f"it lacks {what}")
    if len(numbers := as_numbers(value, what)) not in counts:
        wanted = " or ".join(map(str, counts))
        raise InputError(f"{what} has {len(numbers)} numbers, not {wanted}")
    return numbers


def each_of(record: Record, *patterns: str) -> list[float]:
    """One number for each name. A pattern's first alternative names it in messages."""
    return [counted(named(record, each), each.split("|")[0], 1).item() for each in patterns]


def matrices(record: Record, *counts: int) -> dict[str, Array]:
    """The values that have one of these `counts` of numbers, under whatever name."""
    found = {}
    for name, value in record.items():
        with contextlib.suppress(InputError):
            found[name] = counted(value, name, *counts)
    found.pop("data", None)  # It was found with its matrix.
    return found


def explain_sizes(records: list[tuple[str, Record]], shape: str, wanted: str) -> InputError:
    """For a file in which nothing was found."""
    rows = [own for _, record in records[:1] for own in record.values() if isinstance(own, list)]
    if count := max((len(as_numbers(own, "it")) for own in rows), default=0):
        return InputError(f"it holds {count} numbers, not {shape}, and no {wanted} by name")
    return InputError(f"it holds no {shape} matrix, and no {wanted}")
