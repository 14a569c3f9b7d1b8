"""An ABB controller that runs open_abb's SERVER.mod, with or without request IDs.

The protocol has no terminator, no stop command and no status. So a ping's reply marks the end of
a reading, every move is a fine move, and a motion that was sent is never sent again.
"""

import contextlib
import math
import re
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.kinematics import forward, make_pose
from grasp_suck.config import STANDARD_TOOLS, Tool
from grasp_suck.drivers import abb_path
from grasp_suck.errors import DeviceFault

PING, LINEAR, JOINTS, GET_POSE, GET_JOINTS = 0, 1, 2, 3, 4
SET_TOOL, SET_WORK_OBJECT, SET_SPEED, SET_ZONE = 6, 7, 8, 9
NUMBERS = {GET_POSE: 7, GET_JOINTS: 6}
NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
MAX_REQUEST = 80
DEGREES_PER_METRE = 300.0  # Turning speed for each m/s: 30 deg/s at 0.1 m/s.
FULL_REACH = 1.6  # Metres that the flange may travel for a radian of a joint.
ARRIVED_METRES, ARRIVED_DEGREES = 0.002, 0.5
QUATERNION_ROUNDING = 0.0022  # Radians, at the three decimals that the controller writes.
QUIET = 0.1
PROBES = 4
PATIENCE = 2.0  # Seconds from a first failure. After a disconnect, nothing listens for a moment.

Result = TypeVar("Result")


def format_request(code: int, id_: int | None, fields: Sequence[str]) -> bytes:
    words = [f"{code:02}", *([] if id_ is None else [f"{id_:03}"]), *fields, "#"]
    if len(request := " ".join(words)) > MAX_REQUEST:
        raise DeviceFault(f"arm: the request '{request}' is too long for the controller")
    return request.encode()


def parse_reply(
    received: bytes, code: int, id_: int | None, end: bytes = b""
) -> tuple[bool, list[float]] | None:
    """Whether the controller agreed, and its numbers. None while more may be on its way.

    No number shows by its form that it is whole, so numbers count only once `end` follows them.
    """
    head = _head(code, id_)
    if not received.startswith(head[: len(received)]):
        raise DeviceFault(f"arm: got {received[:80]!r}, which does not answer request {code}")
    body = received[len(head) :]
    if body.startswith(b"0 "):
        return False, []
    words = body.removesuffix(end).split()[1:]
    whole = body.startswith(b"1 ") and body.endswith(end) and len(words) >= NUMBERS.get(code, 0)
    if whole and len(words) == NUMBERS.get(code, 0) and all(map(NUMBER.fullmatch, words)):
        return True, [float(word) for word in words]
    if whole or len(received) > 2 * MAX_REQUEST:
        raise DeviceFault(f"arm: cannot read the reply {received[:80]!r}")
    return None


def _head(code: int, id_: int | None) -> bytes:
    return b"%d " % code + (b"" if id_ is None else b"%d " % id_)


def _pose_fields(pose: Pose) -> list[str]:
    turn = Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)
    position = [f"{1000 * value:+08.1f}" for value in pose[:3, 3]]
    return position + [f"{value:+08.5f}" for value in turn]


def _tool_frame(tcp: float) -> Pose:
    return make_pose(np.eye(3), (0, 0, round(tcp, 4)))  # As a request rounds it.


