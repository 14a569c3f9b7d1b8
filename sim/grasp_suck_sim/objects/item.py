"""An object: a textured surface for the camera and the cups, and convex parts for the physics."""

import enum
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from grasp_suck.arrays import Array

FRICTION = 0.7  # Bullet multiplies the two bodies' values.
TEXTURE_SIZE = 128
TEXTURE_SPAN = 0.2  # Metres that one generated texture covers.


class Material(enum.StrEnum):
    SEALED = "sealed"
    LEAKY = "leaky"
    POROUS = "porous"


class Finish(enum.StrEnum):
    """How a surface looks to a depth camera."""

    MATT = "matt"
    DARK = "dark"
    SHINY = "shiny"
    CLEAR = "clear"


@dataclass(frozen=True, eq=False)
class Surface:
    triangles: Array  # float32 (n, 3 corners, 3).
    uv: Array  # float32 (n, 3 corners, 2).
    texture: Array  # uint8 (TEXTURE_SIZE, TEXTURE_SIZE, 3).

    @classmethod
    def wrapped(cls, triangles: Array, texture: Array) -> "Surface":
        """The texture is projected on each face along the axis nearest to its normal."""
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        facing = abs(normals).argmax(1)
        kept = np.array([(1, 2), (0, 2), (0, 1)])[facing]
        uv = np.take_along_axis(triangles, kept[:, None], 2) / TEXTURE_SPAN + 0.5
        return cls(triangles.astype(np.float32), uv.astype(np.float32), texture)

    @classmethod
    def of_parts(cls, parts: list[Array], texture: Array) -> "Surface":
        return cls.wrapped(np.concatenate([p[ConvexHull(p).simplices] for p in parts]), texture)


@dataclass(frozen=True, eq=False)
class Item:
    """Metres and kilograms, about the centre of mass."""

    family: str
    material: Material
    mass: float
    parts: list[Array]
    surface: Surface
    finish: Finish = Finish.MATT
    friction: float = FRICTION


def plain(color: Array | tuple[float, ...]) -> Array:
    return np.full((TEXTURE_SIZE, TEXTURE_SIZE, 3), np.asarray(color)).astype(np.uint8)


def mass_properties(parts: list[Array]) -> tuple[float, Array, Array]:
    """Volume, centroid and the diagonal of the inertia per kilogram, at uniform density."""
    volumes, centres, squares = [], [], []
    for part in parts:
        faces = part[ConvexHull(part).simplices]
        apex = np.broadcast_to(part.mean(0), (len(faces), 1, 3))
        tetrahedra = np.concatenate([faces, apex], 1)
        volumes.append(abs(np.linalg.det(faces - apex)) / 6)
        centres.append(tetrahedra.mean(1))
        squares.append((np.square(tetrahedra).sum(1) + np.square(tetrahedra.sum(1))) / 20)
    volume = np.concatenate(volumes)
    centre = np.average(np.concatenate(centres), 0, volume)
    spread = np.average(np.concatenate(squares), 0, volume) - centre**2
    return float(volume.sum()), centre, spread.sum() - spread
