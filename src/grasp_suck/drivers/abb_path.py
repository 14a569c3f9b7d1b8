r"""Cuts a linear move into pieces that an ABB controller follows closely.

open_abb sets `SingArea \Wrist`: only the tool centre point (TCP) travels in a straight line, and
joints 4 to 6 each turn at a steady rate. Between a move's ends the tool therefore swings about
the TCP, by an angle that falls with the square of the move's length.
"""

import bisect
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell import kinematics
from grasp_suck.config import Cup, Tool
from grasp_suck.errors import DeviceFault

TOLERANCE = 0.0008  # Metres. The protocol's rounding takes the rest of a millimetre.
TCP_SHARES = np.array([0, 0.25, 0.5, 0.75])  # Of the tool's length.
SAMPLES = np.linspace(0, 1, 9)  # Of a piece.
GRID = 512  # The places at which a move may be cut.
MAX_TURN = math.pi / 2  # Of a joint in a piece. Past it, another wrist posture may be nearer.
SINGULAR = math.radians(2)  # Of joint 5.
SAME_METRES, SAME_RADIANS = 0.002, 0.005  # Between the model's flange and the controller's.

# For an arm without a model. A radian of turn counts as TURN_METRES of travel.
MIN_STEP, FIRST_STEP, MAX_STEP, TURN_METRES = 0.001, 0.004, 0.05, 0.3
SINGULAR_UNMODELLED = math.radians(10)


@dataclass(frozen=True)
class Piece:
    flange: Pose  # Where it ends.
    tcp: float  # Metres from the flange along the tool, for the controller's tool frame.


def tool_outline(tools: Iterable[Tool]) -> Array:
    """Points on both rims of a cylinder that holds every tool, (n, 3) in the flange's frame."""
    length = radius = 0.0
    for tool in tools:
        head = tool.diameter if isinstance(tool, Cup) else math.hypot(tool.span, tool.finger_width)
        length, radius = max(length, tool.length), max(radius, head / 2, tool.housing_radius)
    around = np.linspace(0, math.tau, 8, endpoint=False)
    return np.array(
        [(radius * math.cos(a), radius * math.sin(a), z) for a in around for z in (0, length)]
    )


def separation(one: Pose, other: Pose) -> tuple[float, float]:
    """Metres and radians."""
    turn = Rotation.from_matrix(one[:3, :3].T @ other[:3, :3]).magnitude()
    return float(np.linalg.norm(one[:3, 3] - other[:3, 3])), float(turn)


def is_modelled(joints: Array, flange: Pose) -> bool:
    """Whether the controller reports the arm of `kinematics`, in a posture that it solves."""
    model = kinematics.forward(joints)
    metres, radians = separation(model, flange)
    solved = kinematics.inverse(model, joints)
    same_posture = solved is not None and np.allclose(solved[:3], joints[:3], atol=1e-4)
    return metres < SAME_METRES and radians < SAME_RADIANS and same_posture


def planned_pieces(joints: Array, start: Pose, goal: Pose, outline: Array) -> list[Piece]:
    """Each piece is as long as `TOLERANCE` allows, about the TCP that suits it best.

    Raises `DeviceFault`, so before anything has moved, if the line cannot be followed to its end.
    """
    shares = np.linspace(0, 1, GRID + 1)
    line = kinematics.interpolate(start, goal, shares)
    modelled = kinematics.forward(joints) @ np.linalg.inv(start) @ line
    tcps = TCP_SHARES * outline[:, 2].max()
    pieces, done = [], 0

    def errors(end: int) -> Array:
        return _errors(joints, modelled[done], modelled[end], tcps, outline)

    def strays(end: int) -> bool:
        return bool(errors(end).min() > TOLERANCE)

    while done < GRID:
        end = GRID
        if strays(end):
            end = bisect.bisect_left(range(GRID), True, done + 1, key=strays) - 1
        solved = kinematics.inverse(modelled[end], joints)
        if end == done or solved is None:
            raise _refusal(kinematics.inverse(modelled[done + 1], joints), line[done + 1])
        pieces.append(Piece(line[end], float(tcps[errors(end).argmin()])))
        joints, done = solved, end
    return pieces