class AbbArm:
    """It connects on first use and again after a fault. Use it from one thread at a time.

    Whichever of `tools` is mounted stays within a millimetre of a linear move's straight line.
    """

    def __init__(
        self,
        address: str,
        port: int,
        dialect: str = "auto",
        timeout: float = 10,
        tools: Iterable[Tool] = tuple(STANDARD_TOOLS.values()),
    ) -> None:
        self._address, self._dialect, self._timeout = (address, port), dialect, timeout
        self._outline = abb_path.tool_outline(tools)
        self._socket: socket.socket | None = None
        self._with_id = True
        self._id = 0
        self._settings: dict[int, list[str]] = {}  # What this connection has set, by code.

    def state(self) -> tuple[Array, Pose]:
        flange, joints = self._read_pose(0.0), self._read_joints()
        # The quaternion's rounding is a millimetre at a tool's tip. The joints' is a tenth of it.
        model = forward(joints)
        if abb_path.separation(model, flange)[1] < QUATERNION_ROUNDING:
            flange[:3, :3] = model[:3, :3]
        return joints, flange

    def move_linear(self, flange: Pose, speed: float) -> None:
        joints, here = self.state()
        pieces: Iterable[abb_path.Piece]
        if abb_path.is_modelled(joints, here):
            pieces = abb_path.planned_pieces(joints, here, flange, self._outline)
        else:
            pieces = abb_path.measured_pieces(self._read_joints, here, flange, self._outline)
        for piece in pieces:
            metres, radians = abb_path.separation(here, piece.flange)
            distance = max(metres + piece.tcp * radians, math.degrees(radians) / DEGREES_PER_METRE)
            target = piece.flange @ _tool_frame(piece.tcp)
            self._move(LINEAR, _pose_fields(target), speed, distance, piece.tcp)
            metres, radians = abb_path.separation(self._read_pose(piece.tcp), target)
            if metres > ARRIVED_METRES or math.degrees(radians) > ARRIVED_DEGREES:
                raise DeviceFault(
                    f"arm: it stopped {1000 * metres:.0f} mm and {math.degrees(radians):.1f} "
                    "degrees from its target"
                )
            here = piece.flange

    def move_joints(self, joints: Array, speed: float) -> None:
        fields = [f"{angle:+08.2f}" for angle in np.degrees(joints)]
        self._move(JOINTS, fields, speed, FULL_REACH * abs(joints - self._read_joints()).max(), 0.0)
        if (degrees := np.degrees(abs(joints - self._read_joints()).max())) > ARRIVED_DEGREES:
            raise DeviceFault(f"arm: it stopped {degrees:.1f} degrees from its target")

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def _read_joints(self) -> Array:
        return np.radians(self._repeat(lambda: self._ask(GET_JOINTS)))

    def _read_pose(self, tcp: float) -> Pose:
        """Of the point `tcp` metres along the tool."""

        def read() -> Pose:
            self._set(SET_TOOL, _pose_fields(_tool_frame(tcp)))
            x, y, z, *turn = self._ask(GET_POSE)
            if abs(np.linalg.norm(turn) - 1) > 0.01:
                raise DeviceFault(
                    f"arm: it reports the orientation {turn}, which is no unit quaternion"
                )
            orientation = Rotation.from_quat(turn, scalar_first=True).as_matrix()
            return make_pose(orientation, (x / 1000, y / 1000, z / 1000))

        return self._repeat(read)

    def _move(
        self, code: int, fields: list[str], speed: float, distance: float, tcp: float
    ) -> None:
        def prepare() -> None:
            self._set(SET_TOOL, _pose_fields(_tool_frame(tcp)))
            self._set(SET_SPEED, [f"{1000 * speed:+08.1f}", f"{DEGREES_PER_METRE * speed:+08.2f}"])

        self._repeat(prepare)
        with self._faults(timeout := self._timeout + 1.5 * distance / speed):
            self._ask(code, fields, timeout)

    def _repeat(self, requests: Callable[[], Result]) -> Result:
        """Runs requests that move nothing, and again on a new connection if they fail."""
        first, give_up = None, math.inf
        while True:
            try:
                with self._faults(self._timeout):
                    if not self._socket:
                        self._connect()
                    return requests()
            except DeviceFault as fault:
                first = first or fault  # It names the cause; later ones may only follow from it.
                give_up = min(give_up, time.monotonic() + min(PATIENCE, self._timeout))
                if time.monotonic() >= give_up:
                    raise first from first.__cause__
                time.sleep(QUIET)

    @contextlib.contextmanager
    def _faults(self, timeout: float) -> Iterator[None]:
        """Names a failure and hangs up, so that no late reply is taken for the next request's."""
        try:
            yield
        except (OSError, DeviceFault) as error:
            self.close()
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

    def _set(self, code: int, fields: list[str]) -> None:
        if self._settings.get(code) != fields:
            self._ask(code, fields)
            self._settings[code] = fields

    def _ask(
        self, code: int, fields: Sequence[str] = (), timeout: float | None = None
    ) -> list[float]:
        assert self._socket
        link, deadline = self._socket, time.monotonic() + (timeout or self._timeout)
        id_, end = self._send(link, code, fields), b""
        received = _receive(link, deadline - time.monotonic())
        if code in NUMBERS:  # The reply has begun, so the ping cannot merge with the request.
            end = _head(PING, self._send(link, PING)) + b"1 "
        while (reply := parse_reply(received, code, id_, end)) is None:
            received += _receive(link, deadline - time.monotonic())
        if not reply[0]:
            raise DeviceFault(f"arm: the controller refused request {code} ({' '.join(fields)})")
        return reply[1]

    def _send(self, link: socket.socket, code: int, fields: Sequence[str] = ()) -> int | None:
        """Returns the request's ID, in the dialect that has one."""
        self._id = (self._id + 1) % 1000
        id_ = self._id if self._with_id else None
        link.sendall(format_request(code, id_, fields))
        return id_

    def _connect(self) -> None:
        self._socket = link = socket.create_connection(self._address, self._timeout)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._with_id, self._settings = True, {}
        found = self._find_dialect(link)
        if self._dialect not in ("auto", found):
            raise DeviceFault(
                f"arm: the controller speaks '{found}', and robot.dialect is '{self._dialect}'"
            )
        self._with_id = found == "with_id"
        # Settings outlive connections, and the default zone replies before the arm has arrived.
        self._set(SET_WORK_OBJECT, _pose_fields(np.eye(4)))
        self._set(SET_ZONE, ["1", "0.0", "0.0", "0.0"])

    def _find_dialect(self, link: socket.socket) -> str:
        """A ping with an ID, which the other dialect rejects.

        An earlier client's reply may come first.
        """
        previous = None
        for _ in range(PROBES):
            id_ = self._send(link, PING)
            received = _receive(link, self._timeout)
            with contextlib.suppress(TimeoutError):
                while len(received) < 4 * MAX_REQUEST:
                    received += _receive(link, QUIET)
            dialect = {_head(PING, id_) + b"1 ": "with_id", b"0 0 ": "without_id"}.get(received)
            if dialect and dialect == previous:
                return dialect
            previous = dialect
        raise DeviceFault("arm: what answers at {}:{} is not open_abb".format(*self._address))


def _receive(link: socket.socket, timeout: float) -> bytes:
    link.settimeout(max(timeout, 1e-3))
    if not (data := link.recv(256)):
        raise ConnectionError("the controller closed it")
    return data
