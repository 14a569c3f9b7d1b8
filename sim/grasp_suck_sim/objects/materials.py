"""Reads `materials.yaml`: what the user states about the objects of a folder."""

import fnmatch
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from grasp_suck.errors import InputError
from grasp_suck.files import read_mapping
from grasp_suck_sim.objects.item import Finish, Material

LISTINGS = ("materials.yaml", "materials.yml")
MAX_MASS = 50.0
MAX_DENSITY = 23_000.0  # Osmium's, and a little more.
MAX_FRICTION = 2.0
EVERY_OBJECT = ("default", "defaults", "all")
KEYS = ("material", "surface", "unit", "mass", "density", "friction")
SPELLINGS = {"units": "unit", "weight": "mass", "finish": "surface", "matte": "matt"}
LENGTHS = {
    "m|met(re|er)s?": 1.0,
    "cm|centimet(re|er)s?": 0.01,
    "mm|millimet(re|er)s?": 0.001,
    "in|inch(es)?": 0.0254,
}
# The units that may follow a number, in kilograms and metres.
UNITS: dict[str, dict[str, float]] = {
    "mass": {"kg": 1, "g": 0.001, "lb": 0.45359237, "oz": 0.028349523},
    "density": {"kg/m3": 1, "g/cm3": 1000, "g/cc": 1000, "kg/dm3": 1000},
    "friction": {},
}


@dataclass(frozen=True)
class Stated:
    """What is None comes from the object's own file."""

    material: Material = Material.SEALED
    surface: Finish = Finish.MATT
    unit: float | None = None  # Metres in a unit of its meshes.
    mass: float | None = None  # Kilograms. It wins over the density.
    density: float | None = None  # kg/m3.
    friction: float | None = None


def read_listing(listing: Path, objects: dict[Path, Stated]) -> dict[Path, Stated]:
    """Applies a listing to the objects below it. An entry for fewer objects wins."""
    paths = [path for path in objects if path.is_relative_to(listing.parent)]
    shared, entries = {}, []
    for key, entry in read_mapping(listing).items() if paths else ():
        name = str(key)
        named = [path for path in paths if _is_called(name, path, listing.parent)]
        if _word(name) in KEYS and not (named and _describes_object(entry)):
            shared[name] = entry
        elif named:
            entries.append((named, _entry(entry, f"{listing}: {name}")))
        elif _word(name) in EVERY_OBJECT:
            entries.insert(0, (paths, _entry(entry, f"{listing}: {name}")))
        else:
            raise InputError(
                f"{listing}: no object is called '{name}' (quote a numeric name), "
                f"and it is none of {', '.join(KEYS)}"
            )
    entries.insert(0, (paths, _entry(shared, str(listing))))
    objects = dict(objects)
    for named, changes in sorted(entries, key=lambda entry: -len(entry[0])):
        objects |= {path: replace(objects[path], **changes) for path in named}
    return objects


def _is_called(name: str, path: Path, folder: Path) -> bool:
    below = path.relative_to(folder)
    names = [path.stem, *below.parts, below.as_posix(), below.with_suffix("").as_posix()]
    name = name.replace("\\", "/").rstrip("/")
    return name in names or bool(fnmatch.filter(names, name))


def _describes_object(entry: Any) -> bool:
    return isinstance(entry, dict) or _word(entry) in (*Material, *Finish)


def _word(value: Any) -> str:
    word = str(value).strip().lower()
    return SPELLINGS.get(word, word)


def _entry(entry: Any, where: str) -> dict[str, Any]:
    """The fields of `Stated` that an entry sets, from its long form or from a few words."""
    if not isinstance(entry, dict):
        words = entry if isinstance(entry, list) else str(entry).replace(",", " ").split()
        entry = {}
        for word in map(_word, words):
            key = "material" if word in list(Material) else "surface"
            if word not in (*Material, *Finish) or key in entry:
                raise InputError(
                    f"{where} is '{word}'; use one of {', '.join(Material)}, one of "
                    f"{', '.join(Finish)}, or a form like {{unit: mm, mass: 0.2}}"
                )
            entry[key] = word
    given = {_word(key): value for key, value in entry.items()}
    blank = [key for key in KEYS if given.get(key) is None]
    changes = {key: _value(key, value, where) for key, value in given.items() if key not in blank}
    return {"mass": None} | changes if "density" in changes else changes


def _value(key: str, value: Any, where: str) -> Any:
    if key not in KEYS:
        raise InputError(f"{where}: unknown key '{key}'; use {', '.join(KEYS)}")
    where, word = f"{where}: {key} is '{value}'", _word(value)
    if key in UNITS:
        return _quantity(key, word, where)
    if key == "unit":
        for names, metres in LENGTHS.items():
            if re.fullmatch(names, word) or word == f"{metres:g}":
                return metres
        raise InputError(f"{where}; use m, cm, mm or inch")
    kind = Material if key == "material" else Finish
    if word not in list(kind):
        raise InputError(f"{where}; use {', '.join(kind)}")
    return kind(word)


def _quantity(key: str, text: str, where: str) -> float:
    text = re.sub(r"[\s^]", "", text).replace("³", "3")
    units = UNITS[key]
    match = re.fullmatch(rf"((?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?)({'|'.join(units)})?", text)
    if not match:
        raise InputError(f"{where}; use a number" + f", in {' or '.join(units)}" * bool(units))
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1]):
        raise InputError(f"{where}, which can be read two ways; write it without a comma")
    number = float(match[1].replace(",", ".")) * units.get(match[2], 1)
    if key == "density" and not match[2] and 0 < number < MAX_DENSITY / 1000:
        raise InputError(f"{where}, which looks like g/cm3; write '{text} g/cm3' or '{text} kg/m3'")
    if key == "mass" and not match[2] and number > MAX_MASS:
        raise InputError(f"{where}, which looks like grams; use kilograms, or write '{text} g'")
    most = {"mass": MAX_MASS, "density": MAX_DENSITY, "friction": MAX_FRICTION}[key]
    if not 0 < number <= most:
        raise InputError(f"{where}; it must be above 0 and up to {most:g} {next(iter(units), '')}")
    return number
