"""Reading YAML, and writing files so that a crash leaves the old one or the new one."""

import io
import json
import re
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


def as_text(content: bytes) -> str:
    """With "\\n" for every line end, and without the fence of a block that was pasted whole."""
    text = content.decode(json.detect_encoding(content), "replace")
    return re.sub(r"(?m)^```\w*[ \t]*$", "", re.sub(r"\r+\n?", "\n", text))


def read_text(path: Path) -> str:
    return as_text(read_bytes(path, MAX_TEXT_BYTES))


def read_mapping(path: Path) -> dict[Any, Any]:
    """The top-level mapping of a YAML or JSON file."""
    documents = parse_yaml(read_text(path), path)
    if len(documents) > 1 or not all(isinstance(each, dict) for each in documents):
        raise InputError(f"{path} must hold one document of 'key: value' lines")
    return documents[0] if documents else {}


def parse_yaml(text: str, path: Path) -> list[Any]:
    """The documents that are not empty: `rostopic echo` ends with one that is."""
    text = _as_meant(text)
    try:
        documents = [each for each in YAML(typ="safe", pure=True).load_all(text) if each]
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = " ".join(str(getattr(error, "problem", error)).split())
        if mark and text[mark.index : mark.index + 1] == "\t":
            problem = "it is indented with a tab, and other lines with spaces"
        raise InputError(f"{path}{where} is not valid YAML: {problem}") from error
    values = list(documents)
    for value in values:  # It grows as we go. A few aliases can stand for billions of values.
        if isinstance(value, dict | list):
            values += [*value, *value.values()] if isinstance(value, dict) else value
        elif isinstance(value, str) and "\N{REPLACEMENT CHARACTER}" in value:
            raise InputError(f"{path}: {value!r:.80} is not UTF-8 text; save the file as UTF-8")
        if len(values) > MAX_TEXT_BYTES:
            raise InputError(f"{path} expands past the limit of {MAX_TEXT_BYTES} values")
    return documents


def _as_meant(text: str) -> str:
    """Mends what people type or paste where YAML wants a plain space, a hyphen or a #."""
    blank = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
    if not re.search(r"(?m)^\t* +[^\s#]", text):  # Among spaces, a tab's width is anyone's guess.
        text = text.replace("\t", "  ")
    text = re.sub(rf"(?m)^[ {blank}]+", lambda indent: " " * len(indent[0]), text)

    def plain(gap: re.Match[str]) -> str:
        before, after = text[gap.start() - 1 : gap.start()], text[gap.end() : gap.end() + 1]
        is_syntax = after in "\n#" or (before != "\n" and (before in ":,-[{" or after in ":,]}"))
        return " " * len(gap[0]) if is_syntax else gap[0]  # A name keeps its own.

    text = re.sub(rf"[ \t{blank}]+", plain, text)
    text = re.sub(r"(?<=[ \[,])[\N{MINUS SIGN}\N{EN DASH}](?=[\d.]+(?:[,\]}]|\s|$))", "-", text)
    return re.sub(r"(?m)^ *//", "#", text)


def dump_mapping(content: dict[str, Any]) -> bytes:
    writer, text = YAML(typ="safe", pure=True), io.BytesIO()
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.dump(content, text)
    return text.getvalue()
