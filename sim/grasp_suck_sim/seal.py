"""Whether a cup seals, and how much it then holds."""

import math

import numpy as np

from grasp_suck.arrays import Pose
from grasp_suck.config import Cup
from grasp_suck_sim.objects.item import Material, Surface
from grasp_suck_sim.rays import cast

RING_RAYS = 24
MAX_GAP = 0.003  # Between the lip's nearest point and the surface.


def find_seal(cup: Cup, tip: Pose, placed: list[tuple[Surface, Pose]]) -> int | None:
    """The index of the surface that the lip closes on. `tip` has z pointing out of the cup."""
    radius = cup.diameter / 2
    rings = ((radius, RING_RAYS), (0.7 * radius, 16), (0.35 * radius, 8), (0.0, 1))
    across = np.array([
        (r * math.cos(math.tau * k / n), r * math.sin(math.tau * k / n))
        for r, n in rings for k in range(n)
    ])  # fmt: skip
    origins = np.c_[across, np.full(len(across), -cup.height / 2)] @ tip[:3, :3].T + tip[:3, 3]
    hits = cast(placed, np.c_[origins, np.tile(tip[:3, 2], (len(origins), 1))])
    if not np.isfinite(hits.distance).all() or len(set(hits.surface)) > 1:
        return None
    gaps = hits.distance - cup.height / 2
    design = np.c_[across, np.ones(len(across))][:RING_RAYS]
    plane = np.linalg.lstsq(design, gaps[:RING_RAYS], rcond=None)[0]
    even = np.ptp(gaps[:RING_RAYS] - design @ plane) <= cup.conforms
    facing = math.degrees(math.atan(math.hypot(*plane[:2]))) <= cup.max_tilt
    return int(hits.surface[0]) if even and facing and gaps.min() <= MAX_GAP else None


def holding_force(cup: Cup, material: Material) -> float:
    """Newtons. The torque limit is this force times the cup's radius."""
    share = {Material.SEALED: 1.0, Material.LEAKY: cup.leaky_force, Material.POROUS: 0.0}[material]
    return share * cup.pressure * math.pi * (cup.diameter / 2) ** 2 / 2
