"""Splits a concave solid into the convex parts that the physics needs, keeping its holes open.

The solid is cut by planes, the most concave cell first. Unlike voxels, planes keep a machined
part's faces where they are, however thin it is.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from trimesh.intersections import slice_faces_plane

from grasp_suck.arrays import Array

MAX_PARTS = 32
CONVEX = 0.98  # A solid that fills this share of its hull is taken as its hull.
MIN_HOLLOW = 0.002  # Of the whole hull's volume. A cell with less is not cut.
SAMPLES, CELL_SAMPLES = 30_000, 600
KERF = 1e-5  # Metres lost on each side of a cut, so that a face in its plane goes to neither.
MIN_THICKNESS = 2e-4


@dataclass(frozen=True)
class _Cell:
    bounds: Array  # (2, 3).
    triangles: Array  # (n, 3 corners, 3): the surface inside the bounds.
    samples: Array  # (n, 2, 3): points of that surface, and their outward normals.
    hollow: float


def enclosed_volume(triangles: Array) -> float | None:
    """The volume inside (n, 3, 3) triangles, or None if they are not a closed surface.

    Over a closed surface, the integral of position times normal is the volume times the identity.
    """
    middles = triangles.mean(1)
    moment = (middles - middles.mean(0)).T @ trimesh.triangles.cross(triangles) / 2
    volume = np.trace(moment) / 3
    closed = abs(moment - volume * np.eye(3)).max() < 0.02 * abs(volume)
    return float(abs(volume)) if closed else None


def is_convex(triangles: Array) -> bool:
    corners = triangles.reshape(-1, 3)
    if len(triangles) < 4 or _thickness(corners)[0] < 1e-6:
        return True
    volume = abs(np.linalg.det(triangles - corners.mean(0)).sum()) / 6
    return bool(volume > CONVEX * ConvexHull(corners, qhull_options="QJ").volume)


def convex_parts(triangles: Array) -> list[Array]:
    """The points of each part, (n, 3), for a surface of (n, 3, 3) triangles in metres."""
    solid = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles))
    if is_convex(triangles):
        return [_thickened(solid.vertices)]
    to_box, extents = trimesh.bounds.oriented_bounds(solid)
    if extents.prod() > 0.9 * solid.extents.prod():  # It was drawn along its own axes.
        to_box = trimesh.transformations.translation_matrix(-solid.bounds.mean(0))
    solid.apply_transform(to_box)
    trimesh.repair.fix_winding(solid)
    if solid.volume < 0:
        solid.invert()
    points, faces = trimesh.sample.sample_surface(solid, SAMPLES, seed=0)[:2]
    normals = solid.face_normals[faces]
    samples = np.stack([points - KERF * normals, normals], 1)
    enough = MIN_HOLLOW * solid.convex_hull.volume * SAMPLES / solid.area
    cells = [_Cell(solid.bounds + np.array([[-1], [1]]), solid.triangles, samples, np.inf)]
    while len(cells) < MAX_PARTS and cells[-1].hollow > enough:
        cells += _halves(cells.pop())
        cells.sort(key=lambda cell: cell.hollow)
    back = np.linalg.inv(to_box)
    return [trimesh.transform_points(_thickened(_corners(cell, solid)), back) for cell in cells]


def _hollow(samples: Array) -> float:
    """The distance from each sample, along its normal, to the samples' hull, summed.

    Times the area that a sample stands for, it is about the volume that the hull adds.
    """
    if len(samples) < 10:
        return 0.0
    points, normals = samples[:CELL_SAMPLES].transpose(1, 0, 2)
    planes = ConvexHull(points, qhull_options="QJ").equations
    depths = np.maximum(-(points @ planes[:, :3].T + planes[:, 3]), 0)
    closing = normals @ planes[:, :3].T
    ways = np.where(closing > 0.1, depths / np.maximum(closing, 0.1), np.ptp(points))
    return float(ways.min(1).mean() * len(samples))


def _cuts(samples: Array) -> list[tuple[int, float]]:
    """The axis and place of each cut worth trying: even ones, and along the largest flat faces."""
    cuts = []
    for axis in range(3):
        places, normals = samples[:, :, axis].T
        low, high = places.min(), places.max()
        flat = (abs(normals) > 0.9999) & (low + 5 * KERF < places) & (places < high - 5 * KERF)
        levels, counts = np.unique((places + KERF * normals)[flat].round(6), return_counts=True)
        even = low + (high - low) * np.array([0.5, 0.25, 0.75])
        cuts += [(axis, place) for place in (*even, *levels[np.argsort(-counts)[:2]])]
    return cuts


def _sides(samples: Array, axis: int, place: float) -> list[Array]:
    below = samples[:, 0, axis] < place
    return [samples[below], samples[~below]]


def _hull_volume(samples: Array) -> float:
    return ConvexHull(samples[:, 0], qhull_options="QJ").volume if len(samples) > 4 else 0.0


def _hull_cost(samples: Array) -> float:
    """The hull's volume now and after one more cut: no single cut gains anything on a ring."""
    if len(samples) <= 4:
        return 0.0
    middle = (samples[:, 0].min(0) + samples[:, 0].max(0)) / 2
    after = min(sum(map(_hull_volume, _sides(samples, *cut))) for cut in enumerate(middle))
    return _hull_volume(samples) + after


