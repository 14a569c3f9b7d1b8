"""Loads a folder of URDFs or meshes as objects."""

import tempfile
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
from numpy.random import Generator
from scipy.spatial import ConvexHull
from trimesh.transformations import euler_matrix, transform_points

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import InputError
from grasp_suck.files import read_bytes, read_mapping
from grasp_suck_sim.bullet import pybullet, silenced
from grasp_suck_sim.objects.item import (
    TEXTURE_SIZE,
    Item,
    Material,
    Surface,
    mass_properties,
    plain,
)

MESH_SUFFIXES = (".obj", ".stl", ".ply", ".off", ".glb")
MAX_MESH_BYTES = 200_000_000
MAX_SIZE = 0.4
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
        return load_object(path, self._materials[path])


def _meshes(files: list[Path]) -> list[Path]:
    """Scans come as several files of one object. The textured one stands for them all."""
    meshes = [path for path in files if path.suffix.lower() in MESH_SUFFIXES]
    scanned = {path.parent for path in meshes if path.stem in ("textured", "visual")}
    return [p for p in meshes if p.parent not in scanned or p.stem in ("textured", "visual")]


@lru_cache(maxsize=256)
def load_object(path: Path, material: Material) -> Item:
    try:
        is_urdf = path.suffix.lower() == ".urdf"
        visuals, parts, mass, centre = _read_urdf(path) if is_urdf else _read_bare_mesh(path)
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


Contents = tuple[list[trimesh.Trimesh], list[Array], float, Array | None]


def _read_mesh(path: Path) -> list[trimesh.Trimesh]:
    if not path.is_file() or path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"the mesh {path} is missing or over {MAX_MESH_BYTES / 1e6:g} MB")
    scene = trimesh.load_scene(path, split_objects=True, group_material=False, process=False)
    meshes = [mesh for mesh in scene.dump() if isinstance(mesh, trimesh.Trimesh)]
    if not meshes:
        raise InputError(f"the mesh {path} has no faces")
    return meshes


def _read_bare_mesh(path: Path) -> Contents:
    meshes = _read_mesh(path)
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
        return meshes, [_used(part) for part in _read_mesh(Path(folder, "out.obj"))], 0.0, None


def _soup(meshes: list[trimesh.Trimesh]) -> tuple[Array, Array]:
    corners = np.concatenate([mesh.triangles for mesh in meshes]).reshape(-1, 3)
    return corners, np.arange(len(corners)).reshape(-1, 3)


def _used(mesh: trimesh.Trimesh) -> Array:
    return np.asarray(mesh.vertices[np.unique(mesh.faces)])


def _read_urdf(path: Path) -> Contents:
    """One rigid body, with every joint at zero.

    As in PyBullet, a collision mesh is convex by group.
    """
    robot = ElementTree.fromstring(read_bytes(path, 10_000_000))
    joints = {_attribute(joint, "child", "link"): joint for joint in robot.findall("joint")}

    def link_pose(name: str) -> Pose:
        if name not in joints:
            return np.eye(4)
        return link_pose(_attribute(joints[name], "parent", "link")) @ _origin(joints[name])

    visuals: list[trimesh.Trimesh] = []
    parts, masses, centres = [], [], []
    for link in robot.findall("link"):
        pose = link_pose(link.get("name", ""))
        visuals += _geometry(link, "visual", pose, path)
        parts += [_used(mesh) for mesh in _geometry(link, "collision", pose, path)]
        for inertial in link.findall("inertial"):
            masses.append(float(_attribute(inertial, "mass", "value") or 0))
            centres.append((pose @ _origin(inertial))[:3, 3])
    if not (visuals or parts):
        raise InputError(f"{path} has no geometry")
    visuals = visuals or [trimesh.convex.convex_hull(part) for part in parts]
    centre = np.average(centres, 0, masses) if sum(masses) > 0 else None
    return visuals, parts or [_used(mesh) for mesh in visuals], sum(masses), centre


def _attribute(element: ElementTree.Element, child: str, name: str, default: str = "") -> str:
    found = element.find(child)
    return default if found is None else found.get(name, default)


def _numbers(text: str) -> Array:
    return np.array(text.split(), float)


def _origin(element: ElementTree.Element) -> Pose:
    pose = euler_matrix(*_numbers(_attribute(element, "origin", "rpy", "0 0 0")))
    pose[:3, 3] = _numbers(_attribute(element, "origin", "xyz", "0 0 0"))
    return pose


def _geometry(
    link: ElementTree.Element, tag: str, pose: Pose, urdf: Path
) -> Iterator[trimesh.Trimesh]:
    for element in link.findall(tag):
        for shape in element.findall("geometry/*"):
            values = shape.attrib
            if shape.tag == "mesh":
                meshes = _read_mesh(_resolve(values["filename"], urdf))
            elif shape.tag == "box":
                meshes = [trimesh.creation.box(_numbers(values["size"]))]
            elif shape.tag == "sphere":
                meshes = [trimesh.creation.icosphere(2, float(values["radius"]))]
            else:
                meshes = [
                    trimesh.creation.cylinder(float(values["radius"]), float(values["length"]))
                ]
            rgba = _attribute(element, "material/color", "rgba")
            for mesh in meshes:
                scaled = mesh.vertices * _numbers(values.get("scale", "1"))
                mesh.vertices = transform_points(scaled, pose @ _origin(element))
                if rgba:
                    mesh.metadata["color"] = 255 * _numbers(rgba)[:3]
                yield mesh


def _resolve(name: str, urdf: Path) -> Path:
    """A package:// name is looked for beside the URDF and in the folders above it."""
    scheme, found, rest = name.replace("\\", "/").rpartition("://")
    if not found or scheme == "file":
        return urdf.parent / rest
    tails = (rest, rest.partition("/")[2])
    options = [folder / tail for folder in urdf.absolute().parents for tail in tails]
    return next((option for option in options if option.is_file()), options[0])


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
