"""Puts the lens models of ROS, OpenCV and RealSense in one form, OpenCV's."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.errors import InputError
from grasp_suck.perception.frame import Intrinsics

WIDEST = np.radians(65)  # From the axis. A fisheye is followed this far.
FIT_PIXELS = 0.1


def calibrated_lens(
    matrix: Array, distortion: Sequence[float], model: str, size: tuple[int, int] | None
) -> Intrinsics:
    """RealSense's modified and inverse Brown-Conrady models count as OpenCV's own.

    Its SDK projects both with the same polynomial in the same direction, whatever their names say.
    Only its tangential terms differ, by a few hundredths of a pixel.
    """
    lens = Intrinsics.from_matrix(matrix, tuple(map(float, distortion)), size)
    if re.search("equidistant|fisheye|kannala", model, re.IGNORECASE):
        return replace(lens, distortion=_from_fisheye(lens))
    if lens.distortion and (other := re.search(r"(?i)f.?theta|\bfov\b|omni", model)):
        raise InputError(f"{other[0]} distortion cannot be undone; use rectified images")
    if len(lens.distortion) not in (0, 4, 5, 8, 12, 14):
        raise InputError(f"{len(lens.distortion)} distortion coefficients fit no model of OpenCV")
    return lens


def _from_fisheye(lens: Intrinsics) -> tuple[float, ...]:
    """The rational model that best fits r' = t (1 + k1 t^2 + ... + k4 t^8), where r = tan t."""
    corner = np.hypot(lens.cx / lens.fx, lens.cy / lens.fy) * 1.05
    angles = np.linspace(0.01, WIDEST, 200)
    bent = angles * np.polynomial.polynomial.polyval(angles**2, [1, *lens.distortion[:4]])
    inside = np.maximum.accumulate(bent) <= corner
    radii, bent = np.tan(angles[inside]), bent[inside]
    powers = radii[:, None] ** [2, 4, 6]
    terms = np.c_[radii[:, None] * powers, -bent[:, None] * powers]
    k = np.linalg.lstsq(terms, bent - radii)[0]
    error = radii * (1 + powers @ k[:3]) / (1 + powers @ k[3:]) - bent
    if inside.all() or not lens.fx * abs(error).max(initial=0) < FIT_PIXELS:
        raise InputError("this fisheye is too wide to be undone; use rectified images")
    k1, k2, k3, k4, k5, k6 = k.tolist()
    return k1, k2, 0, 0, k3, k4, k5, k6


def cropped_lens(lens: Intrinsics, window: Sequence[float], binning: Sequence[float]) -> Intrinsics:
    """A CameraInfo describes the whole sensor, of which `window` (x, y, width, height) is read."""
    x, y, width, height = window
    across, down = (max(each, 1) for each in binning)
    size = (width, height) if width and height else lens.size
    return replace(
        lens,
        fx=lens.fx / across,
        fy=lens.fy / down,
        cx=(lens.cx - x) / across,
        cy=(lens.cy - y) / down,
        size=size and (int(size[0] // across), int(size[1] // down)),
    )
