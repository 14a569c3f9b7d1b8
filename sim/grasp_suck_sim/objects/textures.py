"""Textures that hint at the material: print on packs, weave on bags, pores on foam."""

import colorsys

import cv2
import numpy as np
from numpy.random import Generator

from grasp_suck.arrays import Array
from grasp_suck_sim.objects.item import TEXTURE_SIZE, Material, plain

PLAIN_SHARE = 0.1  # Of every material, so that texture is a hint and no more.


def random_color(rng: Generator) -> Array:
    return 255 * np.array(colorsys.hsv_to_rgb(*rng.uniform((0, 0, 0.3), (1, 0.9, 1))))


def make_texture(material: Material, rng: Generator, novel: bool) -> Array:
    """The novel set has its own prints, weave and pore sizes."""
    image = plain(random_color(rng))
    if rng.random() < PLAIN_SHARE:
        return image
    if material is not Material.POROUS:
        for _ in range(rng.integers(0, 9 if material is Material.SEALED else 3)):
            _print_mark(image, rng, novel)
    strength = rng.uniform(0.1, 0.3)
    if material is Material.LEAKY:
        y, x = np.indices(image.shape[:2]) * (2 * np.pi / rng.uniform(5, 9))
        grain = np.sin(x + y) + np.sin(x - y) if novel else np.sin(x) + np.sin(y)
    else:
        size = rng.uniform(0.7, 1.1) if novel else rng.uniform(0.5, 0.9)
        grain = cv2.GaussianBlur(rng.standard_normal(image.shape[:2]), (0, 0), size)
        strength = strength if material is Material.POROUS else rng.uniform(0, 0.06)
    return np.clip(image * (1 + strength * grain / grain.std())[..., None], 0, 255).astype(np.uint8)


def _print_mark(image: Array, rng: Generator, novel: bool) -> None:
    start, end = rng.integers(0, TEXTURE_SIZE, (2, 2)).tolist()
    color, kind = random_color(rng).tolist(), rng.integers(3)
    if kind == 0:
        word = "".join(map(chr, rng.integers(65, 91, rng.integers(3, 8))))
        font = cv2.FONT_HERSHEY_COMPLEX if novel else cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(image, word, start, font, rng.uniform(0.3, 0.7), color, 1, cv2.LINE_AA)
    elif novel and kind == 1:
        cv2.circle(image, start, int(rng.integers(6, 30)), color, -1)
    elif novel:
        cv2.line(image, start, end, color, int(rng.integers(3, 14)))
    else:
        cv2.rectangle(image, start, end, color, -1 if kind == 1 else 3)
