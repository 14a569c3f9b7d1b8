"""Refuses settings that were written in another unit, and says which."""

import math
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from grasp_suck.config import Config
from grasp_suck.errors import InputError

REACH = 5.0  # Metres. No arm works further than this from its bin.


class Unit(NamedTuple):
    name: str
    mistakes: dict[str, float]  # The size of each unit that people write in its place.
    inverse: str = ""  # What its reciprocal is called, where some programs ask for that.


METRES = Unit("metres", {"millimetres": 1e-3, "centimetres": 1e-2})
DEGREES = Unit("degrees", {"radians": math.degrees(1)})
SECONDS = Unit("seconds", {"milliseconds": 1e-3})
SPEED = Unit("metres a second", {"millimetres a second": 1e-3, "centimetres a second": 1e-2})
PASCALS = Unit("pascals", {"kilopascals": 1e3, "bar": 1e5, "millibar": 1e2})
SHARE = Unit("parts of 1", {"percent": 1e-2})
SCALE = Unit("metres a count", {"millimetres a count": 1e-3}, "counts a metre")


class Range(NamedTuple):
    """Of a setting's size, which for a list is that of its largest number. Zero has no unit."""

    unit: Unit
    low: float
    usual: float
    high: float


JOINTS = Range(DEGREES, math.tau + 0.01, 90, 720)  # An arm that points down has a bent joint.
RANGES = {
    "workspace.[xy]": Range(METRES, 0, 0.4, 10),  # Of their lengths, as a bin may be anywhere.
    "workspace.z": Range(METRES, 0, 0.25, 2),
    "workspace.wall_height": Range(METRES, 0, 0.12, 2),
    "workspace.resolution": Range(METRES, 0, 0.003, 0.006),
    "tools.*.length": Range(METRES, 0, 0.3, 2),
    "tools.*.shaft_radius": Range(METRES, 0, 0.01, 0.3),
    "tools.*.housing_radius": Range(METRES, 0, 0.05, 0.3),
    "tools.*.housing_height": Range(METRES, 0, 0.1, 1),
    "tools.*.spring": Range(METRES, 0, 0.03, 0.1),
    "tools.*.diameter": Range(METRES, 0, 0.02, 0.3),
    "tools.*.height": Range(METRES, 0, 0.02, 0.3),
    "tools.*.conforms": Range(METRES, 0, 0.003, 0.05),
    "tools.*.press": Range(METRES, 0, 0.01, 0.05),
    "tools.*.opening": Range(METRES, 0, 0.08, 0.3),
    "tools.*.finger_width": Range(METRES, 0, 0.02, 0.3),
    "tools.*.finger_thickness": Range(METRES, 0, 0.01, 0.1),
    "tools.*.finger_length": Range(METRES, 0, 0.06, 0.3),
    "tools.*.palm_height": Range(METRES, 0, 0.04, 0.3),
    "tools.*.pressure": Range(PASCALS, 1100, 50e3, 101_325),  # No vacuum is deeper.
    "tools.*.max_tilt": Range(DEGREES, 1.1, 30, 60),
    "tools.*.max_lean": Range(DEGREES, 1, 30, 45),
    "tools.*.leaky_force": Range(SHARE, 0, 0.3, 1),
    "tools.*.slot.*": JOINTS,
    "times.tool_change": Range(SECONDS, 0, 6, 900),
    "times.*": Range(SECONDS, 0, 5, 300),
    "perception.smallest_item": Range(METRES, 0, 0.02, 0.3),
    "perception.tallest_item": Range(METRES, 0, 0.3, 2),
    "perception.max_bin_shift": Range(METRES, 0, 0.02, 0.05),
    "policy.push_distance": Range(METRES, 0, 0.07, 0.1),
    "policy.min_*probability": Range(SHARE, 0, 0.3, 1),
    "camera.depth_scale": Range(SCALE, 0, 0.001, 0.02),
    "camera.cloud_scale": Range(Unit("metres a unit", {}, "units a metre"), 0, 0.001, 1),
    "camera.min_range": Range(METRES, 0, 0.28, 2),
    "camera.timeout": Range(SECONDS, 0, 5, 300),
    "motion.home": JOINTS,
    "motion.travel_height": Range(METRES, 0, 0.33, 3),
    "motion.speed": Range(SPEED, 0, 0.2, 2),
    "motion.approach_speed": Range(SPEED, 0, 0.05, 0.25),
    "motion.timeout": Range(SECONDS, 0, 10, 900),
    "robot.valve_seconds": Range(SECONDS, 0, 0.5, 5),
    "limits.settle_seconds": Range(SECONDS, 0, 5, 300),
    "sim.camera_height": Range(METRES, 0, 0.6, 5),
    "sim.camera_tilt": Range(DEGREES, 1, 20, 60),
    "sim.depth_noise": Range(METRES, 0, 0.001, 0.05),
    "sim.calibration_error": Range(METRES, 0, 0.001, 0.05),
    "sim.edge_holes": Range(SHARE, 0, 0.5, 1),
    "sim.tall_share": Range(SHARE, 0, 0.2, 1),
}
POSITION = Range(METRES, 0, 0.8, REACH)


