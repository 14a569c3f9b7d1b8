"""An ABB controller that runs open_abb's SERVER.mod, with or without request IDs.

The protocol has no terminator, no stop command and no status. So a reply is whole when it has
its expected shape, every move is a fine move, and a motion that was sent is never sent again.
"""

import contextlib
import re
import socket
import time
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.kinematics import make_pose
from grasp_suck.errors import DeviceFault

PING, LINEAR, JOINTS, GET_POSE, GET_JOINTS = 0, 1, 2, 3, 4
SET_TOOL, SET_WORK_OBJECT, SET_SPEED, SET_ZONE = 6, 7, 8, 9
DECIMALS = {GET_POSE: (2, 2, 2, 3, 3, 3, 3), GET_JOINTS: (2,) * 6}
MAX_REQUEST = 80
DEGREES_PER_METRE = 300.0  # Turning speed for each m/s: 30 deg/s at 0.1 m/s.
FULL_REACH = 1.6  # Metres that the flange may travel for a radian of a joint.
ARRIVED_METRES, ARRIVED_DEGREES = 0.002, 0.5
QUIET = 0.1
PROBES = 4


def format_request(code: int, id_: int | None, fields: Sequence[str]) -> bytes:
    words = [f"{code:02}", *([] if id_ is None else [f"{id_:03}"]), *fields, "#"]
    if len(request := " ".join(words)) > MAX_REQUEST:
        raise DeviceFault(f"arm: the request '{request}' is too long for the controller")
    return request.encode()


def parse_reply(received: bytes, code: int, id_: int | None) -> tuple[bool, list[float]] | None:
    """Whether the controller agreed, and its numbers. None while more may be on its way."""
    head = b"%d " % code + (b"" if id_ is None else b"%d " % id_)
    if not received.startswith(head[: len(received)]):
        raise DeviceFault(f"arm: got {received[:80]!r}, which does not answer request {code}")
    data = b" ".join(rb"(-?\d+\.\d{%d})" % places for places in DECIMALS.get(code, ()))
    if match := re.fullmatch(b"1 " + data + b" ?", received[len(head) :]):
        return True, [float(number) for number in match.groups()]
    if received[len(head) :].startswith(b"0 "):
        return False, []
    if len(received) > 2 * MAX_REQUEST:
        raise DeviceFault(f"arm: cannot read the reply {received[:80]!r}")
    return None


def _pose_fields(pose: Pose) -> list[str]:
    turn = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
    position = [f"{1000 * value:+08.1f}" for value in pose[:3, 3]]
    return position + [f"{value:+08.5f}" for value in turn]


