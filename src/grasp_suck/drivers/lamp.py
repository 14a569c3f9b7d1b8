"""The Arduino alarm lamp. It works on its own thread, so nothing that befalls it stops picking."""

import enum
import logging
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path

import serial

from grasp_suck.drivers.vacuum import BOOT_SECONDS, PORT_ERRORS, open_port, read_sensor
from grasp_suck.errors import DeviceFault

GAP = 1.1  # The strings have no terminator, so only a pause tells one from the next.
RETRY_SECONDS = 10.0
log = logging.getLogger(__name__)


class Signal(enum.Enum):
    SUCCESS = (b"g 1000",)
    FAILURE = (b"o 1000",)
    INVALID = (b"r 1000",)
    REFILL = (b"gb 1000",)
    FAULT = (b"r 1000", b"b 1000")


class Lamp:
    """The `o` of "o 1000" would switch the vacuum on, so the port is vetted before any signal."""

    def __init__(self, path: str, may_open: Callable[[], bool]) -> None:
        """`may_open` says whether the vacuum board is known to be on another port."""
        self._path, self._may_open = path, may_open
        self._port: serial.Serial | None = None
        self._next: Signal | None = None
        self._wake = threading.Event()
        self._retry_at = 0.0
        self._warned = self._closed = False
        self._vetted = threading.Event()
        self._trouble = "it is left alone until the vacuum board is found"
        threading.Thread(target=self._work, daemon=True).start()

    def show(self, signal: Signal) -> None:
        """Returns at once. A signal that is still waiting gives way to this one."""
        self._next = signal
        self._wake.set()

    def check(self) -> str:
        """Waits for the port to be vetted.

        The lamp sends nothing, so an open port is all there is to know.
        """
        self._retry_at = 0.0 if math.isfinite(self._retry_at) else self._retry_at
        self._wake.set()
        if not (self._vetted.wait(BOOT_SECONDS + 2) and Path(self._path).exists()):
            raise DeviceFault(f"lamp: {self._trouble}; picking works without it")
        return f"{self._path} is open, and is not the vacuum board"

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def _work(self) -> None:
        while not self._closed:
            self._wake.wait(1)
            self._wake.clear()
            try:
                if self._port is None and time.monotonic() > self._retry_at and self._may_open():
                    self._open()
                if self._port and (signal := self._next):
                    self._next = None
                    for text in signal.value:
                        self._port.write(text)
                        time.sleep(GAP)
            except PORT_ERRORS as error:
                self._give_up(f"cannot use {self._path} ({error})", RETRY_SECONDS)
        self._drop_port()

    def _open(self) -> None:
        self._port = open_port(self._path)
        if read_sensor(self._port, BOOT_SECONDS) is None:
            self._warned, self._trouble = False, f"{self._path} is gone"
            self._vetted.set()
        else:
            self._give_up(f"a vacuum board answers on {self._path}", math.inf)

    def _give_up(self, reason: str, seconds: float) -> None:
        self._drop_port()
        self._retry_at, self._trouble = time.monotonic() + seconds, reason
        if not self._warned:
            log.warning("lamp: %s; picking goes on without it", reason)
        self._warned = True

    def _drop_port(self) -> None:
        self._vetted.clear()
        if self._port:
            self._port.close()
        self._port = None
