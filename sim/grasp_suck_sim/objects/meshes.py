"""Reads a mesh file as an object."""

import tempfile
from pathlib import Path

import numpy as np
import trimesh

from grasp_suck.arrays import Array
from grasp_suck.errors import InputError
from grasp_suck_sim.bullet import pybullet, silenced

MAX_MESH_BYTES = 200_000_000
MAX_SIZE = 0.4

# The visible meshes, the points of each convex part, and the mass and its centre where given.
Contents = tuple[list[trimesh.Trimesh], list[Array], float, Array | None]


def read_mesh(path: Path) -> list[trimesh.Trimesh]:
    if not path.is_file() or path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"the mesh {path} is missing or over {MAX_MESH_BYTES / 1e6:g} MB")
    scene = trimesh.load_scene(path, split_objects=True, group_material=False, process=False)
    meshes = [mesh for mesh in scene.dump() if isinstance(mesh, trimesh.Trimesh)]
    if not meshes:
        raise InputError(f"the mesh {path} has no faces")
    return meshes


def read_bare_mesh(path: Path) -> Contents:
    meshes = read_mesh(path)
    size = np.ptp(np.vstack([mesh.vertices for mesh in meshes]), axis=0).max()
    if MAX_SIZE < size < 25:
        raise InputError(f"{path} is {size:.3g} units long, in no clear unit; save it in metres")
    for mesh in meshes if size >= 25 else ():
        mesh.apply_scale(0.001)  # CAD programs write millimetres.
    whole = trimesh.Trimesh(*_soup(meshes))
    if abs(whole.volume) > 0.9 * whole.convex_hull.volume:
        return meshes, [whole.vertices], 0.0, None
    with tempfile.TemporaryDirectory() as folder, silenced():
        whole.export(f"{folder}/in.obj")
        pybullet.vhacd(f"{folder}/in.obj", f"{folder}/out.obj", f"{folder}/log", resolution=50_000)
        parts = read_mesh(Path(folder, "out.obj"))
    return meshes, [used_vertices(part) for part in parts], 0.0, None


def _soup(meshes: list[trimesh.Trimesh]) -> tuple[Array, Array]:
    corners = np.concatenate([mesh.triangles for mesh in meshes]).reshape(-1, 3)
    return corners, np.arange(len(corners)).reshape(-1, 3)


def used_vertices(mesh: trimesh.Trimesh) -> Array:
    return np.asarray(mesh.vertices[np.unique(mesh.faces)])
