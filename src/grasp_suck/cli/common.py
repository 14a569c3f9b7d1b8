"""From flags to a configuration, and from results to the terminal."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from grasp_suck.config import Config, simulation_defaults
from grasp_suck.config_files import load_config
from grasp_suck.core.cells import cell_file
from grasp_suck.errors import InputError
from grasp_suck.runs.folder import DATABASE, Run
from grasp_suck.runs.settings import Settings

HEADROOM = 0.05


def configuration(arguments: Namespace) -> Config:
    """With only the tools that may pick."""
    return settings(arguments).picking


def settings(arguments: Namespace, base: Settings | None = None) -> Settings:
    """The simulated cell, or `base`, as the flags change it."""
    base = base or Settings(simulation_defaults())
    flags = {name: value for name, value in vars(arguments).items() if value is not None}
    config = base.cell
    if "cell" in flags:
        config = load_config(cell_file(flags["cell"]), config)
    config = load_config(arguments.config, config)
    renamed = {
        "intrinsics": "intrinsics",
        "camera_pose": "pose",
        "depth_scale": "cloud_scale" if "cloud" in flags else "depth_scale",
        "background": "background",
    }
    changes: dict[str, Any] = {
        "camera": {key: flags[flag] for flag, key in renamed.items() if flag in flags}
    }
    if objects := flags.get("objects"):
        changes["sim"] = {
            "objects": objects if objects in ("train", "novel") else str(Path(objects).absolute())
        }
    if box := flags.get("workspace"):
        changes["workspace"] = {"x": box[:2], "y": box[2:4], "z": box[4:]}
        if arguments.config is None:  # Nothing is known of the walls, so they fill the workspace.
            changes["workspace"]["wall_height"] = max(box[5] - box[4], 0)
        changes["motion"] = {
            "travel_height": max(config.motion.travel_height, box[5] - box[4] + HEADROOM)
        }
    config = config.changed(changes)
    for tool in flags.get("tools", ()):
        config.require_tool(tool)
    return Settings(config, tuple(flags["tools"])) if "tools" in flags else base.with_cell(config)


def require_new_run(path: Path) -> None:
    if (path / DATABASE).exists():
        with Run(path) as existing:
            if not existing.is_blank:
                raise InputError(f"{path} already holds a run; give --run a new folder")


def show(result: dict[str, Any], text: str, arguments: Namespace) -> None:
    print(json.dumps(result, allow_nan=False) if arguments.json else text)


def table(rows: list[list[Any]]) -> str:
    cells = [
        ["".join(c if c.isprintable() else " " for c in str(cell)) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.1%}"


def check_output(path: Path | None, *suffixes: str) -> None:
    """Before the work, so that none is wasted and a slip of the keyboard hits no other file."""
    if path and path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}")
    if path and not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")
