"""The object sets: `train`, `novel`, or a folder."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pybullet_data
from numpy.random import Generator

from grasp_suck_sim.objects.folder import ObjectFolder, load_object
from grasp_suck_sim.objects.item import Item, Material, Surface, mass_properties
from grasp_suck_sim.objects.shapes import (
    NOVEL_FAMILIES,
    TRAIN_FAMILIES,
    cuboid,
    flat_pack,
    lathe,
    pouch,
)
from grasp_suck_sim.objects.textures import make_texture

MIN_MASS = 0.01
RANDOM_SHAPE_SHARE = 0.1
ObjectSet = Callable[[Generator], Item]


@lru_cache(maxsize=4)
def object_set(name: str) -> ObjectSet:
    if name in ("train", "novel"):
        return partial(_generate, novel=name == "novel")
    return ObjectFolder(Path(name)).draw


def tall_item(rng: Generator) -> Item:
    """A carton or a can, along z."""
    length, width, height = rng.uniform((0.06, 0.05, 0.2), (0.12, 0.09, 0.35))
    can = lathe((width / 2, -height / 2), (width / 2, height / 2), sides=24)
    parts = [cuboid((length, width, height)) if rng.random() < 0.6 else can]
    mass = min(mass_properties(parts)[0] * rng.uniform(150, 500), 1.0)
    surface = Surface.of_parts(parts, make_texture(Material.SEALED, rng, novel=False))
    return Item("tall", Material.SEALED, mass, parts, surface)


def _generate(rng: Generator, novel: bool) -> Item:
    if novel:
        rng = np.random.default_rng([int(rng.integers(2**63)), 1])  # Never the sizes of `train`.
    if rng.random() < RANDOM_SHAPE_SHARE:
        number = rng.integers(800, 1000) if novel else rng.integers(0, 800)
        number += number == 168  # Its file is full of NaN.
        path = Path(pybullet_data.getDataPath(), f"random_urdfs/{number:03}/{number:03}.urdf")
        item = load_object(path, Material.SEALED)
        texture = make_texture(item.material, rng, novel)
        surface = Surface.wrapped(item.surface.triangles, texture)
        return replace(item, family="random_shape", surface=surface)

    families = TRAIN_FAMILIES + NOVEL_FAMILIES * novel
    # Packs and bags are most of what warehouses pick.
    weights = np.array([2.0 if family in (flat_pack, pouch) else 1.0 for family in families])
    family = families[rng.choice(len(families), p=weights / weights.sum())]
    shape = family(rng)
    volume, centre, _ = mass_properties([part / 1000 for part in shape.parts])
    parts = [part / 1000 - centre for part in shape.parts]
    mass = float(np.clip(volume * shape.density, MIN_MASS, shape.max_mass))
    surface = Surface.of_parts(parts, make_texture(shape.material, rng, novel))
    return Item(family.__name__, shape.material, mass, parts, surface)
