"""The tables of a run's database, and the step from format 1 to format 2."""

import contextlib
import sqlite3
from pathlib import Path

from grasp_suck.core.atomic import replacing

FORMAT_VERSION = 2
FORMAT_1 = """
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
"""
# What format 2 adds. The columns are NULL in the rows of format 1, which are never rewritten.
NEW_COLUMNS = {
    "attempts": {"source": "TEXT", "config": "INTEGER", "weights": "TEXT", "pose": "TEXT"},
    "heightmaps": {"free": "BLOB"},
    "updates": {"weights": "TEXT"},
}
NEW_TABLES = {
    "configs": "id INTEGER PRIMARY KEY, settings TEXT NOT NULL UNIQUE",
    "starts": "number INTEGER PRIMARY KEY, config INTEGER NOT NULL, tools TEXT NOT NULL,"
    " purpose TEXT NOT NULL, file_found TEXT, file_written TEXT",
    "corrections": "number INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, outcome TEXT NOT NULL,"
    " stamp REAL NOT NULL",
    "retractions": "number INTEGER PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL,"
    " attempts INTEGER NOT NULL, pending INTEGER NOT NULL",
}


def create(path: Path) -> None:
    with replacing(path) as partial, contextlib.closing(sqlite3.connect(partial)) as blank:
        blank.executescript(f"PRAGMA synchronous = OFF; {FORMAT_1}")  # It is synced as a whole.
        migrate(blank)
        blank.execute("PRAGMA journal_mode = WAL")


def migrate(database: sqlite3.Connection) -> None:
    """From format 1, in one transaction: after a kill the run is wholly in one or the other."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        for table, columns in NEW_COLUMNS.items():
            for column, kind in columns.items():
                database.execute(f"ALTER TABLE {table} ADD COLUMN {column} {kind}")
        for table, definition in NEW_TABLES.items():
            database.execute(f"CREATE TABLE {table} ({definition})")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def disguise(database: sqlite3.Connection) -> None:
    """Makes format 1 read as if it were migrated, to this connection alone and with no write."""
    database.execute("PRAGMA temp_store = MEMORY")
    for table, columns in NEW_COLUMNS.items():
        absent = ", ".join(f"NULL AS {column}" for column in columns)
        database.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {absent} FROM main.{table}")
    for table, definition in NEW_TABLES.items():
        database.execute(f"CREATE TEMP TABLE {table} ({definition})")
