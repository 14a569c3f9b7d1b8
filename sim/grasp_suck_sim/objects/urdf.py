"""Reads a URDF as one rigid object."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
from trimesh.transformations import euler_matrix, transform_points

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import InputError
from grasp_suck.files import read_bytes
from grasp_suck_sim.objects.convex import convex_parts, enclosed_volume, is_convex
from grasp_suck_sim.objects.materials import MAX_FRICTION, MAX_MASS
from grasp_suck_sim.objects.meshes import (
    MAX_SIZE,
    Contents,
    check_size,
    longest_side,
    read_mesh,
    triangles_of,
)

SKIN = 1e-4  # Metres. A point this near a face is on it.
CENTRE_SLACK = 0.005  # A collision shape is often a little smaller than the thing.

Link = tuple[ElementTree.Element, Pose]
Shape = list[trimesh.Trimesh]  # The groups of one <geometry>.


def read_urdf(path: Path, unit: float | None) -> Contents:
    """Every joint is at zero. `unit`, in metres, is for meshes that are too large to be metres."""
    robot = ElementTree.fromstring(read_bytes(path, 10_000_000))
    joints = {_attribute(joint, "child", "link"): joint for joint in robot.findall("joint")}

    def link_pose(name: str) -> Pose:
        if name not in joints:
            return np.eye(4)
        return link_pose(_attribute(joints[name], "parent", "link")) @ _origin(joints[name])

    links = [(link, link_pose(link.get("name", ""))) for link in robot.findall("link")]
    # RViz, Gazebo and PyBullet ignore Collada's up axis. It counts only where the shapes need it.
    has_collada = any(m.get("filename", "").lower().endswith(".dae") for m in robot.iter("mesh"))
    readings = [
        [list(_shapes(links, tag, path, unit, z_up)) for tag in ("visual", "collision")]
        for z_up in ((False, True) if has_collada else (False,))
    ]
    seen, solid = min(readings, key=lambda reading: _misfit(*reading))
    if not (seen or solid):
        raise InputError(f"{path} has no geometry")
    for shapes in filter(None, (solid, seen)):
        check_size(path, longest_side(_groups(shapes)))
    parts = [part for shape in solid or seen for part in _parts(shape)]
    visuals = _groups(seen or solid)
    return Contents(visuals, parts, *_inertial(links, parts, path), _friction(robot))


def _groups(shapes: list[Shape]) -> list[trimesh.Trimesh]:
    return [mesh for shape in shapes for mesh in shape]


def _misfit(seen: list[Shape], solid: list[Shape]) -> int:
    """Whole millimetres between the bounds of what is seen and of what collides."""
    if not (seen and solid):
        return 0
    one, other = (triangles_of(_groups(shapes)) for shapes in (seen, solid))
    gaps = [end(one, (0, 1)) - end(other, (0, 1)) for end in (np.min, np.max)]
    return int(1000 * np.nan_to_num(np.abs(gaps).sum()))


def _parts(shape: Shape) -> list[Array]:
    """A mesh that was split into convex groups keeps them. Any other is split here."""
    groups = [mesh.triangles for mesh in shape]
    if all(map(is_convex, groups)) and any(map(enclosed_volume, groups)):
        return [np.asarray(mesh.vertices[np.unique(mesh.faces)]) for mesh in shape]
    return convex_parts(triangles_of(shape))


def _inertial(
    links: list[Link], parts: list[Array], path: Path
) -> tuple[float | None, Array | None]:
    """The mass and its centre, where given."""
    inertials = [(each, pose) for link, pose in links for each in link.findall("inertial")]
    masses = [float(_attribute(each, "mass", "value") or 0) for each, _ in inertials]
    if not all(0 <= mass <= MAX_MASS for mass in masses):
        raise InputError(f"{path}: a mass must be 0 to {MAX_MASS:g} kg; is it in grams?")
    if not sum(masses):
        return None, None
    centre = np.average([(pose @ _origin(each))[:3, 3] for each, pose in inertials], 0, masses)
    offsets = np.vstack(parts) - centre
    outside = max(*offsets.min(0), *-offsets.max(0))  # Of the box around the parts.
    # CAD's origin is often on a face or far away, and a centre left at it was never meant.
    written = any(each.find("origin") is not None for each, _ in inertials)
    moved = any(_origin(each)[:3, 3].any() for each, _ in inertials)
    if not moved and outside > (CENTRE_SLACK if written else -SKIN):
        return sum(masses), None
    if outside > CENTRE_SLACK:
        raise InputError(
            f"{path}: its centre of mass, {centre.round(3).tolist()} m, is outside its mesh; "
            "correct the <origin> of <inertial>, or remove it"
        )
    return sum(masses), centre


def _friction(robot: ElementTree.Element) -> float | None:
    """As PyBullet or Gazebo has it. Models for Gazebo often have thousands, to mean no slip."""
    for tag in ("link/contact/lateral_friction", "gazebo/mu1"):
        if (found := robot.find(tag)) is not None:
            return max(0, min(float(found.get("value") or found.text or ""), MAX_FRICTION))
    return None


def _attribute(element: ElementTree.Element, child: str, name: str, default: str = "") -> str:
    found = element.find(child)
    return default if found is None else found.get(name, default)


def _numbers(text: str) -> Array:
    return np.array(text.split(), float)


def _origin(element: ElementTree.Element) -> Pose:
    pose = euler_matrix(*_numbers(_attribute(element, "origin", "rpy", "0 0 0")))
    pose[:3, 3] = _numbers(_attribute(element, "origin", "xyz", "0 0 0"))
    return pose


def _shapes(
    links: list[Link], tag: str, urdf: Path, unit: float | None, z_up: bool
) -> Iterator[Shape]:
    for element, pose in [(each, pose) for link, pose in links for each in link.findall(tag)]:
        for shape in element.findall("geometry/*"):
            values = shape.attrib
            if shape.tag == "mesh":
                meshes = read_mesh(_resolve(values["filename"], urdf), z_up)
            elif shape.tag == "box":
                meshes = [trimesh.creation.box(_numbers(values["size"]))]
            elif shape.tag == "sphere":
                meshes = [trimesh.creation.icosphere(2, float(values["radius"]))]
            else:
                meshes = [
                    trimesh.creation.cylinder(float(values["radius"]), float(values["length"]))
                ]
            scale = _numbers(values.get("scale", "1"))
            if unit and np.ptp(triangles_of(meshes) * scale, axis=(0, 1)).max() > MAX_SIZE:
                scale *= unit
            rgba = _attribute(element, "material/color", "rgba")
            for mesh in meshes:
                mesh.vertices = transform_points(mesh.vertices * scale, pose @ _origin(element))
                if rgba:
                    mesh.metadata["color"] = 255 * _numbers(rgba)[:3]
            yield meshes


def _resolve(name: str, urdf: Path) -> Path:
    """A package:// name is looked for beside the URDF and in the folders above it."""
    scheme, found, rest = name.replace("\\", "/").rpartition("://")
    options = [urdf.parent / rest]
    if found and scheme != "file":
        tails = (rest, rest.partition("/")[2])
        options = [folder / tail for folder in urdf.absolute().parents for tail in tails]
    in_any_case = (  # Windows takes part.STL for part.stl.
        path
        for option in options
        for path in sorted(option.parent.glob("*"))
        if path.name.lower() == option.name.lower()
    )
    return next(filter(Path.is_file, itertools.chain(options, in_any_case)), options[0])
