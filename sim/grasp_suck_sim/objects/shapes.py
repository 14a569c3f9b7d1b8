"""The generated families. Each draws one object's convex parts, material and density."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.random import Generator

from grasp_suck.arrays import Array
from grasp_suck_sim.objects.item import Material


@dataclass(frozen=True)
class Shape:
    parts: list[Array]  # Millimetres.
    density: float  # kg/m^3.
    material: Material = Material.SEALED
    max_mass: float = 1.0


def cuboid(size: Array | tuple[float, ...], at: Array | tuple[float, ...] = (0, 0, 0)) -> Array:
    return np.array(list(product((-0.5, 0.5), repeat=3))) * size + at


def lathe(*profile: tuple[float, float], sides: int = 20) -> Array:
    """A solid of revolution about z, from (radius, z) pairs."""
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    return np.array([(r * np.cos(a), r * np.sin(a), z) for r, z in profile for a in angles])


def ellipsoid(size: Array | tuple[float, ...], points: int = 120) -> Array:
    z = 1 - (2 * np.arange(points) + 1) / points
    angles = np.arange(points) * np.pi * (3 - np.sqrt(5))
    radii = np.sqrt(1 - z**2)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles), z], 1) * size / 2


def shell(bottom: float, top: float, height: float, wall: float, staves: int = 10) -> list[Array]:
    """An open, tapered wall of convex staves."""
    corners = ((bottom, 0), (bottom - wall, 0), (top, height), (top - wall, height))
    return [
        np.array([(r * np.cos(a), r * np.sin(a), z) for r, z in corners for a in pair])
        for pair in pairwise(np.linspace(0, 2 * np.pi, staves + 1))
    ]


def box(rng: Generator) -> Shape:
    size = rng.uniform((50, 30, 20), (160, 120, 70))
    return Shape([cuboid(size)], rng.uniform(150, 900))


def flat_pack(rng: Generator) -> Shape:
    length, width, thickness = rng.uniform((115, 100, 7), (180, 135, 18))
    if rng.random() < 0.75:
        return Shape([cuboid((length, width, thickness))], rng.uniform(300, 1000))
    # A slotted tray: its slats are too narrow for a large cup, its slots for a finger.
    slat, slot = rng.uniform((28, 7), (34, 9))
    across = (np.arange(4) - 1.5) * (slat + slot)
    parts = [cuboid((slat, width, thickness), (x, 0, 0)) for x in across]
    ends = [(0, y, 0) for y in (-width / 2 - 3, width / 2 + 3)]
    parts += [cuboid((np.ptp(across) + slat, 6, thickness), at) for at in ends]
    return Shape(parts, rng.uniform(200, 600), max_mass=0.12)


def can(rng: Generator) -> Shape:
    radius, height = rng.uniform((22, 30), (42, 120))
    return Shape([lathe((radius, 0), (radius, height), sides=24)], rng.uniform(400, 1300))


def bottle(rng: Generator) -> Shape:
    radius, height = rng.uniform((18, 70), (36, 140))
    neck = max(10, 0.4 * radius)
    body = lathe((radius, 0), (radius, height), (neck, height + radius))
    cap = lathe((neck, height + radius), (neck, height + radius + 22), sides=10)
    return Shape([body, cap], rng.uniform(200, 1100))


def tube(rng: Generator) -> Shape:
    radius, length = rng.uniform((10, 90), (20, 180))
    crimp = cuboid((3 * radius, 3, 1), (0, 0, length))
    return Shape([np.vstack([lathe((radius, 0), (radius, 25), sides=16), crimp])], 1000)


def ball(rng: Generator) -> Shape:
    material = Material.POROUS if rng.random() < 0.3 else Material.SEALED
    return Shape([ellipsoid(rng.uniform(30, 80) * np.ones(3))], rng.uniform(150, 900), material)


def bowl(rng: Generator) -> Shape:
    top, height, foot = rng.uniform((45, 30, 0.5), (75, 55, 0.7))
    base = lathe((foot * top, 0), (foot * top, 4), sides=10)
    return Shape([base, *shell(foot * top, top, height, 5)], rng.uniform(900, 2200))


def hand_tool(rng: Generator) -> Shape:
    radius, handle, shank = rng.uniform((10, 70, 40), (15, 105, 80))
    parts = [
        lathe((radius, 0), (radius, handle), sides=8),
        cuboid((8, 8, shank), (0, 0, handle + shank / 2)),
    ]
    if rng.random() < 0.5:
        parts.append(cuboid((rng.uniform(35, 80), 18, 18), (0, 0, handle + shank + 6)))
    return Shape(parts, rng.uniform(1500, 4000))


def pouch(rng: Generator) -> Shape:
    length, width, height = rng.uniform((115, 100, 18), (180, 135, 42))
    pillow = [cuboid((length, width, 3)), cuboid((0.7 * length, 0.65 * width, 0.8 * height))]
    parts = [np.vstack([*pillow, cuboid((0.4 * length, 0.35 * width, height))])]
    for side in (1, 1, -1, -1):  # Wrinkles.
        x, y, angle, reach, rise = rng.uniform((-0.25, -0.22, 0, 15, 3), (0.25, 0.22, np.pi, 35, 6))
        along = np.array([np.cos(angle), np.sin(angle), 0])
        across, up = np.cross(along, (0, 0, 1)), np.array([0, 0, side])
        at = np.array([x * length, y * width, side * 0.45 * height])
        foot = [
            at + a * reach * along + b * 7 * across - 4 * up for a, b in product((-1, 1), repeat=2)
        ]
        parts.append(np.array(foot + [at + a * reach * along + rise * up for a in (-0.6, 0.6)]))
    return Shape(parts, rng.uniform(100, 500), Material.LEAKY, max_mass=0.25)


def sponge(rng: Generator) -> Shape:
    size = rng.uniform((65, 40, 20), (125, 75, 42))
    return Shape([cuboid(size)], rng.uniform(60, 200), Material.POROUS)


def wedge(rng: Generator) -> Shape:
    length, width, height = rng.uniform((60, 35, 25), (140, 80, 60))
    section = ((0, 0), (length, 0), (rng.uniform(0, 0.5) * length, height))
    return Shape(
        [np.array([(x, y, z) for x, z in section for y in (0, width)])], rng.uniform(300, 1000)
    )


def tape_roll(rng: Generator) -> Shape:
    radius, height, wall = rng.uniform((30, 15, 8), (55, 48, 15))
    return Shape(shell(radius, radius, height, wall), rng.uniform(700, 1200))


def bracket(rng: Generator) -> Shape:
    long, short, width, wall = rng.uniform((60, 30, 30, 6), (130, 70, 60, 12))
    legs = [
        cuboid((long, width, wall), (long / 2, 0, 0)),
        cuboid((wall, width, short), (0, 0, short / 2)),
    ]
    return Shape(legs, rng.uniform(1000, 2700))


def plush(rng: Generator) -> Shape:
    length, width, height = rng.uniform((60, 40, 35), (110, 70, 55))
    head = ellipsoid(0.8 * height * np.ones(3), 50) + (0.55 * length, 0, 0)
    return Shape(
        [ellipsoid((length, width, height), 70), head], rng.uniform(100, 300), Material.POROUS
    )


Family = Callable[[Generator], Shape]
TRAIN_FAMILIES: tuple[Family, ...] = (
    box, flat_pack, can, bottle, tube, ball, bowl, hand_tool, pouch, sponge,
)  # fmt: skip
NOVEL_FAMILIES: tuple[Family, ...] = (wedge, tape_roll, bracket, plush)
