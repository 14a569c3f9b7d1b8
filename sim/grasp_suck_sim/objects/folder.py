"""Loads a folder of URDFs or meshes as objects."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import trimesh
from numpy.random import Generator
from scipy.spatial import ConvexHull

from grasp_suck.arrays import Array
from grasp_suck.errors import InputError
from grasp_suck_sim.objects.convex import enclosed_volume
from grasp_suck_sim.objects.item import (
    FRICTION,
    TEXTURE_SIZE,
    Item,
    Material,
    Surface,
    mass_properties,
    plain,
)
from grasp_suck_sim.objects.materials import LISTINGS, MAX_DENSITY, Stated, read_listing
from grasp_suck_sim.objects.meshes import read_bare_mesh, triangles_of
from grasp_suck_sim.objects.urdf import read_urdf

MESH_SUFFIXES = (".obj", ".stl", ".ply", ".off", ".glb", ".dae")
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
        self._load = lru_cache(maxsize=256)(_read_object)
        self._stated = dict.fromkeys(self._paths, Stated())
        listings = [path for path in files if path.name.lower() in LISTINGS]
        for listing in sorted(listings, key=lambda path: len(path.parts)):
            self._stated = read_listing(listing, self._stated)

    def draw(self, rng: Generator) -> Item:
        path = self._paths[rng.integers(len(self._paths))]
        return self._load(path, self._stated[path])


def _meshes(files: list[Path]) -> list[Path]:
    """Scans come as several files of one object. The textured one stands for them all.

    A Collada file beside another mesh of its name is that object again.
    """
    meshes = [path for path in files if path.suffix.lower() in MESH_SUFFIXES]
    others = {path.with_suffix("") for path in meshes if path.suffix.lower() != ".dae"}
    meshes = [p for p in meshes if p.suffix.lower() != ".dae" or p.with_suffix("") not in others]
    scanned = {path.parent for path in meshes if path.stem in ("textured", "visual")}
    return [p for p in meshes if p.parent not in scanned or p.stem in ("textured", "visual")]


def load_object(path: Path, material: Material) -> Item:
    """One file's object, with the friction of the generated ones."""
    return _read_object(path, Stated(material, friction=FRICTION))


def _read_object(path: Path, stated: Stated) -> Item:
    try:
        read = read_urdf if path.suffix.lower() == ".urdf" else read_bare_mesh
        contents = read(path, stated.unit)
        parts = [_hull_points(part) for part in contents.parts]
        volume, centroid, _ = mass_properties(parts)
    except InputError:
        raise
    except Exception as error:  # The mesh readers raise many kinds.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"cannot load the object {path}: {cause}") from error
    if stated.mass and stated.mass > MAX_DENSITY * volume:
        raise InputError(
            f"{path}: a mass of {stated.mass:g} kg in {1e6 * volume:.3g} cm3 is denser than any "
            f"metal; if it is in grams, write 'mass: {stated.mass:g} g' in materials.yaml"
        )
    mass = stated.mass or (None if stated.density else contents.mass)
    if not mass:  # The convex parts fill small holes, and the true surface does not.
        volume = enclosed_volume(triangles_of(contents.visuals)) or volume
        mass = volume * (stated.density or DENSITY)
    centre = centroid if contents.centre is None else contents.centre
    return Item(
        path.parent.name if path.stem in ("model", "textured", "visual") else path.stem,
        stated.material,
        mass,
        [part - centre for part in parts],
        _surface(contents.visuals, centre),
        stated.surface,
        stated.friction or (FRICTION if contents.friction is None else contents.friction),
    )


def _hull_points(points: Array) -> Array:
    corners = points[ConvexHull(points, qhull_options="QJ").vertices]
    if len(corners) > MAX_HULL_POINTS:
        directions = trimesh.creation.icosphere(2).vertices
        corners = corners[np.unique((corners @ directions.T).argmax(0))]
    return corners


def _surface(meshes: list[trimesh.Trimesh], centre: Array) -> Surface:
    """The largest mesh's texture or colour is used for the whole object."""
    triangles = triangles_of(meshes) - centre
    main = max(meshes, key=lambda mesh: len(mesh.faces))
    look = getattr(main.visual, "material", None)
    image = getattr(look, "image", None) or getattr(look, "baseColorTexture", None)
    if image is None or any(getattr(mesh.visual, "uv", None) is None for mesh in meshes):
        own = getattr(look, "baseColorFactor", None)  # Collada's and glTF's.
        color = main.metadata.get("color", GREY if own is None else own[:3])
        return Surface.wrapped(triangles, plain(color))
    uv = np.concatenate([getattr(mesh.visual, "uv")[mesh.faces] for mesh in meshes])  # noqa: B009
    texture = np.asarray(image.convert("RGB").resize((TEXTURE_SIZE, TEXTURE_SIZE)))[::-1]
    return Surface(triangles.astype(np.float32), uv.astype(np.float32), texture)
