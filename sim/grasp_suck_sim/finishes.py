"""What dark, shiny and clear surfaces do to a depth camera's picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import ndtr

from grasp_suck.arrays import Array
from grasp_suck_sim.objects.item import Finish

PATCH = 0.012  # Metres: the size of the patches with and without depth.
FLICKER = 0.3  # Of the patches' pattern, drawn anew for each frame.
DARKNESS = 0.13
DARK_HOLES, CLEAR_HOLES = (0.5, 1.0), (0.25, 0.75)  # Shares of an object, drawn for each.
OPACITY = 0.2
HIGHLIGHT = np.cos(np.radians(7))
SPIKES, SPIKE_RADIUS, SPIKE_HEIGHT = 3, (0.002, 0.005), 0.04


@dataclass(frozen=True)
class Picture:
    """Before the camera's faults. Each array is rows x columns."""

    color: Array
    depth: Array
    facing: Array  # The cosine between the ray and the normal.
    mirroring: Array  # The cosine between the normal and the one that would mirror the light.
    surface: Array  # Which one each pixel shows.


def apply_finishes(
    ideal: Picture,
    behind: Picture,
    finishes: list[tuple[Finish, int]],
    pixel: float,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """Colour, depth and holes. `behind` lacks the clear objects, and `pixel` is in metres.

    Each of the first surfaces has a finish, and a seed that stays with its object.
    """
    color, depth, holes = ideal.color.copy(), ideal.depth.copy(), np.zeros(ideal.depth.shape, bool)
    for index, (finish, seed) in enumerate(finishes):
        if finish is Finish.MATT or not (own := ideal.surface == index).any():
            continue
        lasting = np.random.default_rng(seed)
        if finish is Finish.SHINY:
            glare = own & (ideal.mirroring > HIGHLIGHT)
            color[glare], holes[glare] = 255, True
            for row, column in rng.choice(np.argwhere(own), rng.poisson(SPIKES)).tolist():
                radius, spike = (
                    max(round(rng.uniform(*SPIKE_RADIUS) / pixel), 1),
                    np.zeros_like(depth),
                )
                cv2.circle(spike, (column, row), radius, rng.uniform(0, SPIKE_HEIGHT), -1)
                depth = np.where(own, np.minimum(depth, ideal.depth - spike), depth)
            continue
        share = lasting.uniform(*(DARK_HOLES if finish is Finish.DARK else CLEAR_HOLES))
        still, fresh = (
            noise_field(each, depth.shape, PATCH / pixel)[own] for each in (lasting, rng)
        )
        holes[own] = ndtr(np.sqrt(1 - FLICKER**2) * still + FLICKER * fresh) < share
        if finish is Finish.DARK:
            color[own] = color[own] * DARKNESS
        else:
            color[own] = OPACITY * color[own] + (1 - OPACITY) * behind.color[own]
            depth[own] = behind.depth[own]
    return color, depth, holes


def noise_field(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> Array:
    """Of unit deviation, correlated over `grain` pixels."""
    coarse = rng.standard_normal([max(round(side / grain), 2) for side in shape], np.float32)
    field = cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return field / field[::3, ::2].std()