def _halves(cell: _Cell) -> list[_Cell]:
    def score(cut: tuple[int, float]) -> float:
        # The hollow alone slices a bowl into discs, and the hulls alone are too noisy.
        hollow = sum(map(_hollow, _sides(cell.samples, *cut)))
        return hollow * sum(map(_hull_cost, _sides(cell.samples[:CELL_SAMPLES], *cut))) ** 3

    axis, place = min(_cuts(cell.samples), key=score)
    soup = trimesh.triangles.to_kwargs(cell.triangles)
    halves = []
    for sign, samples in zip((-1, 1), _sides(cell.samples, axis, place), strict=True):
        bounds, normal = cell.bounds.copy(), sign * np.eye(3)[axis]
        bounds[int(sign < 0), axis] = edge = place + sign * KERF
        vertices, faces, _ = slice_faces_plane(
            soup["vertices"], soup["faces"], normal, edge * np.eye(3)[axis]
        )
        if len(faces):
            halves.append(_Cell(bounds, vertices[faces], samples, _hollow(samples)))
    return halves


def _corners(cell: _Cell, solid: trimesh.Trimesh) -> Array:
    """Those of the solid's share of a cell: its surface's, and the cell's own inside the solid."""
    own = np.array(list(itertools.product(*cell.bounds.T)))
    own = own[trimesh.bounds.contains(solid.bounds, own)]
    inside = [corner for corner in own if _winding(solid.triangles - corner) > 0.5]
    return np.vstack([cell.triangles.reshape(-1, 3), *inside])


def _winding(triangles: Array) -> float:
    """How many times a surface wraps the origin (Van Oosterom and Strackee's solid angle)."""
    rays = trimesh.util.unitize(triangles.reshape(-1, 3)).reshape(-1, 3, 3)
    cosines = (rays * np.roll(rays, 1, 1)).sum((1, 2))
    return float(np.arctan2(np.linalg.det(rays), 1 + cosines).sum() / (2 * np.pi))


def _thickness(points: Array) -> tuple[float, Array]:
    """The extent across the plane that fits the points best, and that plane's normal."""
    normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    return float(np.ptp(points @ normal)), normal


def _thickened(points: Array) -> Array:
    """A flat patch has no hull."""
    thickness, normal = _thickness(points)
    if thickness > 1e-6:
        return np.asarray(points)
    return np.vstack([points + side * MIN_THICKNESS / 2 * normal for side in (-1, 1)])
