"""Writes a run folder, so that a crash at any moment leaves it whole."""

import fcntl
import hashlib
import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from grasp_suck.actions import PUSH, Attempt, Outcome, Situation
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.files import dump_mapping, write_atomic
from grasp_suck.runs import encoding, frames, schema
from grasp_suck.runs.board import Board
from grasp_suck.runs.folder import CONFIG, DATABASE, Run, checkpoints

KEPT_CHECKPOINTS = 3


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
            schema.create(path / DATABASE)
        super().__init__(path)
        for partial in (path / "checkpoints").glob("*.partial"):
            partial.unlink()
        # A run keeps its settings until new ones have led to an attempt: they may yet be refused.
        self._unsaved: Config | None = config
        if self.is_blank:
            self._save_config()
        self._board = Board(path)
        self._pending_updates: list[tuple[int, int, float | None, str]] = []
        self._frame_writer = ThreadPoolExecutor(1)

    def close(self) -> None:
        try:
            self._frame_writer.shutdown()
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
            self._save_config()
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
                "source": attempt.source,
                "config": attempt.config and self._store_config(attempt.config),
                "weights": action.weights,
                "pose": None if attempt.pose is None else json.dumps(attempt.pose.tolist()),
            }
            sql = f"INSERT INTO attempts ({', '.join(row)}) VALUES (:{', :'.join(row)})"
            number = int(self._db.execute(sql, row).lastrowid or 0)
        self._frame_writer.submit(frames.save_frame, self.path, attempt)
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
        for path in checkpoints(self.path)[:-KEPT_CHECKPOINTS]:
            path.unlink()

    def _address(self) -> str:
        return f"{(self.path / DATABASE).absolute().as_uri()}?mode=rw"

    def _prepare(self) -> None:
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if self.version == 1:
            schema.migrate(self._db)
            self.version = schema.FORMAT_VERSION

    def _save_config(self) -> None:
        if self._unsaved:
            write_atomic(self.path / CONFIG, dump_mapping(self._unsaved.model_dump(mode="json")))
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
