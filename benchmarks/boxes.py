"""A world of boxes, with a camera and a test of collision that share nothing with the product."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.perception.frame import Frame, Intrinsics

BLACK, GREY, BLUE, RED, SKIN = (
    (12, 12, 12),
    (120, 120, 125),
    (60, 80, 150),
    (200, 60, 40),
    (215, 160, 130),
)


@dataclass(frozen=True, eq=False)
class Box:
    """`holes` is the share of it that gives no depth."""

    centre: tuple[float, float, float]
    size: tuple[float, float, float]
    color: tuple[int, int, int] = RED
    holes: float = 0.0
    turn: np.ndarray = field(default_factory=lambda: np.eye(3))

    def turned(self, **degrees: float) -> "Box":
        turn = Rotation.from_euler("".join(degrees), list(degrees.values()), degrees=True)
        return replace(self, turn=turn.as_matrix().reshape(3, 3))

    def depth_of(self, points: np.ndarray) -> np.ndarray:
        """How far inside each point is."""
        return (np.divide(self.size, 2) - abs((points - self.centre) @ self.turn)).min(-1)

    def skin(self, spacing: float) -> np.ndarray:
        sides = [np.linspace(-s / 2, s / 2, 2 + int(s / spacing)) for s in self.size]
        grid = np.stack(np.meshgrid(*sides), -1).reshape(-1, 3)
        return grid[(abs(grid) >= np.divide(self.size, 2)).any(1)] @ self.turn.T + self.centre


def standing(x: float, y: float, length: float, width: float, height: float, **look) -> Box:
    return Box((x, y, height / 2), (length, width, height), **look)


def bin_at(x: float, y: float, inside: float = 0.38, height: float = 0.12) -> list[Box]:
    out, wall = (inside + 0.012) / 2, (0.012, inside + 0.024)
    return [
        standing(
            x + side * out * (1 - axis),
            y + side * out * axis,
            *wall[:: 1 - 2 * axis],
            height,
            color=BLUE,
        )
        for axis, side in itertools.product((0, 1), (-1, 1))
    ]


def camera_over(
    x: float, y: float, height: float, tilt: float = 0, azimuth: float = 0
) -> np.ndarray:
    """It looks at (x, y) on the floor. Angles are in degrees."""
    lean = Rotation.from_rotvec(
        tilt * np.array([np.cos(azimuth), np.sin(azimuth), 0]), degrees=True
    )
    pose = np.eye(4)
    pose[:3, :3] = lean.as_matrix() @ np.diag([1, -1, -1])
    pose[:3, 3] = (x, y, 0) - pose[:3, 2] * height / -pose[2, 2]
    return pose


def photograph(
    boxes: list[Box], pose: np.ndarray, rng: np.random.Generator, noise: float = 0.0007
) -> Frame:
    """A 480 x 360 frame, with a floor at z = 0 and no depth within 0.28 m."""
    v, u = np.indices((360, 480), np.float32)
    rays = np.stack([(u - 239.5) / 400, (v - 179.5) / 400, np.ones_like(u)], -1) @ pose[:3, :3].T
    eye = pose[:3, 3]
    depth = eye[2] / np.maximum(-rays[..., 2], 1e-3)
    color, holes = np.full((*depth.shape, 3), GREY, np.uint8), np.zeros(depth.shape)
    for box in boxes:
        corners = (box.skin(9) - eye) @ pose[:3, :3]
        pixels = 400 * corners[:, 1::-1] / corners[:, 2:].clip(0.01) + (179.5, 239.5)
        at = tuple(
            map(slice, pixels.min(0).clip(0).astype(int), pixels.max(0).clip(0).astype(int) + 2)
        )
        start, along = (eye - box.centre) @ box.turn, rays[at] @ box.turn + 1e-12
        ends = [(side * np.divide(box.size, 2) - start) / along for side in (-1, 1)]
        enters, leaves = np.minimum(*ends).max(-1), np.maximum(*ends).min(-1)
        hit = (enters > 0) & (enters < leaves) & (enters < depth[at])
        depth[at][hit], color[at][hit], holes[at][hit] = enters[hit], box.color, box.holes
    patches = rng.random((52, 69)).repeat(7, 0).repeat(7, 1)[:360, :480]
    seen = (
        np.round(depth + rng.normal(0, noise, depth.shape), 3) * (patches >= holes) * (depth > 0.28)
    )
    return Frame(color, seen.astype(np.float32), Intrinsics(400, 400, 239.5, 179.5), pose)
