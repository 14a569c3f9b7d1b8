"""What a camera delivers: an RGB-D frame or a coloured cloud, with its pose."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import InputError

MAX_PIXELS = 25_000_000
MAX_POINTS = 25_000_000
MAX_SKEW = 1  # A calibration that fits it finds less, and this moves no pixel by half its width.


@dataclass(frozen=True)
class Intrinsics:
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # In OpenCV's order.
    size: tuple[int, int] | None = None  # Width and height, where the source states them.

    @classmethod
    def from_matrix(
        cls, matrix: Array, distortion: tuple[float, ...] = (), size: tuple[int, int] | None = None
    ) -> "Intrinsics":
        (fx, skew, cx), (zero, fy, cy), last = np.reshape(matrix, (3, 3)).tolist()
        upright = last == [0, 0, 1] and zero == 0 and abs(skew) <= MAX_SKEW
        if not (
            np.isfinite([*np.ravel(matrix), *distortion]).all() and fx > 0 and fy > 0 and upright
        ):
            raise InputError("the intrinsics are not of the form [fx 0 cx; 0 fy cy; 0 0 1]")
        return cls(fx, fy, cx, cy, distortion if any(distortion) else (), size)

    @property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def check_size(self, columns: int, rows: int) -> None:
        """Without a stated size, the principal point must be near the image's middle."""
        wrong = f"the intrinsics are for another image size than {columns}x{rows}"
        if self.size and tuple(self.size) != (columns, rows):
            raise InputError(f"{wrong}: they state {self.size[0]}x{self.size[1]}")
        off = np.array([self.cx / columns, self.cy / rows]) - 0.5
        scaled = abs(off).min() > 0.045 and abs(off[0] - off[1]) < 0.03
        if not self.size and (abs(off).max() > 0.1 or scaled):
            raise InputError(
                f"{wrong}: their principal point suits about {2 * self.cx:.0f}x{2 * self.cy:.0f}. "
                "If the image was cropped, state its width and height with them"
            )
        if min(self.fx, self.fy) < columns / 20:
            raise InputError(f"the focal length, {self.fx:g}, is not in pixels")


@lru_cache(maxsize=4)
def pixel_rays(intrinsics: Intrinsics, shape: tuple[int, int]) -> Array:
    """x/z and y/z of every pixel, (rows x columns, 2)."""
    pixels = np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), -1).reshape(-1, 1, 2)
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 has only one.
    # Its default of five steps leaves the corners of a wide lens pixels off.
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 0.005)
    lens = intrinsics.matrix, np.array(intrinsics.distortion, float)
    rays = undistort(pixels.astype(np.float32), *lens, R=None, P=None, criteria=until)
    return rays.reshape(-1, 2)


def check_rigid(pose: Pose) -> None:
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise InputError("the camera pose must be a 4x4 matrix of finite numbers")
    rotation = pose[:3, :3]
    if not np.allclose(pose[3], (0, 0, 0, 1)):
        raise InputError("the camera pose is not rigid: its last row must be 0 0 0 1 (transposed?)")
    if not np.allclose(rotation.T @ rotation, np.eye(3), atol=5e-3):
        raise InputError("the camera pose is not rigid: its rotation scales or shears")
    if np.linalg.det(rotation) < 0:
        raise InputError(
            "the camera pose is not rigid: one axis is flipped, so that it mirrors; the camera's "
            "are x right, y down and z forward"
        )


@dataclass(frozen=True)
class Frame:
    color: Array  # uint8 RGB, (rows, columns, 3).
    depth: Array  # float32 metres along the optical axis; 0 or NaN where there is no reading.
    intrinsics: Intrinsics
    T_base_camera: Pose  # Optical axes: x right, y down, z forward.

    def __post_init__(self) -> None:
        check_rigid(self.T_base_camera)
        if self.depth.ndim != 2 or self.depth.dtype.kind != "f":
            raise InputError("depth must be a rows x columns array of floats, in metres")
        if self.color.dtype != np.uint8 or self.color.shape[2:] != (3,):
            raise InputError("colour must be a rows x columns x 3 array of uint8")
        rows, columns = self.depth.shape
        if self.color.shape[:2] != (rows, columns):
            raise InputError(
                f"colour is {self.color.shape[1]}x{self.color.shape[0]} and depth is "
                f"{columns}x{rows}; use depth that is aligned to the colour image"
            )
        self.intrinsics.check_size(columns, rows)

    def cloud(self, nearer_than: float = np.inf) -> "Cloud":
        seen = np.flatnonzero((self.depth > 0) & (self.depth < nearer_than))
        depth = self.depth.reshape(-1, 1)[seen]
        points = np.hstack([pixel_rays(self.intrinsics, self.depth.shape)[seen] * depth, depth])
        return Cloud(points, self.color.reshape(-1, 3)[seen], self.T_base_camera)


@dataclass(frozen=True)
class Cloud:
    points: Array  # Metres in the camera's frame, (n, 3); NaN where there is no reading.
    colors: Array  # uint8 RGB, (n, 3).
    T_base_camera: Pose

    def __post_init__(self) -> None:
        check_rigid(self.T_base_camera)
        if self.points.shape[1:] != (3,) or self.colors.shape != self.points.shape:
            raise InputError("a cloud needs n x 3 points and n x 3 colours")

    def cloud(self, nearer_than: float = np.inf) -> "Cloud":
        seen = self.points[:, 2] < nearer_than
        return Cloud(self.points[seen], self.colors[seen], self.T_base_camera)

    def in_base(self) -> Array:
        return self.points @ self.T_base_camera[:3, :3].T + self.T_base_camera[:3, 3]


Capture = Frame | Cloud
