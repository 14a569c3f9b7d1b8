"""An open_abb server on loopback, with the quirks of the RAPID original."""

import contextlib
import itertools
import socket
import threading
import time
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import DeviceFault
from grasp_suck_sim.emulators.mechanism import Mechanism

COUNTS = {
    0: (0,),
    1: (7,),
    2: (6,),
    3: (0,),
    4: (0,),
    6: (7,),
    7: (7,),
    8: (2, 4),
    9: (4,),
    98: (0,),
    99: (0,),
}
ACCEPT_PAUSE = 0.5
FAULTS = ("silent", "refuse", "disconnect", "late", "split")
LISTEN_GAP = 0.2  # After a client has gone, connections are refused for this long.
# How `NumToStr` pads is not certain, so readings take each of these forms in turn.
NUMBER_FORMATS: tuple[Callable[[float, int], str], ...] = (
    lambda value, places: f"{value:.{places}f}",  # 12.50, 90.00, -0.00
    lambda value, places: f"{value:.{places}f}".removesuffix("." + "0" * places),  # 12.50, 90, -0
    lambda value, places: f"{round(value, places):g}",  # 12.5, 90, -0
    lambda value, places: np.format_float_scientific(round(value, places), trim="-").upper(),
)


class Arm(Protocol):
    """What the controller drives. A `DeviceFault` from a move halts the controller."""

    def follow(self, path: Callable[[Array], Array], speed: float) -> None: ...

    def move_joints(self, joints: Array, speed: float) -> None: ...

    def state(self) -> tuple[Array, Pose]: ...


class Controller:
    """`fault` applies to the next move, except 'split', which sends every reply in two parts."""

    def __init__(self, arm: Arm, port: int = 0, with_id: bool = True) -> None:
        self._arm, self._with_id = arm, with_id
        self._reservation = socket.socket()  # It keeps the port ours while nothing listens.
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", port))
        self.port = self._reservation.getsockname()[1]
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._closed = threading.Event()
        self.mechanism = Mechanism()
        self._formats = itertools.cycle(NUMBER_FORMATS)
        self.fault = ""
        self.moves: list[float] = []  # When each motion request arrived.
        self.fine, self.speed = False, 100.0
        self.tool, self.work_object = np.eye(4), np.eye(4)
        self._values = [0.0] * 10  # A field that is no number keeps the last request's value.
        self._code = self._id = 0
        self._owed = b""  # The reply of a statement that is retried for the next client.
        self._running = threading.Event()
        self._running.set()
        threading.Thread(target=self._listen, daemon=True).start()

    def restart(self) -> None:
        """The operator clears a halt at the pendant."""
        self.fault = ""
        self._running.set()

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(OSError):  # It is closed already, in the gap.
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._reservation.close()

    def _listen(self) -> None:
        while not self._closed.is_set():
            try:
                self._listener.settimeout(None)
                client, _ = self._listener.accept()
            except OSError:
                return
            with client, contextlib.suppress(OSError):
                client.settimeout(None)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                time.sleep(ACCEPT_PAUSE)
                owed, self._owed = self._owed, b""
                client.sendall(owed)
                while (request := client.recv(1024)) and self._handle(
                    client, request[:80].decode("latin-1")
                ):
                    pass
            self._listener.close()
            if not self._closed.wait(LISTEN_GAP):
                self._listener = socket.create_server(("127.0.0.1", self.port))
        self._listener.close()

    def _handle(self, client: socket.socket, text: str) -> bool:
        """One read is one request. False drops the client."""
        if "#" not in text:
            self._send(client, False)
            return True
        words = text[: text.index("#")].split(" ")[:-1]
        head, words = words[: 1 + self._with_id], words[1 + self._with_id :]
        with contextlib.suppress(ValueError, IndexError):
            self._code = int(head[0])
            self._id = int(head[1])
        if len(words) > len(self._values):
            self._owed = self._reply(False)
            return False
        for index, word in enumerate(words):
            with contextlib.suppress(ValueError):
                self._values[index] = float(word)
        values = self._values[: len(words)]
        if len(values) not in COUNTS.get(self._code, ()):
            self._send(client, False)
        elif self._code in (1, 2):
            return self._move(client, values)
        elif self._code != 99:
            self._send(client, True, self._obey(values))
        return self._code != 99

    def _obey(self, values: list[float]) -> str:
        if self._code == 3:
            pose = np.linalg.inv(self.work_object) @ self._arm.state()[1] @ self.tool
            x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat()
            return self._numbers([*1000 * pose[:3, 3], w, x, y, z], [2] * 3 + [3] * 4)
        if self._code == 4:
            return self._numbers([*np.degrees(self._arm.state()[0])], [2] * 6)
        if self._code == 6:
            self.tool = _matrix(values)
        elif self._code == 7:
            self.work_object = _matrix(values)
        elif self._code == 8:
            self.speed = values[0]
        elif self._code == 9:
            self.fine = values[0] == 1
        return "00000*emulated*IRB 1660ID" if self._code == 98 else ""

    def _numbers(self, values: list[float], places: list[int]) -> str:
        return " ".join(map(next(self._formats), values, places))

    def _move(self, client: socket.socket, values: list[float]) -> bool:
        self.moves.append(time.time())
        fault, self.fault = self.fault, self.fault if self.fault == "split" else ""
        if fault == "refuse":
            self._send(client, False)
            return True
        if not self.fine:
            self._send(client, True)  # A fly-by move is answered before the arm arrives.
        if fault == "disconnect":
            client.shutdown(socket.SHUT_RDWR)  # The move still finishes.
        try:
            if fault == "silent":
                raise DeviceFault("emergency stop")
            if self._code == 1:
                target = self.work_object @ _matrix(values)
                path = self.mechanism.linear_move(self._arm.state()[0], target, self.tool)
                self._arm.follow(path, self.speed / 1000)
            else:
                self._arm.move_joints(np.radians(values), self.speed / 1000)
        except DeviceFault:
            self._running.clear()
            self._running.wait()  # Halted, with the socket open and silent.
            return False
        if fault == "late":
            self._owed = self._reply(True)
            return False
        if self.fine and fault != "disconnect":
            self._send(client, True)
        return fault != "disconnect"

    def _reply(self, ok: bool, data: str = "") -> bytes:
        return f"{self._code} {f'{self._id} ' if self._with_id else ''}{int(ok)} {data}".encode()

    def _send(self, client: socket.socket, ok: bool, data: str = "") -> None:
        reply = self._reply(ok, data)
        if self.fault == "split":
            client.sendall(reply[:-1])
            time.sleep(0.02)
            reply = reply[-1:]
        client.sendall(reply)


def _matrix(values: list[float]) -> Array:
    x, y, z, qw, qx, qy, qz = values
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat([qx, qy, qz, qw]).as_matrix()
    matrix[:3, 3] = (x / 1000, y / 1000, z / 1000)
    return matrix
