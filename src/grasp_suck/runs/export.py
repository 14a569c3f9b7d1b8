"""A run's transitions as HDF5."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from grasp_suck.actions import REWARDS, Attempt, Situation
from grasp_suck.errors import InputError
from grasp_suck.runs.folder import Run

FORMAT_VERSION = 1


def export(run: Run, path: Path, progress: Callable[[range], Iterable[int]] = iter) -> int:
    """Returns the number of transitions. Memory use does not grow with the heightmaps."""
    count, sensed = run.count(), run.sensed_outcomes()
    if not count:
        raise InputError(f"{run.path} holds no attempts")
    workspace = run.attempt(1).before.heightmap.workspace
    partial = path.with_name(path.name + ".partial")
    try:
        with h5py.File(partial, "w") as file:
            file.attrs.update(
                format_version=FORMAT_VERSION, workspace=json.dumps(workspace.model_dump())
            )
            planes = {
                (group, name): file.create_dataset(
                    f"{group}/{name}",
                    (count, *workspace.shape, *extra),
                    kind,
                    chunks=(1, *workspace.shape, *extra),
                    compression="gzip",
                    compression_opts=1,
                    fillvalue=fill,
                )
                for group in ("state", "next_state")
                for name, extra, kind, fill in (
                    ("color", (3,), "u1", 0),
                    ("height", (), "f4", np.nan),
                    ("objects", (), "u1", 0),
                )
            }
            columns: dict[str, list[Any]] = {}
            for index in progress(range(count)):
                attempt = run.attempt(index + 1)
                if attempt.before.heightmap.workspace != workspace:
                    raise InputError(
                        f"the workspace changes at attempt {index + 1}; one file holds "
                        "one workspace"
                    )
                for (group, name), dataset in planes.items():
                    if situation := attempt.before if group == "state" else attempt.after:
                        dataset[index] = getattr(situation.heightmap, name)
                record = _record(attempt) | {
                    "sensed_outcome": str(sensed.get(index + 1, attempt.outcome))
                }
                for name, value in record.items():
                    columns.setdefault(name, []).append(value)
            for name, values in columns.items():
                file.create_dataset(
                    name,
                    data=values,
                    dtype=h5py.string_dtype() if isinstance(values[0], str) else None,
                )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return count


def _record(attempt: Attempt) -> dict[str, Any]:
    def mounted(situation: Situation | None) -> str:
        return (situation.mounted if situation else None) or ""

    return {
        **{f"action/{name}": value for name, value in vars(attempt.action).items()},
        "action/primitive": str(attempt.action.primitive),
        "state/mounted": mounted(attempt.before),
        "next_state/mounted": mounted(attempt.after),
        "outcome": str(attempt.outcome),
        "reward": REWARDS.get(attempt.outcome, np.nan),
        "terminal": attempt.terminal,
        "has_next_state": attempt.after is not None,
        "episode": attempt.episode,
        "stamp": attempt.stamp,
    }
