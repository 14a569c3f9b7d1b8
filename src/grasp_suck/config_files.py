"""Reads the configuration from a YAML file."""

from pathlib import Path
from typing import Any

from grasp_suck.config import Config
from grasp_suck.core.units import check_positions, check_units
from grasp_suck.errors import InputError
from grasp_suck.files import read_mapping

SAVED_SETTINGS = 48  # A run saves 64 or more beside its tools, and its user may delete a few.


def load_config(path: Path | str | None, base: Config | None = None, whole: bool = False) -> Config:
    """The defaults, or `base`, with the file's values on top.

    A file that a run saved lists every tool, wherever it has been copied. `whole` says that it is
    a run's own record, which opens even if its values would be refused as new settings.
    """
    base = base or Config()
    if path is None:
        return base
    if not (values := read_mapping(Path(path))):
        raise InputError(f"{path} holds no settings")
    # A section whose lines are all commented out reads as null.
    values = {key: {} if section is None else section for key, section in values.items()}
    saved = whole or _was_saved(values)
    if saved and isinstance(tools := values.get("tools"), dict):
        amended = [name for name, own in tools.items() if not _states(own, "kind")]
        kept = {name: tool for name, tool in base.tools.items() if name in amended}
        base = base.model_copy(update={"tools": kept})
    if not whole:
        check_units(values, Path(path))
    config = base.changed(values, Path(path))
    if not whole:
        check_positions(config, base, Path(path))
    if not saved and (unknown := config.sim.force_scale.keys() - config.tools.keys()):
        raise InputError(f"{path}: sim.force_scale: there is no tool '{min(unknown)}'")
    if config.sim.objects not in ("train", "novel", base.sim.objects):
        folder = Path(path).absolute().parent / Path(config.sim.objects).expanduser()
        config = config.changed({"sim": {"objects": str(folder)}})
    return config


def _was_saved(values: dict[Any, Any]) -> bool:
    """Nobody types nearly every setting, and a tool's kind and slot too."""
    sections = {key: own for key, own in values.items() if isinstance(own, dict)}
    tools = sections.pop("tools", {}).values()
    spelled_out = any(_states(tool, "kind") and _states(tool, "slot") for tool in tools)
    return spelled_out and sum(map(len, sections.values())) >= SAVED_SETTINGS


def _states(section: Any, key: str) -> bool:
    return isinstance(section, dict) and key in section


def load_robot_config(path: Path | None) -> Config:
    """A real cell states its own geometry: the defaults describe the simulated one."""
    if path is None:
        raise InputError("a real cell needs a configuration; start from config/robot.yaml")
    config, stated = load_config(path), read_mapping(path)
    needed = [("workspace", key) for key in ("x", "y", "z", "wall_height")]
    needed += [("motion", "home"), ("motion", "place")]
    own = ("length", "slot") if len(config.tools) > 1 else ("length",)
    keys = [*needed, *(("tools", name, key) for name in config.tools for key in own)]
    missing = [".".join(key) for key in keys if _look_up(stated, key) is None]
    if missing:
        raise InputError(f"{path}: a real cell must set {', '.join(missing)}")
    return config


def _look_up(values: Any, key: tuple[str, ...]) -> Any:
    for step in key:
        values = (values or {}).get(step)
    return values
