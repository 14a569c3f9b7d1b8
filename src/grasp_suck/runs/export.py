"""A run's transitions as HDF5."""

import contextlib
import itertools
import json
import shutil
import sys
import zlib
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from grasp_suck.actions import REWARDS, Attempt
from grasp_suck.config import Workspace
from grasp_suck.core.atomic import replacing
from grasp_suck.errors import InputError, StorageError
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.runs.folder import Run
from grasp_suck.runs.frames import frame_path

FORMAT_VERSION = 2
STATES = ("state", "next_state")
PLANES = (("color", (3,), "u1", 0), ("height", (), "f4", np.nan), ("objects", (), "u1", 0))
GZIP = {"compression": "gzip", "compression_opts": 1}
RESERVE_MB = 200  # HDF5 crashes the process when the disk fills, and a live run may share it.


def export(run: Run, path: Path, progress: Callable[[range], Iterable[int]] = iter) -> int:
    """Returns the number of transitions. Memory use does not grow with the heightmaps."""
    if not (count := run.count()):
        raise InputError(f"{run.path} holds no attempts")
    _require_room(path)
    with replacing(path) as partial, h5py.File(partial, "w") as file:
        _fill(file, run, count, progress(range(count)))
    return count


def _fill(file: h5py.File, run: Run, count: int, indices: Iterable[int]) -> None:
    """A heightmap that is smaller than the largest is padded after its last row and column."""
    first, sensed = run.attempt(1).before.heightmap.workspace, run.sensed_outcomes()
    file.attrs.update(format_version=FORMAT_VERSION, workspace=_workspace_json(first))
    size = tuple(np.max([space.shape for space in run.workspaces()], axis=0).tolist())
    large = {
        name: file.create_dataset(name, (count,), h5py.vlen_dtype(np.uint8))
        for name in ("state/free", "next_state/free", "frame")
    }
    for group, (name, channels, kind, fill) in itertools.product(STATES, PLANES):
        shape = (*size, *channels)
        large[f"{group}/{name}"] = file.create_dataset(
            f"{group}/{name}", (count, *shape), kind, chunks=(1, *shape), fillvalue=fill, **GZIP
        )
    columns: dict[str, list[Any]] = {}
    for index in indices:
        _require_room(Path(file.filename))
        attempt = run.attempt(number := index + 1)
        for group, situation in zip(STATES, (attempt.before, attempt.after), strict=True):
            if situation is None:
                continue
            for plane, chunk in _chunks(situation.heightmap, size).items():
                dataset = large[f"{group}/{plane}"]
                dataset.id.write_direct_chunk((index, *[0] * (dataset.ndim - 1)), chunk)
            if free := situation.heightmap.free:
                large[f"{group}/free"][index] = np.frombuffer(free.pack(), np.uint8)
        with contextlib.suppress(FileNotFoundError):
            large["frame"][index] = np.fromfile(frame_path(run.path, attempt.id), np.uint8)
        record = _record(attempt) | {"sensed_outcome": str(sensed.get(number, attempt.outcome))}
        for name, value in record.items():
            columns.setdefault(name, []).append(sys.intern(value) if type(value) is str else value)
    for name, values in columns.items():
        is_text = isinstance(values[0], str)
        file.create_dataset(name, data=values, dtype=h5py.string_dtype() if is_text else None)


@lru_cache(maxsize=2)
def _chunks(heightmap: Heightmap, size: tuple[int, int]) -> dict[str, bytes]:
    """A next state is the following state, and is compressed once."""
    chunks, (rows, columns) = {}, heightmap.workspace.shape
    for name, channels, kind, fill in PLANES:
        padded = np.full((*size, *channels), fill, kind)
        padded[:rows, :columns] = getattr(heightmap, name)
        chunks[name] = zlib.compress(padded.tobytes(), 1)
    return chunks


def _workspace_json(workspace: Workspace) -> str:
    return json.dumps(workspace.model_dump())


def _require_room(path: Path) -> None:
    if shutil.disk_usage(path.parent).free < RESERVE_MB * 1e6:
        raise StorageError(f"disk: the export would leave under {RESERVE_MB} MB in {path.parent}")


def _record(attempt: Attempt) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for group, situation in zip(STATES, (attempt.before, attempt.after), strict=True):
        space = situation.heightmap.workspace if situation else None
        record[f"{group}/mounted"] = (situation.mounted if situation else None) or ""
        record[f"{group}/workspace"] = _workspace_json(space) if space else ""
        record[f"{group}/shape"] = space.shape if space else (0, 0)
    return record | {
        **{f"action/{name}": value for name, value in vars(attempt.action).items()},
        "action/primitive": str(attempt.action.primitive),
        "outcome": str(attempt.outcome),
        "reward": REWARDS.get(attempt.outcome, np.nan),
        "terminal": attempt.terminal,
        "has_next_state": attempt.after is not None,
        "episode": attempt.episode,
        "stamp": attempt.stamp,
        "id": attempt.id,
        "source": attempt.source,
        "config": attempt.config.model_dump_json() if attempt.config else "",
        "pose": np.full((4, 4), np.nan) if attempt.pose is None else attempt.pose,
    }
