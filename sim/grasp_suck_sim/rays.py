"""Rays against the visible surfaces, for the camera and for the cups' lips."""

from dataclasses import dataclass

import numpy as np
import open3d

from grasp_suck.arrays import Array, Pose
from grasp_suck_sim.objects.item import Surface


@dataclass(frozen=True)
class Hits:
    distance: Array  # In lengths of the ray's direction; inf for a miss.
    surface: Array  # Index into the list that was cast against.
    triangle: Array
    barycentric: Array
    normal: Array


def cast(placed: list[tuple[Surface, Pose]], rays: Array) -> Hits:
    """`rays` is (n, 6): origin and direction."""
    scene = open3d.t.geometry.RaycastingScene(nthreads=1)
    for surface, pose in placed:
        corners = (surface.triangles.reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]).astype(
            np.float32
        )
        faces = np.arange(len(corners), dtype=np.uint32).reshape(-1, 3)
        scene.add_triangles(open3d.core.Tensor(corners), open3d.core.Tensor(faces))
    found = scene.cast_rays(open3d.core.Tensor.from_numpy(np.asarray(rays, np.float32)), nthreads=1)
    keys = ("t_hit", "geometry_ids", "primitive_ids", "primitive_uvs", "primitive_normals")
    return Hits(*(found[key].numpy() for key in keys))
