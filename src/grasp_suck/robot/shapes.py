"""The one description of each shape, for the policy's masks, the safety checks and the simulator.

A tool's frame has its origin at the tip, z pointing out of the tool, and x along a gripper's
closing direction.
"""

import enum
import math
from dataclasses import dataclass
from functools import cache, lru_cache
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array
from grasp_suck.assets import URDF
from grasp_suck.config import Cup, Tool

# The arm's wrist, whichever way it is bent: its radius, its distance from the flange, its length.
WRIST_RADIUS, WRIST_GAP, WRIST_LENGTH = 0.1, 0.07, 0.13


class Part(enum.Enum):
    LIP = enum.auto()
    LEFT_FINGER = enum.auto()
    RIGHT_FINGER = enum.auto()
    PALM = enum.auto()
    SHAFT = enum.auto()
    HOUSING = enum.auto()
    WRIST = enum.auto()


TOUCHING = (Part.LIP, Part.LEFT_FINGER, Part.RIGHT_FINGER)  # All others must touch nothing.


@dataclass(frozen=True)
class Solid:
    """A box, or with no `width` a cylinder, that runs up the tool from `start` to `end`."""

    part: Part
    start: float
    end: float
    half: float  # Half its size along x, or its radius.
    width: float = 0.0  # Its whole size along y.
    x: float = 0.0

    @property
    def reach(self) -> float:
        """From the tool's axis."""
        return math.hypot(abs(self.x) + self.half, self.width / 2)

    def skin(self, spacing: float, grow: float = 0.0, sides: bool = True) -> Array:
        """(n, 3) points on its lower face and its `sides`, which are moved outwards by `grow`."""

        def steps(low: float, high: float) -> Array:
            return np.linspace(low, high, math.ceil((high - low) / spacing) + 1)

        half = self.half + grow
        across = self.width / 2 + grow if self.width else half
        face = np.stack(np.meshgrid(steps(-half, half), steps(-across, across)), -1).reshape(-1, 2)
        if self.width:
            rim = face[(abs(face) >= (half, across)).any(1)]
        else:
            angles = steps(0, math.tau * half)[1:] / half
            rim = half * np.c_[np.cos(angles), np.sin(angles)]
            face = np.vstack([face[np.hypot(*face.T) < half], rim])
        layers = [(face, self.start)]
        layers += [(rim, up) for up in steps(self.start, self.end)[1::2] if sides]
        points = np.vstack([np.c_[layer, np.full(len(layer), -up)] for layer, up in layers])
        return points + (self.x, 0, 0)


@lru_cache(maxsize=64)
def tool_solids(tool: Tool, closed: bool = False) -> tuple[Solid, ...]:
    """From the tip up, with the end of the arm last."""
    if isinstance(tool, Cup):
        solids = [Solid(Part.LIP, 0, tool.height, tool.diameter / 2)]
    else:
        x = ((0 if closed else tool.opening) + tool.finger_thickness) / 2
        finger = (0, tool.finger_length, tool.finger_thickness / 2, tool.finger_width)
        palm_end = tool.finger_length + tool.palm_height
        solids = [
            Solid(Part.LEFT_FINGER, *finger, -x),
            Solid(Part.RIGHT_FINGER, *finger, x),
            Solid(Part.PALM, tool.finger_length, palm_end, tool.span / 2, tool.finger_width),
        ]
    head, wrist = solids[-1].end, tool.length + WRIST_GAP
    housing = max(tool.length - tool.housing_height, head)
    return (
        *solids,
        Solid(Part.SHAFT, head, max(tool.length, head + 0.001), tool.shaft_radius),
        Solid(Part.HOUSING, housing, max(wrist, housing), tool.housing_radius),
        Solid(Part.WRIST, wrist, wrist + WRIST_LENGTH, WRIST_RADIUS),
    )


@cache
def link_spheres() -> tuple[Array, Array, Array]:
    """Spheres that cover the cylinders of the arm's moving links.

    Each has its link's index, from 0 for link 1, its centre in that link's frame, and a radius.
    """
    links, centres, radii = [], [], []
    for index, link in enumerate(ElementTree.parse(URDF).findall("link")[1:]):
        for shape in link.findall("collision"):
            values = {key: text for each in shape.iter() for key, text in each.attrib.items()}
            xyz, rpy = (np.array(values[key].split(), float) for key in ("xyz", "rpy"))
            radius, length = float(values["radius"]), float(values["length"])
            count = math.ceil(2 * length / radius)
            for along in (np.arange(count) + 0.5) * length / count - length / 2:
                links.append(index)
                centres.append(xyz + Rotation.from_euler("xyz", rpy).apply((0, 0, along)))
                radii.append(math.hypot(radius, length / count / 2))
    return np.array(links), np.array(centres), np.array(radii)
