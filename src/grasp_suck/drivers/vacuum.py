"""The Arduino that switches the vacuum valve and reads its sensor."""

import contextlib
import os
import re
import termios
import threading
import time

import serial

from grasp_suck.errors import DeviceFault

BAUD = 115200
REPLY_SECONDS = 0.25
BOOT_SECONDS = 4.0  # Opening the port resets an Uno, and bytes are lost until it is up.
PORT_ERRORS = (OSError, termios.error)


def open_port(path: str) -> serial.Serial:
    return serial.Serial(path, BAUD, timeout=REPLY_SECONDS, write_timeout=1, exclusive=True)


def parse_reading(line: bytes) -> int | None:
    """None for silence or noise, neither of which is a reading of zero."""
    return int(line) if re.fullmatch(rb"\d{1,4}\r\n", line) and int(line) <= 1023 else None


def read_sensor(port: serial.Serial, patience: float) -> int | None:
    """Sends only `s`, which switches nothing on either board."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        port.reset_input_buffer()
        port.write(b"s")
        if (reading := parse_reading(port.read_until(b"\n", 8))) is not None:
            return reading
    return None


class VacuumBoard:
    """The `Vacuum` and `Fingers` devices: the same valve closes the gripper."""

    def __init__(
        self, path: str, valve_seconds: float = 0.5, other_port: str | None = None
    ) -> None:
        """`other_port` is the lamp's, and is tried if the board is not found, to name a swap."""
        self._path, self._valve_seconds, self._other = path, valve_seconds, other_port
        self._port: serial.Serial | None = None
        self._lock = threading.Lock()

    def is_elsewhere(self, path: str) -> bool:
        """Whether the board has answered, on a port that is not `path`."""
        return self._port is not None and os.path.realpath(path) != os.path.realpath(self._path)

    def switch(self, on: bool) -> None:
        self._exchange(b"o" if on else b"c")  # The reading that follows shows that it arrived.
        time.sleep(self._valve_seconds)

    grip = switch

    def read(self) -> int:
        return self._exchange(b"")

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            port.close()

    def _exchange(self, command: bytes) -> int:
        with self._lock:
            try:
                port = self._port or self._find()
                port.write(command)
                reading = read_sensor(port, 4 * REPLY_SECONDS)
            except PORT_ERRORS as error:
                self.close()
                raise DeviceFault(
                    f"vacuum: cannot use {self._path}; is it plugged in? ({error})"
                ) from error
            if reading is None:
                # The port stays open: opening it again would reset the board and drop the load.
                raise DeviceFault(f"vacuum: the board on {self._path} does not answer")
            return reading

    def _find(self) -> serial.Serial:
        with contextlib.ExitStack() as cleanup:
            port = cleanup.enter_context(open_port(self._path))
            if read_sensor(port, BOOT_SECONDS) is not None:
                cleanup.pop_all()
                self._port = port
                return port
        if self._other:
            with contextlib.suppress(*PORT_ERRORS), open_port(self._other) as other:
                if read_sensor(other, BOOT_SECONDS) is not None:
                    raise DeviceFault(
                        f"vacuum: the ports are swapped; its board answers on {self._other}, "
                        f"not {self._path}"
                    )
        raise DeviceFault(
            f"vacuum: nothing answers on {self._path}; check the port and the firmware"
        )
