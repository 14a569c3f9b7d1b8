"""Writes a run folder, so that a crash at any moment leaves it whole."""

import contextlib
import fcntl
import hashlib
import json
import logging
import math
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from grasp_suck.actions import PUSH, Attempt, Outcome, Situation
from grasp_suck.config import Config
from grasp_suck.core.atomic import UNFINISHED, sync, write_atomic
from grasp_suck.errors import InputError, StorageError
from grasp_suck.runs import encoding, frames, schema
from grasp_suck.runs.board import Board
from grasp_suck.runs.folder import (
    CHECKPOINTS,
    CONFIG,
    DATABASE,
    Purpose,
    Run,
    attempts_behind,
    checkpoint_files,
)
from grasp_suck.runs.settings import Settings, plan_start
from grasp_suck.runs.sources import require_fit

KEPT_CHECKPOINTS = 3
log = logging.getLogger(__name__)


class RunWriter(Run):
    """The one writer. Its lock goes with the process, so a crash leaves none behind."""

    def __init__(
        self,
        path: Path,
        config: Config | None,
        tools: Sequence[str] = (),
        source: str = "",
        purpose: Purpose = Purpose.PICKING,
    ) -> None:
        """Opens or makes a run of the cell `config`, in which `tools` pick, or all.

        Without `config`, it opens a run that exists, to amend it.
        """
        self.cell, self.source, self._purpose = config, source, purpose
        self.weights = ""  # Stored for the actions that name none, as a frozen policy's do not.
        self._pending_updates: list[tuple[int, int, float | None, str]] = []
        # A run keeps its settings until new ones have led to a known outcome: they may not work.
        self._unsaved = Settings(config, tuple(tools)) if config else None
        if config is None:
            Run(path).close()
        elif checkpoint_files(path) and not (path / DATABASE).exists():
            raise InputError(f"{path} has checkpoints but no {DATABASE}; use another run folder")
        with contextlib.ExitStack() as stack:
            stack.enter_context(_locked(path))
            if config:
                require_fit(path, source, purpose)
            if not (path / DATABASE).exists():
                schema.create(path / DATABASE)
            super().__init__(path)
            stack.callback(super().close)
            self._board = Board(self)
            self._frame_writer = stack.enter_context(ThreadPoolExecutor(1))
            self._tidy()
            if self.is_blank:
                self._save_settings()
            self._resources = stack.pop_all()

    def close(self) -> None:
        with self._resources:
            with self._guard(), self._db:
                self._write_updates()
            with contextlib.suppress(StorageError):  # A reader that outlasts us will not do it.
                self._query("PRAGMA wal_checkpoint(PASSIVE)")

    @property
    def free_megabytes(self) -> float:
        return shutil.disk_usage(self.path).free / 1e6

    def append(self, attempt: Attempt) -> int:
        """Returns the attempt's number, from 1, once it is on the disk. A repeat is not stored."""
        action, before, after = attempt.action, attempt.before, attempt.after
        with self._guard(), self._db:
            if known := self._query("SELECT number FROM attempts WHERE id = ?", attempt.id):
                return int(known[0][0])
            if attempt.outcome is not Outcome.UNKNOWN:
                self._save_settings()
            self._write_updates()
            row = {
                "id": attempt.id,
                "episode": attempt.episode,
                "stamp": attempt.stamp,
                "tool": action.tool,
                "primitive": str(action.primitive),
                "outcome": str(attempt.outcome),
                "probability": action.probability,
                "changed_tool": attempt.changed_tool,
                "demonstrated": action.demonstrated,
                "before_map": self._store_map(before),
                "after_map": after and self._store_map(after),
                "seconds": json.dumps(attempt.seconds),
                "detail": attempt.detail,
                "action": encoding.dump_action(action),
                "before_context": encoding.dump_context(before),
                "after_context": after and encoding.dump_context(after),
                "source": attempt.source or self.source,
                "config": attempt.config and self._store_config(attempt.config),
                "weights": action.weights or self.weights,
                "pose": None if attempt.pose is None else json.dumps(attempt.pose.tolist()),
            }
            sql = f"INSERT INTO attempts ({', '.join(row)}) VALUES (:{', :'.join(row)})"
            number = int(self._db.execute(sql, row).lastrowid or 0)
        self._frame_writer.submit(frames.save_frame, self.path, attempt)
        with self._lock:
            self._board.log_attempts(number)
        return number

    def correct(self, number: int, outcome: str) -> int:
        """Records the operator's word on a pick, and returns the correction's own number.

        What was sensed stays in its own column.
        """
        allowed = (Outcome.SUCCESS, Outcome.FAILURE, Outcome.UNKNOWN)
        if outcome not in allowed:
            raise InputError(f"the outcome must be one of {', '.join(allowed)}, not '{outcome}'")
        if self.attempt(number).action.head == PUSH and outcome != Outcome.UNKNOWN:
            raise InputError(f"attempt {number} is a push, which neither succeeds nor fails")
        with self._guard():
            with self._db:
                correction = self._mark(number, Outcome(outcome))
            self._board.redraw(number)
        return correction

    def retract(self, first: int, last: int) -> None:
        """Marks the attempts unknown, and voids the checkpoints since `first`, in one transaction.

        The caller has made sure of a checkpoint from before them.
        """
        taken_back = any(attempts_behind(path) >= first for path in self.checkpoints())
        with self._guard(), self._db:
            for number in range(first, last + 1):
                self._mark(number, Outcome.UNKNOWN)
            self._db.execute(
                "INSERT INTO retractions VALUES (NULL, ?, ?, ?, 1)",
                (first, last, self.count() if taken_back else 0),
            )
        self._tidy()

    def is_retracted(self, first: int, last: int) -> bool:
        """Whether a retraction took in all these attempts, and none has been corrected since."""
        covers = self._query(
            "SELECT 1 FROM retractions WHERE first <= ? AND last >= ?", first, last
        )
        rows = self.rows(first)[: last - first + 1]
        return bool(covers) and all(row.outcome is Outcome.UNKNOWN for row in rows)

    def log_update(self, number: int, attempts: int, loss: float, weights: str = "") -> None:
        """Written with the next attempt, to spare the disk a sync."""
        self._board.log_loss(number, loss)
        with self._lock:
            self._pending_updates.append(
                (number, attempts, loss if math.isfinite(loss) else None, weights)
            )

    def checkpoint_path(self, attempts: int, updates: int) -> Path:
        return self.path / "checkpoints" / f"{attempts:09}-{updates:09}.safetensors"

    def prune_checkpoints(self) -> None:
        for path in checkpoint_files(self.path)[:-KEPT_CHECKPOINTS]:
            path.unlink()

    def _address(self) -> str:
        return f"{(self.path / DATABASE).absolute().as_uri()}?mode=rw"

    def _prepare(self) -> None:
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if self.version == 1:
            schema.migrate(self._db)
            self.version = schema.FORMAT_VERSION

    def _mark(self, number: int, outcome: Outcome) -> int:
        self._db.execute("UPDATE attempts SET corrected = ? WHERE number = ?", (outcome, number))
        added = self._db.execute(
            "INSERT INTO corrections VALUES (NULL, ?, ?, ?)", (number, outcome, time.time())
        )
        return int(added.lastrowid or 0)

    def _tidy(self) -> None:
        """Finishes what a kill cut short. Each step may be repeated."""
        folder = self.path / "checkpoints"
        folder.mkdir(exist_ok=True)
        for partial in (*folder.glob(UNFINISHED), *self.path.glob(f"{CHECKPOINTS}.partial")):
            partial.unlink()
        if first := self._void_from():
            void = [path for path in checkpoint_files(self.path) if attempts_behind(path) >= first]
            for path in void[:-1]:
                path.unlink()
            if void:  # The weights as they were are kept, should the range be a slip.
                ((number,),) = self._query("SELECT max(number) FROM retractions")
                void[-1].rename(folder / f"retraction-{number}.safetensors")
            sync(folder)
            self._board.redraw(first)
            with self._guard(), self._db:
                self._db.execute("UPDATE retractions SET pending = 0")

    def _save_settings(self) -> None:
        """The database first, so that a file of ours is never taken for the user's."""
        if not self._unsaved:
            return
        starts, content = plan_start(self, self._unsaved, self._purpose)
        with self._guard(), self._db:
            for config, tools, *rest in starts:
                self._db.execute(
                    "INSERT INTO starts VALUES (NULL, ?, ?, ?, ?, ?)",
                    (self._store_config(config), " ".join(tools), *rest),
                )
        if content:
            write_atomic(self.path / CONFIG, content)
        else:
            log.warning(
                "%s is yours, and is left alone; the run keeps its settings in %s",
                self.path / CONFIG,
                DATABASE,
            )
        self._unsaved = None

    def _write_updates(self) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO updates VALUES (?, ?, ?, ?)", self._pending_updates
        )
        self._pending_updates.clear()

    def _store_map(self, situation: Situation) -> int:
        """One attempt's next state is the following attempt's state, and is stored once."""
        workspace = situation.heightmap.workspace.model_dump_json()
        cells = encoding.pack_heightmap(situation.heightmap)
        free = situation.heightmap.free.pack() if situation.heightmap.free else None
        digest = hashlib.blake2b(
            workspace.encode() + cells + (free or b""), digest_size=16
        ).digest()
        self._db.execute(
            "INSERT OR IGNORE INTO heightmaps VALUES (NULL, ?, ?, ?, ?)",
            (digest, workspace, cells, free),
        )
        return int(self._query("SELECT id FROM heightmaps WHERE digest = ?", digest)[0][0])

    def _store_config(self, config: Config) -> int:
        settings = config.model_dump_json()
        self._db.execute("INSERT OR IGNORE INTO configs VALUES (NULL, ?)", (settings,))
        return int(self._query("SELECT id FROM configs WHERE settings = ?", settings)[0][0])


@contextlib.contextmanager
def _locked(run: Path) -> Iterator[None]:
    run.mkdir(parents=True, exist_ok=True)
    with (run / "writer.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"{run} is being written by another process; end that, or use another run folder"
            ) from error
        yield
