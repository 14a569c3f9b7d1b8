"""Hand-eye calibration of a fixed camera, from a ChArUco board that the arm holds."""

import io
import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.kinematics import make_pose
from grasp_suck.errors import InputError
from grasp_suck.perception.frame import Intrinsics

SQUARES, SQUARE, MARKER = (7, 5), 0.025, 0.018
MIN_CORNERS, MIN_VIEWS = 10, 8
MIN_TURN = math.radians(5)  # About a second axis. With one, the camera's height is unobservable.
MAX_PIXELS, MAX_METRES = 1.5, 0.002
BOARD = cv2.aruco.CharucoBoard(
    SQUARES, SQUARE, MARKER, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
)


@dataclass(frozen=True)
class View:
    T_base_flange: Pose
    T_camera_board: Pose
    points: Array  # The corners on the board, in metres.
    pixels: Array


@dataclass(frozen=True)
class Calibration:
    T_base_camera: Pose
    pixel_errors: Array  # The RMS of each view.
    metre_errors: Array  # Of each view: between where the arm and the camera put the board.

    def __str__(self) -> str:
        return (
            f"{_rms(self.pixel_errors):.2f} px and {1000 * _rms(self.metre_errors):.2f} mm RMS "
            f"over {len(self.pixel_errors)} views (worst {self.pixel_errors.max():.2f} px)"
        )


def board_image(pixels_per_mm: int) -> Array:
    return BOARD.generateImage([round(count * SQUARE * 1000 * pixels_per_mm) for count in SQUARES])


def board_pdf() -> bytes:
    """One page that fits both A4 and Letter, at true size."""
    page, board = np.full((2100, 2790), 255, np.uint8), board_image(10)
    page[300 : 300 + board.shape[0], 520 : 520 + board.shape[1]] = board
    note = (
        f"Print at 100%. The board must measure {SQUARES[0] * SQUARE * 1000:.0f} x "
        f"{SQUARES[1] * SQUARE * 1000:.0f} mm."
    )
    cv2.putText(page, note, (520, 1750), cv2.FONT_HERSHEY_SIMPLEX, 1.6, 0, 3, cv2.LINE_AA)
    content = io.BytesIO()
    Image.fromarray(page).convert("1", dither=Image.Dither.NONE).save(
        content, "PDF", resolution=254
    )
    return content.getvalue()


def find_board(color: Array, lens: Intrinsics, T_base_flange: Pose) -> View | None:
    corners, ids, _, _ = cv2.aruco.CharucoDetector(BOARD).detectBoard(
        cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
    )
    if ids is None or len(ids) < MIN_CORNERS or BOARD.checkCharucoCornersCollinear(ids):
        return None
    points = BOARD.getChessboardCorners()[ids.ravel()].astype(float)
    pixels = corners.reshape(-1, 2).astype(float)
    found, turn, shift = cv2.solvePnP(points, pixels, lens.matrix, np.array(lens.distortion))
    return (
        View(T_base_flange, _pose(np.r_[turn.ravel(), shift.ravel()]), points, pixels)
        if found
        else None
    )


def calibrate(views: list[View], lens: Intrinsics) -> Calibration:
    """A closed-form start, refined on the corners' pixels. A poor fit is an error."""
    if len(views) < MIN_VIEWS:
        raise InputError(
            f"the board was seen in {len(views)} views and {MIN_VIEWS} are needed; bring it "
            "nearer the image's middle"
        )
    flanges = np.array([view.T_base_flange for view in views])
    turns = Rotation.from_matrix(flanges[0, :3, :3].T @ flanges[:, :3, :3]).as_rotvec()
    if np.linalg.svd(turns - turns.mean(0))[1][1] / math.sqrt(len(views)) < MIN_TURN:
        raise InputError(
            "the views must turn the board about two different axes, by 10 degrees or more"
        )
    # With the camera fixed, the base plays the part of the hand.
    bases, boards = np.linalg.inv(flanges), np.array([view.T_camera_board for view in views])
    turn, shift = cv2.calibrateHandEye(
        list(bases[:, :3, :3]),
        list(bases[:, :3, 3]),
        list(boards[:, :3, :3]),
        list(boards[:, :3, 3]),
        method=cv2.CALIB_HAND_EYE_PARK,
    )
    camera = make_pose(turn, shift.ravel())
    if not np.isfinite(camera).all() or np.linalg.det(turn) < 0:
        raise InputError("the fit is poor: the board does not move with the flange")

    def expected(values: Array) -> Array:
        return np.linalg.inv(_pose(values[:6])) @ flanges @ _pose(values[6:])

    def misses(values: Array) -> list[Array]:
        pairs = zip(views, expected(values), strict=True)
        return [_seen_at(view.points, pose, lens) - view.pixels for view, pose in pairs]

    start = np.r_[_values(camera), _values(bases[0] @ camera @ boards[0])]
    best = least_squares(
        lambda values: np.concatenate(misses(values)).ravel(), start, loss="soft_l1"
    ).x
    middle = (SQUARES[0] * SQUARE / 2, SQUARES[1] * SQUARE / 2, 0, 1)
    result = Calibration(
        _pose(best[:6]),
        np.array([_rms(np.linalg.norm(miss, axis=1)) for miss in misses(best)]),
        np.linalg.norm((expected(best) - boards) @ middle, axis=1),
    )
    if _rms(result.pixel_errors) > MAX_PIXELS or _rms(result.metre_errors) > MAX_METRES:
        raise InputError(
            f"the fit is poor ({result}; the limits are {MAX_PIXELS} px and "
            f"{1000 * MAX_METRES:g} mm). Check that the board is printed at 100%, is flat, "
            "and cannot slip"
        )
    return result


def _seen_at(points: Array, T_camera_board: Pose, lens: Intrinsics) -> Array:
    turn, shift = np.split(_values(T_camera_board), 2)
    return cv2.projectPoints(points, turn, shift, lens.matrix, np.array(lens.distortion))[0][:, 0]


def _pose(values: Array) -> Pose:
    return make_pose(Rotation.from_rotvec(values[:3]).as_matrix(), values[3:])


def _values(pose: Pose) -> Array:
    return np.r_[Rotation.from_matrix(pose[:3, :3]).as_rotvec(), pose[:3, 3]]


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
