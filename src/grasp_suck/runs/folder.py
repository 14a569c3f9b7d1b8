"""Reads a run folder: every attempt in SQLite, with checkpoints and bags beside it."""

import contextlib
import enum
import json
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from grasp_suck.actions import PUSH, Attempt, Outcome, Primitive, Situation
from grasp_suck.config import Config, Workspace
from grasp_suck.errors import DamagedAttempt, InputError, StorageError
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.runs import encoding, frames, schema

DATABASE = "attempts.sqlite"
CONFIG = "config.yaml"
CHECKPOINTS = f"checkpoints/{9 * '[0-9]'}-{9 * '[0-9]'}.safetensors"
EPISODE = (
    f"{8 * '[0-9]'}-{6 * '[0-9]'}-{6 * '[0-9a-f]'}"  # A glob for the names that the loop gives.
)
OWN_FILES = (
    f"{DATABASE} {DATABASE}-* {CONFIG} writer.lock {CHECKPOINTS} checkpoints/retraction-* "
    "bags/*.bag bags/*.active frames/*.npz tensorboard/events.* trials/*.json"
).split()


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
    source: str  # Empty in format 1.


class Purpose(enum.StrEnum):
    """Attempts made for one would falsify the figures of another, or leak test bins into it."""

    PICKING = "picking"
    EVALUATION = "evaluation"
    COLLECTION = "collection"


class Start(NamedTuple):
    """The settings of one start. The digests are of `config.yaml`: as found, and as we wrote it."""

    config: Config
    tools: tuple[str, ...]
    purpose: Purpose
    file_found: str | None
    file_written: str | None


def checkpoints(run: Path) -> list[Path]:
    """Oldest first, without those that a retraction has voided and not yet cleared away."""
    with contextlib.suppress(InputError), Run(run) as stored:  # Weights outlive their database.
        return stored.checkpoints()
    return checkpoint_files(run)


def checkpoint_files(run: Path) -> list[Path]:
    """Oldest first. A file of any other name is the user's."""
    return sorted(run.glob(CHECKPOINTS))


def attempts_behind(checkpoint: Path) -> int:
    """The last attempt that a checkpoint may have learned from."""
    return int(checkpoint.name.split("-")[0])


def owner(path: Path) -> Path | None:
    """The run in which `path` is, or would be taken for, one of the run's own files."""
    for run in path.parents[:2]:
        name = path.relative_to(run).as_posix()
        if (run / DATABASE).is_file() and any(fnmatchcase(name, own) for own in OWN_FILES):
            return run
    return None


