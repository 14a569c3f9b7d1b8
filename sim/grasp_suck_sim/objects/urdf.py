"""Reads a URDF as one rigid object."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
from trimesh.transformations import euler_matrix, transform_points

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import InputError
from grasp_suck.files import read_bytes
from grasp_suck_sim.objects.meshes import Contents, read_mesh, used_vertices


def read_urdf(path: Path) -> Contents:
    """Every joint is at zero. As in PyBullet, a collision mesh is convex by group."""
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
        parts += [used_vertices(mesh) for mesh in _geometry(link, "collision", pose, path)]
        for inertial in link.findall("inertial"):
            masses.append(float(_attribute(inertial, "mass", "value") or 0))
            centres.append((pose @ _origin(inertial))[:3, 3])
    if not (visuals or parts):
        raise InputError(f"{path} has no geometry")
    visuals = visuals or [trimesh.convex.convex_hull(part) for part in parts]
    centre = np.average(centres, 0, masses) if sum(masses) > 0 else None
    return visuals, parts or [used_vertices(mesh) for mesh in visuals], sum(masses), centre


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
                meshes = read_mesh(_resolve(values["filename"], urdf))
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