def measured_pieces(
    read_joints: Callable[[], Array], start: Pose, goal: Pose, outline: Array
) -> Iterator[Piece]:
    """For an arm of unknown build. Move to each piece before asking for the next.

    A chord of length h misses a curve by h^2 / 8 times its second derivative. That of the wrist's
    joints is measured over the last two pieces, and taken to be able to double.
    """
    metres, radians = separation(start, goal)
    length = max(metres, TURN_METRES * radians, 1e-6)
    lever = float(np.linalg.norm(outline, axis=1).max())
    done, wrists, step = [0.0], [], FIRST_STEP
    while done[-1] < length:
        wrists.append(read_joints()[3:])
        if len(done) > 2:
            slopes = np.diff(wrists[-3:], axis=0) / np.diff(done[-3:])[:, None]
            bend = 2 * abs(slopes[1] - slopes[0]).sum() / (done[-1] - done[-3])
            step = min(2 * step, MAX_STEP, math.sqrt(8 * TOLERANCE / (2 * bend * lever + 1e-9)))
        done.append(min(done[-1] + step, length))
        flange = kinematics.interpolate(start, goal, np.array([done[-1] / length]))[0]
        if step < MIN_STEP or abs(wrists[-1][1]) < SINGULAR_UNMODELLED:
            raise _fault("is too near a singularity", flange)
        yield Piece(flange, 0.0)


def _errors(joints: Array, start: Pose, goal: Pose, tcps: Array, outline: Array) -> Array:
    """For each TCP, how many metres the outline strays in one move from `start` to `goal`."""
    end = kinematics.inverse(goal, joints)
    if end is None or _obstacle(end) or abs(end - joints).max() > MAX_TURN:
        return np.full(len(tcps), np.inf)
    line = kinematics.interpolate(start, goal, SAMPLES)
    wanted = line[:, :3, 3] + tcps[:, None, None] * line[:, :3, 2]  # (TCP, sample, 3)
    centres = wanted[:, :1] + SAMPLES[:, None] * (wanted[:, -1:] - wanted[:, :1])
    wrists = joints[3:] + SAMPLES[:, None] * (end - joints)[3:]
    swing = _orientations(centres, wrists, tcps) - line[:, :3, :3]
    arms = outline.T - tcps[:, None, None, None] * np.array([[0], [0], [1]])
    swung = np.linalg.norm((centres - wanted)[..., None] + swing @ arms, axis=2).max((1, 2))
    # A controller whose program was changed to hold the orientation must do as well.
    held = np.linalg.norm(centres - wanted, axis=2).max(1)
    return np.nan_to_num(np.maximum(swung, held), nan=np.inf)


def _orientations(centres: Array, wrists: Array, tcps: Array) -> Array:
    """The flange's orientation, (TCP, sample, 3, 3), with the TCP at `centres`; NaN out of reach.

    With the wrist's joints given, the forearm and the tool are one rigid link from the elbow.
    """
    hand = Rotation.from_euler("XYX", wrists).as_matrix() @ kinematics.rotation(1, math.pi / 2)
    link = (kinematics.WRIST + tcps)[:, None, None] * hand[:, :, 2]
    ahead, aside, above = np.moveaxis(link + (kinematics.FOREARM, 0, kinematics.ELBOW_UP), -1, 0)
    x, y, z = np.moveaxis(centres, -1, 0)
    upper, lower = kinematics.UPPER_ARM, np.hypot(ahead, above)
    with np.errstate(invalid="ignore"):
        radial = np.sqrt(x**2 + y**2 - aside**2)
        out, up = radial - kinematics.SHOULDER_OUT, z - kinematics.SHOULDER_UP
        bend = np.arccos((out**2 + up**2 - upper**2 - lower**2) / (2 * upper * lower))
    yaw = np.arctan2(y, x) - np.arctan2(aside, radial)
    shoulder = np.arctan2(out, up) - np.arctan2(lower * np.sin(bend), upper + lower * np.cos(bend))
    pitch = shoulder + bend - np.arctan2(ahead, above)
    angles = np.nan_to_num(np.stack([yaw, pitch], -1)).reshape(-1, 2)
    forearm = Rotation.from_euler("ZY", angles).as_matrix().reshape(*yaw.shape, 3, 3)
    return np.where(np.isnan(pitch)[..., None, None], np.nan, forearm @ hand)


def _obstacle(joints: Array) -> str:
    if abs(joints[4]) < SINGULAR:
        return "is too near the wrist's singularity"
    number = kinematics.joint_past_limit(joints)
    return f"takes joint {number} past its limit" if number else ""


def _refusal(joints: Array | None, flange: Pose) -> DeviceFault:
    if joints is None:
        return _fault("is out of reach", flange)
    return _fault(_obstacle(joints) or "is too near a singularity", flange)


def _fault(cause: str, flange: Pose) -> DeviceFault:
    return DeviceFault(
        f"arm: the straight line {cause} with the flange at {np.round(flange[:3, 3], 3).tolist()}"
    )
