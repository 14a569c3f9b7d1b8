"""A tool's shape, from its configuration: as a URDF for the physics, and as surfaces."""

from grasp_suck.arrays import Array
from grasp_suck.config import Cup, Gripper, Tool
from grasp_suck_sim.objects.item import Surface, plain
from grasp_suck_sim.objects.shapes import cuboid, lathe

SPRING_TRAVEL = 0.05
SHAFT, LEFT, RIGHT = 0, 1, 2  # The links.
COLOR = (40, 40, 45)

Solid = tuple[int, tuple[float, ...], tuple[float, ...]]  # Link, size and centre.


def _solids(tool: Tool) -> list[Solid]:
    """Boxes (three sizes) and cylinders (radius, length), about the tip, with z pointing out."""
    if isinstance(tool, Cup):
        head = tool.height
        parts: list[Solid] = [(SHAFT, (tool.diameter / 2, head), (0, 0, -head / 2))]
    else:
        head = tool.finger_length + tool.palm_height
        finger = (tool.finger_thickness, tool.finger_width, tool.finger_length)
        x = (tool.opening + tool.finger_thickness) / 2
        palm = (tool.span, tool.finger_width, tool.palm_height)
        parts = [
            (SHAFT, palm, (0, 0, tool.palm_height / 2 - head)),
            (LEFT, finger, (-x, 0, -tool.finger_length / 2)),
            (RIGHT, finger, (x, 0, -tool.finger_length / 2)),
        ]
    return [
        *parts,
        (SHAFT, (tool.shaft_radius, tool.length - head), (0, 0, -(tool.length + head) / 2)),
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

    links = link("mount", 3, 0.1) + slide(SHAFT, "mount", "0 0 1", -SPRING_TRAVEL, 0)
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
