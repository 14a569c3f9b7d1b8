"""Reading YAML, and writing files so that a crash leaves the old one or the new one."""

import io
import os
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from grasp_suck.errors import InputError

MAX_TEXT_BYTES = 1_000_000


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit / 1e6:g} MB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path) -> str:
    try:
        return read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error


def read_mapping(path: Path) -> dict[Any, Any]:
    """The top-level mapping of a YAML file. `rostopic echo` ends with an empty document."""
    text = read_text(path)
    try:
        documents = [each for each in YAML(typ="safe", pure=True).load_all(text) if each]
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = " ".join(str(getattr(error, "problem", error)).split())
        raise InputError(f"{path}{where} is not valid YAML: {problem}") from error
    if len(documents) > 1 or not all(isinstance(each, dict) for each in documents):
        raise InputError(f"{path} must hold one document of 'key: value' lines")
    values = list(documents)
    for value in values:  # It grows as we go. A few aliases can stand for billions of values.
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_TEXT_BYTES:
            raise InputError(f"{path} expands past the limit of {MAX_TEXT_BYTES} values")
    return documents[0] if documents else {}


def dump_mapping(content: dict[str, Any]) -> bytes:
    writer, text = YAML(typ="safe", pure=True), io.BytesIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(content, text)
    return text.getvalue()


def write_atomic(path: Path, content: bytes) -> None:
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)  # The rename itself must survive a power cut.
    finally:
        os.close(folder)
