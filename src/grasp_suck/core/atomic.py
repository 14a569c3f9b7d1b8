"""Writing a file so that a crash leaves the old one or the new one, and no other is touched."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

UNFINISHED = "." + 32 * "[0-9a-f]" + ".partial*"  # A glob for what a killed write leaves.


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new name beside `path`. The file written there takes its place if all goes well.

    The name keeps the suffix, by which some libraries choose the format.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial
        sync(partial)
        partial.replace(path)
    except OSError as error:
        if error.filename == str(partial):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)
    sync(path.parent)  # The rename itself must survive a power cut.


def write_atomic(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
