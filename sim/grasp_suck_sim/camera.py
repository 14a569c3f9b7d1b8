"""The noisy RGB-D camera."""

import math
from statistics import NormalDist

import cv2
import numpy as np
from numba import njit

from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.kinematics import make_pose, rotation
from grasp_suck.config import Config
from grasp_suck.perception.frame import Frame, Intrinsics, pixel_rays
from grasp_suck_sim.finishes import Picture, apply_finishes, noise_field
from grasp_suck_sim.objects.item import Finish, Surface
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

        self._min_range = config.camera.min_range
        self._scene: list[tuple[Surface, bytes]] | None = None
        self._aim()
        self.relight(rng)

    def relight(self, rng: np.random.Generator) -> None:
        light = np.array([*rng.uniform(-1, 1, 2), 1.2])
        self._light = light / np.linalg.norm(light)
        self._ambient = rng.uniform(0.35, 0.7)
        self._tint = rng.uniform(0.7, 1.15) * rng.uniform(0.9, 1.1, 3)
        self._scene = None

    def render(
        self,
        placed: list[tuple[Surface, Pose]],
        rng: np.random.Generator,
        finishes: list[tuple[Finish, int]] | None = None,
    ) -> Frame:
        """`finishes` are those of the first surfaces, each with its seed."""
        finishes = finishes or []
        scene = [(surface, pose.round(5).tobytes()) for surface, pose in placed]
        if scene != self._scene:  # A scene at rest differs only in its noise.
            clear = {index for index, (finish, _) in enumerate(finishes) if finish is Finish.CLEAR}
            self._ideal = self._behind = self._picture(placed, np.ones(len(self._rays), bool))
            if (through := np.isin(self._ideal.surface, list(clear))).any():
                opaque = [each for index, each in enumerate(placed) if index not in clear]
                self._behind = self._picture(opaque, through.ravel())
            self._scene = scene
        pixel = self.settings.camera_height / self.intrinsics.fx
        color, depth, holes = apply_finishes(self._ideal, self._behind, finishes, pixel, rng)
        color = cv2.GaussianBlur(color, (3, 3), 0.5)

        true = self._ideal.depth
        jump = cv2.morphologyEx(true, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > EDGE
        chance = NormalDist().inv_cdf(min(max(self.settings.edge_holes, 1e-6), 1 - 1e-6))
        holes |= (jump & (self._field(rng) < chance)) | (self._ideal.facing < GRAZING)
        holes |= true < self._min_range
        depth = depth + self._field(rng) * self.settings.depth_noise * (depth / NOISE_RANGE) ** 2
        depth = np.where(holes, np.float32(0), np.rint(depth * 1000) * np.float32(0.001))
        return Frame(color, depth, self.intrinsics, self.calibrated_pose)

    def bump(self, degrees: float) -> None:
        """Turns it about its own x axis, and leaves its calibration as it was."""
        self.true_pose = self.true_pose @ make_pose(rotation(0, math.radians(degrees)), (0, 0, 0))
        self._aim()

    def _aim(self) -> None:
        across = pixel_rays(self.intrinsics, self.settings.image[::-1])
        directions = np.c_[across, np.ones(len(across))] @ self.true_pose[:3, :3].T
        origins = np.broadcast_to(self.true_pose[:3, 3], directions.shape)
        self._rays, self._scene = np.c_[origins, directions].astype(np.float32), None

    def _picture(self, placed: list[tuple[Surface, Pose]], wanted: Array) -> Picture:
        rays = self._rays if wanted.all() else self._rays[wanted]
        hits, surfaces = cast(placed, rays), [surface for surface, _ in placed]
        shaded = _shade(
            rays, hits.surface, hits.triangle, hits.barycentric, hits.normal,
            np.concatenate([surface.uv for surface in surfaces]),
            np.cumsum([0] + [len(surface.uv) for surface in surfaces]),
            np.concatenate([surface.texture.reshape(-1, 3) for surface in surfaces]),
            np.cumsum([0] + [len(surface.texture) ** 2 for surface in surfaces]),
            self._light, self._ambient, self._tint,
        )  # fmt: skip
        depth = np.where(np.isfinite(hits.distance), hits.distance, np.float32(0))

        def image(values: Array) -> Array:
            if len(values) < len(wanted):
                whole = np.zeros((len(wanted), *values.shape[1:]), values.dtype)
                whole[wanted], values = values, whole
            return values.reshape(*self.settings.image[::-1], *values.shape[1:])

        return Picture(*map(image, (shaded[0], depth, *shaded[1:], hits.surface)))

    def _field(self, rng: np.random.Generator) -> Array:
        """Unit noise, correlated over about 6 mm at the floor."""
        width, height = self.settings.image
        return noise_field(rng, (height, width), height / 107)


@njit(cache=True, nogil=True, fastmath=True)
def _shade(
    rays: Array, surface: Array, triangle: Array, barycentric: Array, normal: Array,
    uv: Array, first_triangle: Array, texels: Array, first_texel: Array,
    light: Array, ambient: float, tint: Array,
) -> tuple[Array, Array, Array]:  # fmt: skip
    color = np.zeros((len(rays), 3), np.uint8)
    facing, mirroring = np.zeros((2, len(rays)), np.float32)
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
        towards = lit = length = shine = 0.0
        for k in range(3):
            towards -= normal[i, k] * rays[i, 3 + k]
            lit += normal[i, k] * light[k]
            length += rays[i, 3 + k] ** 2
            shine -= light[k] * rays[i, 3 + k]
        length = math.sqrt(length)
        facing[i] = abs(towards) / length
        mirroring[i] = abs(lit + towards / length) / math.sqrt(2 + 2 * shine / length)
        brightness = ambient + (1 - ambient) * max(lit if towards > 0 else -lit, 0.0)
        for k in range(3):
            color[i, k] = min(texels[texel, k] * brightness * tint[k], 255.0)
    return color, facing, mirroring
