"""The noisy RGB-D camera."""

import math
from statistics import NormalDist

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.kinematics import make_pose
from grasp_suck.config import Config
from grasp_suck.perception.frame import Frame, Intrinsics, pixel_rays
from grasp_suck_sim.objects.item import Surface
from grasp_suck_sim.rays import cast

FIELD_OF_VIEW = math.radians(54)  # Across the shorter side.
NOISE_RANGE = 0.55
GRAZING = 0.2  # The cosine under which a surface returns no depth.
EDGE = 0.012


class SimCamera:
    """Its pose, light and calibration error are drawn once, from `seed`."""

    def __init__(self, config: Config, seed: int) -> None:
        self.settings = sim = config.sim
        rng = np.random.default_rng(seed)
        width, height = sim.image
        focal = min(width, height) / 2 / math.tan(FIELD_OF_VIEW / 2)
        self.intrinsics = Intrinsics(focal, focal, (width - 1) / 2, (height - 1) / 2, (), sim.image)

        tilt, azimuth = math.radians(rng.uniform(*sim.camera_tilt)), rng.uniform(0, math.tau)
        back = np.array([math.cos(azimuth), math.sin(azimuth), 0]) * math.tan(tilt) + (0, 0, 1)
        forward = -back / np.linalg.norm(back)
        right = np.cross(forward, (0, 1, 0))
        right /= np.linalg.norm(right)
        eye = np.array([*config.workspace.centre, config.workspace.z[0]]) + back * sim.camera_height
        self.true_pose = make_pose(np.c_[right, np.cross(forward, right), forward], eye)
        error = rng.standard_normal(3)
        self.calibrated_pose = self.true_pose.copy()
        self.calibrated_pose[:3, 3] += error / np.linalg.norm(error) * sim.calibration_error

        across = pixel_rays(self.intrinsics, (height, width))
        directions = np.c_[across, np.ones(len(across))] @ self.true_pose[:3, :3].T
        self._rays = np.c_[np.broadcast_to(eye, directions.shape), directions].astype(np.float32)
        self.relight(rng)

    def relight(self, rng: np.random.Generator) -> None:
        light = np.array([*rng.uniform(-1, 1, 2), 1.2])
        self._light = light / np.linalg.norm(light)
        self._ambient = rng.uniform(0.35, 0.7)
        self._tint = rng.uniform(0.7, 1.15) * rng.uniform(0.9, 1.1, 3)

    def render(self, placed: list[tuple[Surface, Pose]], rng: np.random.Generator) -> Frame:
        shape = self.settings.image[::-1]
        hits = cast(placed, self._rays)
        surfaces = [surface for surface, _ in placed]
        color, facing = _shade(
            self._rays, hits.surface, hits.triangle, hits.barycentric, hits.normal,
            np.concatenate([surface.uv for surface in surfaces]),
            np.cumsum([0] + [len(surface.uv) for surface in surfaces]),
            np.concatenate([surface.texture.reshape(-1, 3) for surface in surfaces]),
            np.cumsum([0] + [len(surface.texture) ** 2 for surface in surfaces]),
            self._light, self._ambient, self._tint,
        )  # fmt: skip
        color = cv2.GaussianBlur(color.reshape(*shape, 3), (3, 3), 0.5)
        depth = np.where(np.isfinite(hits.distance), hits.distance, np.float32(0)).reshape(shape)

        jump = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > EDGE
        chance = NormalDist().inv_cdf(min(max(self.settings.edge_holes, 1e-6), 1 - 1e-6))
        holes = (jump & (self._field(rng) < chance)) | (facing.reshape(shape) < GRAZING)
        depth = depth + self._field(rng) * self.settings.depth_noise * (depth / NOISE_RANGE) ** 2
        depth = np.where(holes, np.float32(0), np.rint(depth * 1000) * np.float32(0.001))
        return Frame(color, depth, self.intrinsics, self.calibrated_pose)

    def _field(self, rng: np.random.Generator) -> Array:
        """Unit noise, correlated over about 6 mm at the floor."""
        width, height = self.settings.image
        coarse = rng.standard_normal((107, 107 * width // height), np.float32)
        field = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
        return field / field[::3, ::2].std()


@njit(cache=True, nogil=True, fastmath=True)
def _shade(
    rays: Array, surface: Array, triangle: Array, barycentric: Array, normal: Array,
    uv: Array, first_triangle: Array, texels: Array, first_texel: Array,
    light: Array, ambient: float, tint: Array,
) -> tuple[Array, Array]:  # fmt: skip
    color = np.zeros((len(rays), 3), np.uint8)
    facing = np.zeros(len(rays), np.float32)
    for i in range(len(rays)):
        s = surface[i]
        if s >= len(first_triangle):
            continue
        t, b, c = first_triangle[s] + triangle[i], barycentric[i, 0], barycentric[i, 1]
        u = (1 - b - c) * uv[t, 0, 0] + b * uv[t, 1, 0] + c * uv[t, 2, 0]
        v = (1 - b - c) * uv[t, 0, 1] + b * uv[t, 1, 1] + c * uv[t, 2, 1]
        size = int(math.sqrt(first_texel[s + 1] - first_texel[s]))
        row = min(int((v - math.floor(v)) * size), size - 1)
        texel = first_texel[s] + row * size + min(int((u - math.floor(u)) * size), size - 1)
        towards = lit = length = 0.0
        for k in range(3):
            towards -= normal[i, k] * rays[i, 3 + k]
            lit += normal[i, k] * light[k]
            length += rays[i, 3 + k] ** 2
        facing[i] = abs(towards) / math.sqrt(length)
        brightness = ambient + (1 - ambient) * max(lit if towards > 0 else -lit, 0.0)
        for k in range(3):
            color[i, k] = min(texels[texel, k] * brightness * tint[k], 255.0)
    return color, facing
