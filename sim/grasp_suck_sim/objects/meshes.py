"""Reads a mesh file as an object."""

import io
from dataclasses import dataclass
from pathlib import Path

import collada
import numpy as np
import trimesh
from trimesh.transformations import rotation_matrix

from grasp_suck.arrays import Array
from grasp_suck.errors import InputError
from grasp_suck.files import as_text
from grasp_suck_sim.objects.convex import convex_parts

MAX_MESH_BYTES = 200_000_000
MIN_SIZE, MAX_SIZE = 0.003, 0.4
SURELY_MILLIMETRES = 25  # Units. A shorter part could be in centimetres or inches.
IN_METRES = (".dae", ".glb")  # These formats have a unit. In the others, numbers are bare.
STATE_UNIT = "state its unit in materials.yaml, such as 'unit: mm'"
TO_Z_UP = {
    "X_UP": rotation_matrix(np.pi / 2, (1, 0, 0)) @ rotation_matrix(np.pi / 2, (0, 0, 1)),
    "Y_UP": rotation_matrix(np.pi / 2, (1, 0, 0)),
    "Z_UP": np.eye(4),
}


@dataclass(frozen=True)
class Contents:
    """What a file says of an object, in metres and kilograms."""

    visuals: list[trimesh.Trimesh]
    parts: list[Array]  # The points of each convex part.
    mass: float | None = None
    centre: Array | None = None  # Of mass.
    friction: float | None = None


def read_mesh(path: Path, z_up: bool = True) -> list[trimesh.Trimesh]:
    """One mesh for each group. Collada's unit is applied, and with `z_up` its up axis too."""
    if not path.is_file() or path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"the mesh {path} is missing or over {MAX_MESH_BYTES / 1e6:g} MB")
    frame = _collada_frame(path, z_up) if path.suffix.lower() == ".dae" else np.eye(4)
    kind, content = path.suffix[1:].lower(), path.read_bytes()
    if kind == "obj":  # After a byte-order mark, trimesh would lose the first vertex.
        content = as_text(content).encode()
    scene = trimesh.load_scene(
        io.BytesIO(content),
        kind,
        trimesh.resolvers.FilePathResolver(str(path)),
        split_objects=True,
        group_material=False,
        process=False,
    )
    meshes = [m for m in scene.dump() if isinstance(m, trimesh.Trimesh) and len(m.faces)]
    if not meshes:
        raise InputError(f"the mesh {path} has no faces")
    if not all(np.isfinite(mesh.vertices).all() for mesh in meshes):
        raise InputError(f"the mesh {path} has a corner that is not a number")
    return [mesh.apply_transform(frame) for mesh in meshes]


def _collada_frame(path: Path, z_up: bool) -> Array:
    """trimesh applies neither the unit nor the up axis, and skips a malformed mesh in silence."""
    harmless = [collada.common.DaeUnsupportedError, collada.common.DaeBrokenRefError]
    asset = collada.Collada(str(path), ignore=harmless).assetInfo
    scale = np.diag([*[asset.unitmeter or 1.0] * 3, 1])
    return TO_Z_UP[asset.upaxis] @ scale if z_up else scale


def read_bare_mesh(path: Path, unit: float | None) -> Contents:
    """`unit` is the metres in one of the file's units, where the user has stated it."""
    meshes = read_mesh(path)
    size = longest_side(meshes)
    if size <= MAX_SIZE and (unit is None or path.suffix.lower() in IN_METRES):
        unit = 1.0
    elif unit is None and size < SURELY_MILLIMETRES:
        raise InputError(f"{path} is {size:.3g} units long, in no clear unit; {STATE_UNIT}")
    unit = unit or 0.001  # CAD programs write millimetres.
    check_size(path, size * unit)
    meshes = [mesh.apply_scale(unit) for mesh in meshes]
    return Contents(meshes, convex_parts(triangles_of(meshes)))


def check_size(path: Path, size: float) -> None:
    if not MIN_SIZE < size <= MAX_SIZE:
        raise InputError(
            f"{path} is {size:.3g} m long, and objects are {MIN_SIZE} to {MAX_SIZE} m; "
            f"if that is not its size, {STATE_UNIT}"
        )


def triangles_of(meshes: list[trimesh.Trimesh]) -> Array:
    """(n, 3 corners, 3)."""
    return np.concatenate([mesh.triangles for mesh in meshes])


def longest_side(meshes: list[trimesh.Trimesh]) -> float:
    return float(np.ptp(triangles_of(meshes), axis=(0, 1)).max())
