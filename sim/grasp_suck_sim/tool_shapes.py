"""A tool's shape, from its configuration: as a URDF for the physics, and as surfaces."""

from grasp_suck.arrays import Array
from grasp_suck.config import Gripper, Tool
from grasp_suck.robot.shapes import Part, tool_solids
from grasp_suck_sim.objects.item import Surface, plain
from grasp_suck_sim.objects.shapes import cuboid, lathe

SHAFT, LEFT, RIGHT = 0, 1, 2  # The links.
LINKS = {Part.LEFT_FINGER: LEFT, Part.RIGHT_FINGER: RIGHT}
COLOR = (40, 40, 45)

Placed = tuple[int, tuple[float, ...], tuple[float, ...]]  # Link, size and centre.


def _solids(tool: Tool) -> list[Placed]:
    """Boxes (three sizes) and cylinders (radius, length). Past the flange, the arm takes over."""
    return [
        (
            LINKS.get(solid.part, SHAFT),
            (2 * solid.half, solid.width, length) if solid.width else (solid.half, length),
            (solid.x, 0, -solid.start - length / 2),
        )
        for solid in tool_solids(tool)
        if (length := min(solid.end, tool.length) - solid.start) > 0
    ]


def tool_urdf(tool: Tool) -> str:
    def link(name: str, mass: float, inertia: float, geometry: str = "") -> str:
        return (
            f'<link name="{name}"><inertial><mass value="{mass}"/><inertia ixx="{inertia}" '
            f'iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"/></inertial>{geometry}</link>'
        )

    def slide(index: int, parent: str, axis: str, lower: float, upper: float) -> str:
        geometry = ""
        for _, size, (x, y, z) in (solid for solid in _solids(tool) if solid[0] == index):
            shape = (
                f'<box size="{size[0]} {size[1]} {size[2]}"/>'
                if len(size) == 3
                else f'<cylinder radius="{size[0]}" length="{size[1]}"/>'
            )
            placed = f'<origin xyz="{x} {y} {z}"/><geometry>{shape}</geometry>'
            geometry += f"<collision>{placed}</collision><visual>{placed}</visual>"
        return link(f"link{index}", 0.1, 1e-3, geometry) + (
            f'<joint name="slide{index}" type="prismatic"><parent link="{parent}"/>'
            f'<child link="link{index}"/><axis xyz="{axis}"/>'
            f'<limit lower="{lower}" upper="{upper}" effort="100" velocity="1"/></joint>'
        )

    links = link("mount", 3, 0.1) + slide(SHAFT, "mount", "0 0 1", -tool.spring, 0)
    if isinstance(tool, Gripper):
        links += slide(LEFT, "link0", "1 0 0", 0, tool.opening / 2)
        links += slide(RIGHT, "link0", "-1 0 0", 0, tool.opening / 2)
    return f'<robot name="tool">{links}</robot>'


def tool_surfaces(tool: Tool) -> list[tuple[int, Surface]]:
    """Each with the link that carries it."""
    return [
        (link, Surface.of_parts([_corners(size) + centre], plain(COLOR)))
        for link, size, centre in _solids(tool)
    ]


def _corners(size: tuple[float, ...]) -> Array:
    if len(size) == 3:
        return cuboid(size)
    radius, length = size
    return lathe((radius, -length / 2), (radius, length / 2))
