"""The two Arduinos, each on a pseudo-terminal."""

import os
import select
import threading
import time
import tty
from collections.abc import Callable
from pathlib import Path

LOOP = 0.01
BOOT = 1.2


class Board:
    """An Uno behind `link`. Opening the port resets it, and it is deaf while it boots."""

    def __init__(self, link: Path) -> None:
        self.link = link
        self.received = b""  # The latest bytes that the firmware read.
        self.mute = False
        self._plugged = threading.Event()
        self.plug()

    def plug(self) -> None:
        if self._plugged.is_set():
            return
        master, slave = os.openpty()
        tty.setraw(slave)
        self.link.parent.mkdir(parents=True, exist_ok=True)
        self.link.unlink(missing_ok=True)
        self.link.symlink_to(os.ttyname(slave))
        os.close(slave)
        self._plugged.set()
        self._thread = threading.Thread(target=self._work, args=(master,), daemon=True)
        self._thread.start()

    def unplug(self) -> None:
        self._plugged.clear()
        self._thread.join(5)
        self.link.unlink(missing_ok=True)

    def on_reset(self) -> None:
        pass

    def on_byte(self, byte: bytes) -> bytes:
        return b""

    def _work(self, master: int) -> None:
        poller, up_at = select.poll(), None
        poller.register(master, select.POLLIN)
        while self._plugged.is_set():
            events = dict(poller.poll(100)).get(master, 0)
            if events & select.POLLHUP:  # Nobody has the port open.
                up_at = None
                time.sleep(0.05)
                continue
            if up_at is None:
                up_at = time.monotonic() + BOOT
                self.on_reset()
            if (
                events & select.POLLIN
                and (byte := os.read(master, 1))
                and time.monotonic() > up_at
                and not self.mute
            ):
                self.received = self.received[-999:] + byte
                os.write(master, self.on_byte(byte))
        os.close(master)


class VacuumPump(Board):
    def __init__(self, link: Path, switch: Callable[[bool], None], read: Callable[[], int]) -> None:
        self._switch, self._read = switch, read
        self.is_on = False
        super().__init__(link)

    def on_reset(self) -> None:
        self.on_byte(b"c")

    def on_byte(self, byte: bytes) -> bytes:
        time.sleep(LOOP)
        if byte in b"oc":
            self.is_on = byte == b"o"
            self._switch(self.is_on)
        if byte != b"s":
            return b""
        time.sleep(0.015)
        return b"%d\r\n" % self._read()
