"""Helpers for the tests of what is stored.

As a program, it kills a command at each of its writes in turn: see `killed_at_each_step`.
"""

import hashlib
import importlib
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

FIXTURES = Path(__file__).parent / "fixtures"
# Quick to simulate and to learn in.
SMALL = (
    "sim: {count: 3, image: [200, 200]}\n"
    "learning: {batch_size: 2, updates_per_attempt: 1, checkpoint_period: 2}\n"
)


def released_run(folder: Path, archive: str = "release-0.1.0") -> Path:
    shutil.unpack_archive(FIXTURES / f"{archive}.tar.xz", folder)
    return folder / "run"


def contents(folder: Path) -> dict[str, str]:
    """The digest of every file under `folder`."""
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
        if path.is_file()
    }


def killed_at_each_step(run: Path, folder: Path, command: str, *words: object) -> list[Path]:
    """Copies of `run` on which the command got SIGKILL before its 1st, 2nd... write.

    A write is an SQL statement other than a query, a rename or a removal. The last copy is the
    one on which the command finished.
    """
    arguments = [sys.executable, __file__, run, folder, command, *words]
    subprocess.run(list(map(str, arguments)), check=True, capture_output=True, timeout=400)
    return sorted(folder.iterdir())


def _die_at(step: int, run: Path) -> None:
    steps, connect = itertools.count(), sqlite3.connect

    def count(is_write: bool) -> None:
        if is_write and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        database = connect(*arguments, **options)
        writes = ("BEGIN", "ALTER", "CREATE TABLE", "PRAGMA user_version =", "UPDATE", "COMMIT")
        database.set_trace_callback(lambda sql: count(sql.startswith(writes)))
        return database

    sqlite3.connect = traced
    sys.addaudithook(
        lambda event, on: count(event in ("os.rename", "os.remove") and str(run) in str(on[0]))
    )


def _main(run: str, folder: str, command: str, *words: str) -> None:
    from grasp_suck.cli.main import main

    importlib.import_module("grasp_suck.cli.data")
    if command == "retract":  # Once, rather than in each child.
        importlib.import_module("grasp_suck.learning.retraction")
    for step in itertools.count():
        copy = shutil.copytree(run, Path(folder, f"{step:03}"))
        if not (child := os.fork()):
            _die_at(step, copy)
            sys.argv = ["grasp-suck", command, str(copy), *words]
            main()
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)


if __name__ == "__main__":
    _main(*sys.argv[1:])
