"""A run's transitions as HDF5."""

import itertools
import json
import shutil
import zlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from grasp_suck.actions import REWARDS, Attempt, Situation
from grasp_suck.errors import InputError, StorageError
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.runs.folder import Run

FORMAT_VERSION = 1
PLANES = (("color", (3,), "u1", 0), ("height", (), "f4", np.nan), ("objects", (), "u1", 0))
GZIP = {"compression": "gzip", "compression_opts": 1}
RESERVE_MB = 200  # HDF5 crashes the process when the disk fills, and a live run may share it.


def export(run: Run, path: Path, progress: Callable[[range], Iterable[int]] = iter) -> int:
    """Returns the number of transitions. Memory use does not grow with the heightmaps."""
    if not (count := run.count()):
        raise InputError(f"{run.path} holds no attempts")
    _require_room(path)
    partial = path.with_name(path.name + ".partial")
    try:
        with h5py.File(partial, "w") as file:
            _fill(file, run, count, progress(range(count)))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return count


def _fill(file: h5py.File, run: Run, count: int, indices: Iterable[int]) -> None:
    workspace, sensed = run.attempt(1).before.heightmap.workspace, run.sensed_outcomes()
    file.attrs.update(format_version=FORMAT_VERSION, workspace=json.dumps(workspace.model_dump()))
    planes = {}
    for group, (name, channels, kind, fill) in itertools.product(("state", "next_state"), PLANES):
        shape = (*workspace.shape, *channels)
        planes[group, name] = file.create_dataset(
            f"{group}/{name}", (count, *shape), kind, chunks=(1, *shape), fillvalue=fill, **GZIP
        )
    columns: dict[str, list[Any]] = {}
    for index in indices:
        _require_room(Path(file.filename))
        attempt = run.attempt(number := index + 1)
        if attempt.before.heightmap.workspace.shape != workspace.shape:
            raise InputError(f"the workspace changes at attempt {number}; a file holds only one")
        for (group, name), dataset in planes.items():
            if situation := attempt.before if group == "state" else attempt.after:
                corner = (index, *[0] * (dataset.ndim - 1))
                chunk = _chunk(situation.heightmap, name, dataset.dtype)
                dataset.id.write_direct_chunk(corner, chunk)
        record = _record(attempt) | {"sensed_outcome": str(sensed.get(number, attempt.outcome))}
        for name, value in record.items():
            columns.setdefault(name, []).append(value)
    for name, values in columns.items():
        is_text = isinstance(values[0], str)
        file.create_dataset(name, data=values, dtype=h5py.string_dtype() if is_text else None)


@lru_cache(maxsize=2 * len(PLANES))
def _chunk(heightmap: Heightmap, plane: str, kind: np.dtype) -> bytes:
    """A next state is the following state, and is compressed once."""
    return zlib.compress(getattr(heightmap, plane).astype(kind).tobytes(), 1)


def _require_room(path: Path) -> None:
    if shutil.disk_usage(path.parent).free < RESERVE_MB * 1e6:
        raise StorageError(f"disk: the export would leave under {RESERVE_MB} MB in {path.parent}")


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