def check_units(values: dict[Any, Any], source: Path) -> None:
    """Of a file's nested `values`. What is not a number is left to the configuration's types."""
    for key, value in _settings(values):
        allowed = next((own for name, own in RANGES.items() if fnmatchcase(key, name)), None)
        try:
            numbers = [float(each) for each in (value if isinstance(value, list) else [value])]
            size = max(map(abs, numbers))
        except (TypeError, ValueError, OverflowError):
            continue
        if key.startswith("workspace.") and len(numbers) > 1:
            size = numbers[1] - numbers[0] if len(numbers) == 2 else 0
        if allowed and 0 < size < math.inf and not allowed.low <= size <= allowed.high:
            raise InputError(f"{source}: {key}: {value} {_likely_unit(size, allowed)}")


def check_positions(config: Config, base: Config, source: Path) -> None:
    """Of the points and boxes that differ from `base`, against the workspace.

    Those that nobody set belong to the simulated cell, and a saved frame does not use them.
    """
    space, motion = config.workspace, config.motion
    centre = (*space.centre, sum(space.z) / 2)
    if motion.place != base.motion.place:
        named = f"{source}: motion.place: {list(motion.place)}"
        if math.dist(motion.place, centre) > REACH:
            raise InputError(f"{named} {_likely_unit(max(map(abs, motion.place)), POSITION)}")
        if motion.place[2] < min(space.z[0], 0):
            raise InputError(
                f"{named} is under the floor, which is at z = {space.z[0]:g}; give the tip's "
                "position in metres, in the arm's base frame"
            )
    for box in motion.keep_out if motion.keep_out != base.motion.keep_out else ():
        spans = box.x, box.y, box.z
        nearest = [min(max(at, low), high) for at, (low, high) in zip(centre, spans, strict=True)]
        gap, size = math.dist(nearest, centre), max(abs(end) for span in spans for end in span)
        # A vast box is a fair way to write a wall or a ceiling, unless the bin is inside it.
        if gap > REACH or (gap == 0 and size > REACH + max(map(abs, centre))):
            raise InputError(f"{source}: motion.keep_out: {box} {_likely_unit(size, POSITION)}")


def _settings(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        elif not isinstance(value, bool):
            yield f"{prefix}{key}", value


def _likely_unit(size: float, allowed: Range) -> str:
    unit, low, usual, high = allowed
    readings = {name: size * factor for name, factor in unit.mistakes.items()}
    if unit.inverse:
        readings[unit.inverse] = 1 / size
    # A value just past a limit is more likely too much of the right unit.
    fitting = {name: own for name, own in readings.items() if max(low, usual / 30) <= own <= high}
    if not fitting:
        return f"is outside the limits of {low:.3g} to {high:g} {unit.name}"
    name = min(fitting, key=lambda each: abs(math.log(fitting[each] / usual)))
    return f"looks like {name}; write it in {unit.name}"