class AbbArm:
    """It connects on first use and again after a fault. Use it from one thread at a time."""

    def __init__(self, address: str, port: int, dialect: str = "auto", timeout: float = 10) -> None:
        self._address, self._dialect, self._timeout = (address, port), dialect, timeout
        self._socket: socket.socket | None = None
        self._with_id = True
        self._id = 0
        self._speed = 0.0

    def state(self) -> tuple[Array, Pose]:
        x, y, z, *turn = self._ask(GET_POSE)
        if abs(np.linalg.norm(turn) - 1) > 0.01:
            raise DeviceFault(
                f"arm: it reports the orientation {turn}, which is no unit quaternion"
            )
        orientation = Rotation.from_quat(turn, scalar_first=True).as_matrix()
        return np.radians(self._ask(GET_JOINTS)), make_pose(
            orientation, (x / 1000, y / 1000, z / 1000)
        )

    def move_linear(self, flange: Pose, speed: float) -> None:
        def gap() -> tuple[float, float]:
            offset = np.linalg.inv(self.state()[1]) @ flange
            turn = Rotation.from_matrix(offset[:3, :3]).magnitude()
            return float(np.linalg.norm(offset[:3, 3])), np.degrees(turn)

        metres, degrees = gap()
        self._move(LINEAR, _pose_fields(flange), speed, max(metres, degrees / DEGREES_PER_METRE))
        metres, degrees = gap()
        if metres > ARRIVED_METRES or degrees > ARRIVED_DEGREES:
            raise DeviceFault(
                f"arm: it stopped {1000 * metres:.0f} mm and {degrees:.1f} degrees from its target"
            )

    def move_joints(self, joints: Array, speed: float) -> None:
        fields = [f"{angle:+08.2f}" for angle in np.degrees(joints)]
        self._move(JOINTS, fields, speed, FULL_REACH * abs(joints - self.state()[0]).max())
        if (degrees := np.degrees(abs(joints - self.state()[0]).max())) > ARRIVED_DEGREES:
            raise DeviceFault(f"arm: it stopped {degrees:.1f} degrees from its target")

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _move(self, code: int, fields: list[str], speed: float, distance: float) -> None:
        if speed != self._speed:
            self._ask(SET_SPEED, [f"{1000 * speed:+08.1f}", f"{DEGREES_PER_METRE * speed:+08.2f}"])
            self._speed = speed
        self._ask(code, fields, self._timeout + 1.5 * distance / speed)

    def _ask(
        self, code: int, fields: Sequence[str] = (), timeout: float | None = None
    ) -> list[float]:
        timeout = timeout or self._timeout
        try:
            link = self._socket or self._connect()
            id_ = self._next_id() if self._with_id else None
            link.sendall(format_request(code, id_, fields))
            received, deadline = b"", time.monotonic() + timeout
            while (reply := parse_reply(received, code, id_)) is None:
                received += _receive(link, deadline - time.monotonic())
        except (OSError, DeviceFault) as error:
            self.close()  # A late reply must not be taken for the next request's.
            if isinstance(error, DeviceFault):
                raise
            where = "{}:{}".format(*self._address)
            if isinstance(error, TimeoutError):
                raise DeviceFault(
                    f"arm: no reply from {where} within {timeout:.0f} s; look at the pendant "
                    "for a stop or an unreachable target"
                ) from error
            raise DeviceFault(
                f"arm: no connection to {where} ({error.strerror or error}); is SERVER.mod running?"
            ) from error
        if not reply[0]:
            raise DeviceFault(f"arm: the controller refused request {code} ({' '.join(fields)})")
        return reply[1]

    def _connect(self) -> socket.socket:
        self._socket = link = socket.create_connection(self._address, self._timeout)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        found = self._find_dialect(link)
        if self._dialect not in ("auto", found):
            raise DeviceFault(
                f"arm: the controller speaks '{found}', and robot.dialect is '{self._dialect}'"
            )
        self._with_id, self._speed = found == "with_id", 0.0
        # Settings outlive connections, and the default zone replies before the arm has arrived.
        try:
            self._ask(SET_TOOL, _pose_fields(np.eye(4)))
            self._ask(SET_WORK_OBJECT, _pose_fields(np.eye(4)))
            self._ask(SET_ZONE, ["1", "0.0", "0.0", "0.0"])
        except DeviceFault:
            self.close()
            raise
        return link

    def _find_dialect(self, link: socket.socket) -> str:
        """A ping with an ID, which the other dialect rejects.

        An earlier client's reply may come first.
        """
        previous = None
        for _ in range(PROBES):
            id_ = self._next_id()
            link.sendall(format_request(PING, id_, ()))
            received = _receive(link, self._timeout)
            with contextlib.suppress(TimeoutError):
                while len(received) < 4 * MAX_REQUEST:
                    received += _receive(link, QUIET)
            dialect = {b"0 %d 1 " % id_: "with_id", b"0 0 ": "without_id"}.get(received)
            if dialect and dialect == previous:
                return dialect
            previous = dialect
        raise DeviceFault("arm: what answers at {}:{} is not open_abb".format(*self._address))

    def _next_id(self) -> int:
        self._id = (self._id + 1) % 1000
        return self._id


def _receive(link: socket.socket, timeout: float) -> bytes:
    link.settimeout(max(timeout, 1e-3))
    if not (data := link.recv(256)):
        raise ConnectionError("the controller closed it")
    return data
