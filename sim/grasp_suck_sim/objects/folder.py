"""Loads a folder of URDFs or meshes as objects."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import trimesh
from numpy.random import Generator
from scipy.spatial import ConvexHull

from grasp_suck.arrays import Array
from grasp_suck.errors import InputError
from grasp_suck.files import read_mapping
from grasp_suck_sim.objects.item import (
    TEXTURE_SIZE,
    Item,
    Material,
    Surface,
    mass_properties,
    plain,
)
from grasp_suck_sim.objects.meshes import MAX_SIZE, read_bare_mesh
from grasp_suck_sim.objects.urdf import read_urdf

MESH_SUFFIXES = (".obj", ".stl", ".ply", ".off", ".glb")
MAX_HULL_POINTS = 128
DENSITY = 500.0  # Where no mass is given.
GREY = (170, 170, 170)


class ObjectFolder:
    """Every URDF below the folder is one object. Without URDFs, every mesh is."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"objects: '{folder}' is not train, novel or a folder")
        files = sorted(path for path in folder.rglob("*") if not path.name.startswith("."))
        self._paths = [path for path in files if path.suffix.lower() == ".urdf"] or _meshes(files)
        if not self._paths:
            raise InputError(f"{folder} holds no URDF and no mesh ({' '.join(MESH_SUFFIXES)})")
        self._load = lru_cache(maxsize=256)(load_object)
        self._materials = dict.fromkeys(self._paths, Material.SEALED)
        listing = folder / "materials.yaml"
        for name, material in (read_mapping(listing) if listing.exists() else {}).items():
            named = [p for p in self._paths if name in (p.stem, *p.relative_to(folder).parts)]
            if not named:
                raise InputError(f"{listing}: no object is called '{name}' (quote a numeric name)")
            if str(material).lower() not in list(Material):
                raise InputError(f"{listing}: {name} is '{material}'; use {', '.join(Material)}")
            self._materials |= dict.fromkeys(named, Material(material.lower()))

    def draw(self, rng: Generator) -> Item:
        path = self._paths[rng.integers(len(self._paths))]
        return self._load(path, self._materials[path])


def _meshes(files: list[Path]) -> list[Path]:
    """Scans come as several files of one object. The textured one stands for them all."""
    meshes = [path for path in files if path.suffix.lower() in MESH_SUFFIXES]
    scanned = {path.parent for path in meshes if path.stem in ("textured", "visual")}
    return [p for p in meshes if p.parent not in scanned or p.stem in ("textured", "visual")]


def load_object(path: Path, material: Material) -> Item:
    try:
        is_urdf = path.suffix.lower() == ".urdf"
        visuals, parts, mass, centre = read_urdf(path) if is_urdf else read_bare_mesh(path)
        parts = [_hull_points(part) for part in parts]
        volume, centroid, _ = mass_properties(parts)
    except InputError:
        raise
    except Exception as error:  # The mesh readers raise many kinds.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"cannot load the object {path}: {cause}") from error
    if not 0.003 < (size := np.ptp(np.vstack(parts), axis=0).max()) <= MAX_SIZE:
        raise InputError(f"{path} is {size:.3g} m long; objects are 0.003 to {MAX_SIZE} m")
    centre = centroid if centre is None else centre
    name = path.parent.name if path.stem in ("model", "textured", "visual") else path.stem
    parts = [part - centre for part in parts]
    return Item(name, material, mass or volume * DENSITY, parts, _surface(visuals, centre))


def _hull_points(points: Array) -> Array:
    corners = points[ConvexHull(points, qhull_options="QJ").vertices]
    if len(corners) > MAX_HULL_POINTS:
        directions = trimesh.creation.icosphere(2).vertices
        corners = corners[np.unique((corners @ directions.T).argmax(0))]
    return corners


def _surface(meshes: list[trimesh.Trimesh], centre: Array) -> Surface:
    """The largest mesh's texture or colour is used for the whole object."""
    triangles = np.concatenate([mesh.triangles for mesh in meshes]) - centre
    main = max(meshes, key=lambda mesh: len(mesh.faces))
    look = getattr(main.visual, "material", None)
    image = getattr(look, "image", None) or getattr(look, "baseColorTexture", None)
    if image is None or any(getattr(mesh.visual, "uv", None) is None for mesh in meshes):
        return Surface.wrapped(triangles, plain(main.metadata.get("color", GREY)))
    uv = np.concatenate([getattr(mesh.visual, "uv")[mesh.faces] for mesh in meshes])  # noqa: B009
    texture = np.asarray(image.convert("RGB").resize((TEXTURE_SIZE, TEXTURE_SIZE)))[::-1]
    return Surface(triangles.astype(np.float32), uv.astype(np.float32), texture)