class Run:
    """Reads a run, also while another process writes it."""

    def __init__(self, path: Path) -> None:
        if not (path / DATABASE).is_file():
            raise InputError(f"{path} is not a run folder: it has no {DATABASE}")
        self.path = path
        self._lock = threading.RLock()
        self._heightmap = lru_cache(maxsize=4)(self._read_heightmap)
        self._config = lru_cache(maxsize=16)(self._read_config)
        with self._guard():
            self._db = sqlite3.connect(
                self._address(), uri=True, timeout=30, check_same_thread=False
            )
            self.version = int(self._db.execute("PRAGMA user_version").fetchone()[0])
        if self.version > schema.FORMAT_VERSION:
            raise InputError(f"{path} is from a newer grasp_suck (format {self.version}); upgrade")
        if self.version < 1:
            raise InputError(f"{path / DATABASE} is empty, or is not a grasp_suck run")
        with self._guard():
            self._prepare()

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
        return not (self.count() or checkpoint_files(self.path))

    def checkpoints(self) -> list[Path]:
        void = self._void_from()
        return [
            path for path in checkpoint_files(self.path) if not void or attempts_behind(path) < void
        ]

    def starts(self) -> list[Start]:
        found = self._query(
            "SELECT config, tools, purpose, file_found, file_written FROM starts ORDER BY number"
        )
        try:
            return [
                Start(self._config(config), tuple(tools.split()), Purpose(purpose), *digests)
                for config, tools, purpose, *digests in found
            ]
        except ValueError as error:
            raise InputError(f"the settings in {self.path / DATABASE} are damaged") from error

    def latest_source(self) -> str:
        found = self._query(
            "SELECT source FROM attempts WHERE source > '' ORDER BY number DESC LIMIT 1"
        )
        return str(found[0][0]) if found else ""

    def has_format_1_attempts(self) -> bool:
        return bool(self._query("SELECT 1 FROM attempts WHERE number = 1 AND source IS NULL"))

    def workspaces(self) -> list[Workspace]:
        found = self._query("SELECT DISTINCT workspace FROM heightmaps")
        try:
            return [Workspace.model_validate_json(text) for (text,) in found]
        except ValueError as error:
            raise InputError(f"a workspace in {self.path / DATABASE} is damaged") from error

    def corrections(self, after: int = 0) -> dict[int, int]:
        """By its own number, the attempt that each correction since number `after` was of."""
        return dict(self._query("SELECT number, attempt FROM corrections WHERE number > ?", after))

    def relearn_to(self) -> int:
        """Weights from before this attempt were taken back, and have to catch up with it."""
        return int(self._query("SELECT coalesce(max(attempts), 0) FROM retractions")[0][0])

    def update_count(self) -> int:
        return int(self._query("SELECT coalesce(max(number), 0) FROM updates")[0][0])

    def rows(self, first: int = 1) -> list[Row]:
        outcomes = {outcome.value: outcome for outcome in Outcome}
        found = self._query(
            "SELECT number, id, episode, stamp, tool,"
            f" iif(primitive = '{Primitive.PUSH}', '{PUSH}', tool),"
            " coalesce(corrected, outcome), coalesce(probability, 0), changed_tool, demonstrated,"
            " after_map IS NOT NULL, seconds, coalesce(source, '') FROM attempts"
            " WHERE number >= ? ORDER BY number",
            first,
        )
        return [Row._make((*row[:6], outcomes[row[6]], *row[7:])) for row in found]

    def sensed_outcomes(self) -> dict[int, Outcome]:
        """What the sensors said of the attempts that an operator corrected."""
        found = self._query("SELECT number, outcome FROM attempts WHERE corrected IS NOT NULL")
        return {number: Outcome(outcome) for number, outcome in found}

    def attempt(self, number: int) -> Attempt:
        """Without its camera frame, which `capture` reads."""
        row = self._stored(number)
        try:
            return Attempt(
                before=self._situation(row["before_map"], row["before_context"]),
                action=encoding.load_action(row["action"], row["weights"] or ""),
                outcome=Outcome(row["corrected"] or row["outcome"]),
                after=row["after_map"] and self._situation(row["after_map"], row["after_context"]),
                episode=row["episode"],
                detail=row["detail"],
                seconds=json.loads(row["seconds"]),
                stamp=row["stamp"],
                id=row["id"],
                source=row["source"] or "",
                config=row["config"] and self._config(row["config"]),
                pose=row["pose"] and np.reshape(json.loads(row["pose"]), (4, 4)),
            )
        except (ValueError, LookupError, zlib.error) as error:
            raise DamagedAttempt(self.path, number) from error

    def capture(self, number: int) -> Capture | None:
        """The camera frame that an attempt was chosen from, if it was kept."""
        return frames.load_frame(self.path, self._stored(number)["id"])

    def _void_from(self) -> int | None:
        """The first attempt of a retraction whose checkpoints are still to be cleared away."""
        return self._query("SELECT min(first) FROM retractions WHERE pending")[0][0] or None

    def _stored(self, number: int) -> dict[str, Any]:
        if not 1 <= number <= self.count():
            raise InputError(f"{self.path} has no attempt {number}")
        with self._guard():
            found = self._db.execute("SELECT * FROM attempts WHERE number = ?", (number,))
            if not (values := found.fetchall()):
                raise DamagedAttempt(self.path, number)
            return dict(zip((column[0] for column in found.description), values[0], strict=True))

    def _situation(self, heightmap: int, context: str) -> Situation:
        return encoding.load_situation(self._heightmap(heightmap), context)

    def _address(self) -> str:
        """Such that reading leaves every file as it was, and no new one behind."""
        database = (self.path / DATABASE).absolute()
        if Path(f"{database}-wal").exists():
            mode = "mode=ro"  # It does not fold the log that a crash left into the database.
        elif os.access(self.path, os.W_OK) and os.access(database, os.W_OK):
            mode = "mode=rw"  # Unlike 'ro', it removes the empty log that it has to make.
        else:
            mode = "immutable=1"  # SQLite cannot make a log here, so nobody can be writing.
        return f"{database.as_uri()}?{mode}"

    def _prepare(self) -> None:
        if self.version == 1:
            schema.disguise(self._db)
        self._db.execute("PRAGMA query_only = ON")

    def _read_heightmap(self, id_: int) -> Heightmap:
        return encoding.unpack_heightmap(
            *self._query("SELECT workspace, cells, free FROM heightmaps WHERE id = ?", id_)[0]
        )

    def _read_config(self, id_: int) -> Config:
        ((settings,),) = self._query("SELECT settings FROM configs WHERE id = ?", id_)
        return Config.model_validate_json(settings)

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
