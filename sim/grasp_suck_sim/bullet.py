"""PyBullet, kept off the standard streams."""

import contextlib
import ctypes
import functools
import os
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Hides what C code prints."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = os.dup(1), os.dup(2)
    with Path(os.devnull).open("w") as null:
        os.dup2(null.fileno(), 1)
        os.dup2(null.fileno(), 2)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        for stream, copy in enumerate(saved, 1):
            os.dup2(copy, stream)
            os.close(copy)


with silenced():
    import pybullet as pybullet


class Client:
    """One private physics world, with PyBullet's functions as methods."""

    def __init__(self, gui: bool) -> None:
        with silenced():
            self._id = pybullet.connect(pybullet.GUI if gui else pybullet.DIRECT)
        for extra in (pybullet.COV_ENABLE_GUI, pybullet.COV_ENABLE_SHADOWS) if gui else ():
            self.configureDebugVisualizer(extra, 0)  # Empty panels; half of a frame's time.
        # Not at exit, when another thread may be in the middle of a move.
        weakref.finalize(self, pybullet.disconnect, self._id).atexit = False

    def __getattr__(self, name: str) -> Any:
        method = functools.partial(getattr(pybullet, name), physicsClientId=self._id)
        setattr(self, name, method)
        return method
