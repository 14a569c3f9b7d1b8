"""The arguments of the launch, and the configuration that they make."""

import contextlib
from functools import cache
from pathlib import Path
from typing import Any

import rosgraph
import rospy

from grasp_suck.config import Config, simulation_defaults
from grasp_suck.config_files import load_config, load_robot_config
from grasp_suck.core.cells import cell_file
from grasp_suck.errors import InputError
from grasp_suck.runs.settings import Settings
from grasp_suck.runs.sources import TWIN, require_fit

NAMESPACE = "grasp_suck"


@cache
def _settings() -> dict[str, Any]:
    return dict(rospy.get_param(NAMESPACE, {}))


def restore_settings() -> None:
    """A second launch sets its own before it is refused. A respawned predictor must find ours."""
    with contextlib.suppress(OSError):  # The master may be ending.
        if rospy.get_param(NAMESPACE, {}) != _settings():
            rospy.set_param(NAMESPACE, _settings())


def setting(name: str, default: Any = "") -> Any:
    """An argument of cell.launch."""
    value = _settings().get(name, default)
    if type(value) is not type(default) or (isinstance(value, int) and value < 0):
        wanted = {bool: "true or false", int: "a whole number, 0 or more", str: "text"}
        raise InputError(f"{name}:={value} must be {wanted[type(default)]}")
    return value


def as_path(text: str) -> Path:
    return Path(setting("directory"), Path(text).expanduser())


def path_setting(name: str) -> Path | None:
    return as_path(text) if (text := setting(name)) else None


def run_path() -> Path:
    if path := path_setting("run"):
        return path
    raise InputError("run:=DIR is needed")


def node_config() -> Config:
    if setting("source") == TWIN:  # Its nodes write to the run before the predictor can refuse it.
        require_fit(run_path(), TWIN)
    path = path_setting("config")
    if setting("simulated", False):
        cell = cell_file(name) if (name := setting("cell")) else None
        config = load_config(path, load_config(cell, simulation_defaults()))
    else:
        config = load_robot_config(path)
        link: dict[str, Any] = {"address": setting("address"), "port": setting("port", 0)}
        link |= {name: str(path_setting(name) or "") for name in ("vacuum_port", "lamp_port")}
        config = config.changed({"robot": {key: value for key, value in link.items() if value}})
    sim = {"count": setting("count", 0), "objects": setting("objects")}
    if sim["objects"] not in ("", "train", "novel"):
        sim["objects"] = str(as_path(sim["objects"]))
    return config.changed({"sim": {key: value for key, value in sim.items() if value}})


def join_cell() -> Config:
    """For a command, not a node: the configuration of the cell that is running."""
    if not rosgraph.is_master_online():
        raise InputError("no ROS master answers; first start robot.launch, which waits paused")
    rospy.init_node("commissioning", anonymous=True, disable_signals=True)
    if not setting("run"):
        raise InputError("no cell runs in this namespace; start robot.launch, or set ROS_NAMESPACE")
    return node_config()


def picking_tools() -> list[str]:
    """Those that may pick, or none if all may. The rack still has the others."""
    return str(setting("tools")).replace(",", " ").split()


def picking_config() -> Config:
    return Settings(node_config(), tuple(picking_tools())).picking
