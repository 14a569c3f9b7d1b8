"""The run folder: every attempt in SQLite, with checkpoints and bags beside it."""

import contextlib
import fcntl
import hashlib
import json
import math
import os
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from grasp_suck.actions import PUSH, Attempt, Outcome, Primitive, Situation
from grasp_suck.config import Config
from grasp_suck.errors import InputError, StorageError
from grasp_suck.files import dump_mapping, write_atomic
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.runs import encoding
from grasp_suck.runs.board import Board

FORMAT_VERSION = 1
DATABASE = "attempts.sqlite"
CONFIG = "config.yaml"
KEPT_CHECKPOINTS = 3
SCHEMA = f"""
BEGIN;
CREATE TABLE attempts (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, episode TEXT NOT NULL, stamp REAL NOT NULL,
    tool TEXT NOT NULL, primitive TEXT NOT NULL, outcome TEXT NOT NULL, corrected TEXT,
    probability REAL, changed_tool INTEGER NOT NULL, demonstrated INTEGER NOT NULL,
    before_map INTEGER NOT NULL, after_map INTEGER, seconds TEXT NOT NULL, detail TEXT NOT NULL,
    action TEXT NOT NULL, before_context TEXT NOT NULL, after_context TEXT
);
CREATE TABLE heightmaps (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE, workspace TEXT NOT NULL, cells BLOB NOT NULL
);
CREATE TABLE updates (number INTEGER PRIMARY KEY, attempts INTEGER NOT NULL, loss REAL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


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

    def update_count(self) -> int:
        return int(self._query("SELECT coalesce(max(number), 0) FROM updates")[0][0])

    def rows(self) -> list[Row]:
        outcomes = {outcome.value: outcome for outcome in Outcome}
        found = self._query(
            f"SELECT number, id, episode, stamp, tool, iif(primitive = '{Primitive.PUSH}', "
            f"'{PUSH}', tool),"
            " coalesce(corrected, outcome), coalesce(probability, 0), changed_tool, demonstrated,"
            " after_map IS NOT NULL, seconds FROM attempts ORDER BY number"
        )
        return [Row._make((*row[:6], outcomes[row[6]], *row[7:])) for row in found]

    def sensed_outcomes(self) -> dict[int, Outcome]:
        """What the sensors said of the attempts that an operator corrected."""
        found = self._query("SELECT number, outcome FROM attempts WHERE corrected IS NOT NULL")
        return {number: Outcome(outcome) for number, outcome in found}

    def attempt(self, number: int) -> Attempt:
        found = self._query(
            "SELECT before_map, before_context, after_map, after_context, action,"
            " coalesce(corrected, outcome), episode, detail, seconds, stamp, id"
            " FROM attempts WHERE number = ?", number,
        )  # fmt: skip
        if not found:
            raise InputError(f"{self.path} has no attempt {number}")
        (
            before,
            context,
            after,
            after_context,
            action,
            outcome,
            episode,
            detail,
            seconds,
            stamp,
            id_,
        ) = found[0]
        try:
            return Attempt(
                encoding.load_situation(self._heightmap(before), context),
                encoding.load_action(action),
                Outcome(outcome),
                encoding.load_situation(self._heightmap(after), after_context) if after else None,
                episode, detail, json.loads(seconds), stamp, id_,
            )  # fmt: skip
        except (ValueError, IndexError, zlib.error) as error:
            raise InputError(f"attempt {number} of {self.path} is damaged") from error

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


class RunWriter(Run):
    """The one writer. Its lock goes with the process, so a crash leaves none behind."""

    def __init__(self, path: Path, config: Config) -> None:
        (path / "checkpoints").mkdir(parents=True, exist_ok=True)
        self._lock_file = (path / "writer.lock").open("a")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            self._lock_file.close()
            raise InputError(
                f"{path} is being written by another process; use another run folder"
            ) from error
        if not (path / DATABASE).exists():
            with contextlib.closing(sqlite3.connect(":memory:")) as blank:
                blank.executescript(SCHEMA)
                write_atomic(path / DATABASE, blank.serialize())
        super().__init__(path)
        with self._guard():
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        for partial in (path / "checkpoints").glob("*.partial"):
            partial.unlink()
        write_atomic(path / CONFIG, dump_mapping(config.model_dump(mode="json")))
        self._board = Board(path)
        self._pending_updates: list[tuple[int, int, float | None]] = []

    def close(self) -> None:
        try:
            with self._guard(), self._db:
                self._write_updates()
        finally:
            super().close()
            self._lock_file.close()

    @property
    def free_megabytes(self) -> float:
        return shutil.disk_usage(self.path).free / 1e6

    def append(self, attempt: Attempt) -> int:
        """Returns the attempt's number, from 1, once it is on the disk. A repeat is not stored."""
        action, before, after = attempt.action, attempt.before, attempt.after
        with self._guard(), self._db:
            if known := self._query("SELECT number FROM attempts WHERE id = ?", attempt.id):
                return int(known[0][0])
            self._write_updates()
            row = (
                attempt.id,
                attempt.episode,
                attempt.stamp,
                action.tool,
                str(action.primitive),
                str(attempt.outcome),
                action.probability,
                attempt.changed_tool,
                action.demonstrated,
                self._store_map(before),
                after and self._store_map(after),
                json.dumps(attempt.seconds),
                attempt.detail,
                encoding.dump_action(action),
                encoding.dump_context(before),
                after and encoding.dump_context(after),
            )
            sql = (
                "INSERT INTO attempts VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?, ?, ?, ?, "
                "?, ?, ?, ?)"
            )
            number = int(self._db.execute(sql, row).lastrowid or 0)
        self._board.log_attempt(number, attempt)
        return number

    def correct(self, number: int, outcome: str) -> None:
        """Records the operator's word on a pick. What was sensed stays in its own column."""
        allowed = (Outcome.SUCCESS, Outcome.FAILURE, Outcome.UNKNOWN)
        if outcome not in allowed:
            raise InputError(f"the outcome must be one of {', '.join(allowed)}, not '{outcome}'")
        if self.attempt(number).action.head == PUSH:
            raise InputError(f"attempt {number} is a push, which neither succeeds nor fails")
        with self._guard(), self._db:
            self._db.execute(
                "UPDATE attempts SET corrected = ? WHERE number = ?", (str(outcome), number)
            )

    def log_update(self, number: int, attempts: int, loss: float) -> None:
        """Written with the next attempt, to spare the disk a sync."""
        self._board.log_loss(number, loss)
        with self._lock:
            self._pending_updates.append((number, attempts, loss if math.isfinite(loss) else None))

    def checkpoint_path(self, attempts: int, updates: int) -> Path:
        return self.path / "checkpoints" / f"{attempts:09}-{updates:09}.safetensors"

    def prune_checkpoints(self) -> None:
        for path in checkpoints(self.path)[:-KEPT_CHECKPOINTS]:
            path.unlink()

    def _write_updates(self) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO updates VALUES (?, ?, ?)", self._pending_updates
        )
        self._pending_updates.clear()

    def _store_map(self, situation: Situation) -> int:
        """One attempt's next state is the following attempt's state, and is stored once."""
        workspace = situation.heightmap.workspace.model_dump_json()
        cells = encoding.pack_heightmap(situation.heightmap)
        digest = hashlib.blake2b(workspace.encode() + cells, digest_size=16).digest()
        self._db.execute(
            "INSERT OR IGNORE INTO heightmaps VALUES (NULL, ?, ?, ?)", (digest, workspace, cells)
        )
        return int(self._query("SELECT id FROM heightmaps WHERE digest = ?", digest)[0][0])
