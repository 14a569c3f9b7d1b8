"""Reads a run folder: every attempt in SQLite, with checkpoints and bags beside it."""

import contextlib
import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from grasp_suck.actions import PUSH, Attempt, Outcome, Primitive, Situation
from grasp_suck.errors import DamagedAttempt, InputError, StorageError
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.runs import encoding

FORMAT_VERSION = 1
DATABASE = "attempts.sqlite"
CONFIG = "config.yaml"


class Row(NamedTuple):
    """An attempt without its heightmaps. `outcome` is the operator's correction, if any."""

    number: int
    id: str
    episode: str
    stamp: float
    tool: str
    head: str
    outcome: Outcome
    probability: float
    changed_tool: bool
    demonstrated: bool
    has_next: bool
    seconds: str  # JSON.


def checkpoints(run: Path) -> list[Path]:
    """Oldest first."""
    return sorted((run / "checkpoints").glob("*.safetensors"))


class Run:
    """Reads a run, also while another process writes it."""

    def __init__(self, path: Path) -> None:
        if not (path / DATABASE).is_file():
            raise InputError(f"{path} is not a run folder: it has no {DATABASE}")
        self.path = path
        self._lock = threading.RLock()
        self._heightmap = lru_cache(maxsize=4)(self._read_heightmap)
        with self._guard():
            self._db = sqlite3.connect(
                self._address(), uri=True, timeout=30, check_same_thread=False
            )
            self.version = int(self._db.execute("PRAGMA user_version").fetchone()[0])
        if self.version > FORMAT_VERSION:
            raise InputError(f"{path} is from a newer grasp_suck (format {self.version}); upgrade")
        if self.version < 1:
            raise InputError(f"{path / DATABASE} is empty, or is not a grasp_suck run")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def count(self) -> int:
        return int(self._query("SELECT coalesce(max(number), 0) FROM attempts")[0][0])

    @property
    def is_blank(self) -> bool:
        """As after a first start that was refused."""
        return not (self.count() or checkpoints(self.path))

    def update_count(self) -> int:
        return int(self._query("SELECT coalesce(max(number), 0) FROM updates")[0][0])

    def rows(self) -> list[Row]:
        outcomes = {outcome.value: outcome for outcome in Outcome}
        found = self._query(
            "SELECT number, id, episode, stamp, tool,"
            f" iif(primitive = '{Primitive.PUSH}', '{PUSH}', tool),"
            " coalesce(corrected, outcome), coalesce(probability, 0), changed_tool, demonstrated,"
            " after_map IS NOT NULL, seconds FROM attempts ORDER BY number"
        )
        return [Row._make((*row[:6], outcomes[row[6]], *row[7:])) for row in found]

    def sensed_outcomes(self) -> dict[int, Outcome]:
        """What the sensors said of the attempts that an operator corrected."""
        found = self._query("SELECT number, outcome FROM attempts WHERE corrected IS NOT NULL")
        return {number: Outcome(outcome) for number, outcome in found}

    def attempt(self, number: int) -> Attempt:
        if not 1 <= number <= self.count():
            raise InputError(f"{self.path} has no attempt {number}")
        try:
            action, outcome, episode, detail, seconds, stamp, id_, *states = self._query(
                "SELECT action, coalesce(corrected, outcome), episode, detail, seconds, stamp, id,"
                " before_map, before_context, after_map, after_context"
                " FROM attempts WHERE number = ?", number,
            )[0]  # fmt: skip
            return Attempt(
                self._situation(*states[:2]), encoding.load_action(action), Outcome(outcome),
                self._situation(*states[2:]) if states[2] else None,
                episode, detail, json.loads(seconds), stamp, id_,
            )  # fmt: skip
        except (ValueError, LookupError, zlib.error) as error:
            raise DamagedAttempt(self.path, number) from error

    def _situation(self, heightmap: int, context: str) -> Situation:
        return encoding.load_situation(self._heightmap(heightmap), context)

    def _address(self) -> str:
        database = (self.path / DATABASE).absolute()
        # On a read-only disk SQLite cannot make its index of the log, and nobody can be writing.
        frozen = not os.access(self.path, os.W_OK) and not Path(f"{database}-wal").exists()
        return f"{database.as_uri()}?{'immutable=1' if frozen else 'mode=rw'}"

    def _read_heightmap(self, id_: int) -> Heightmap:
        return encoding.unpack_heightmap(
            *self._query("SELECT workspace, cells FROM heightmaps WHERE id = ?", id_)[0]
        )

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._guard():
            return self._db.execute(sql, values).fetchall()

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise StorageError(f"disk: cannot use {self.path / DATABASE}: {error}") from error
            except sqlite3.DatabaseError as error:
                raise InputError(f"{self.path / DATABASE} is damaged: {error}") from error
