"""The settings that a run goes on with, and its `config.yaml`, which may be the user's.

The database holds the settings. The file is rewritten only while it is, byte for byte, what we
wrote. If it has changed since the latest start, then it is the user's newer word, and counts.
"""

import contextlib
import hashlib
from dataclasses import dataclass
from pathlib import Path

from grasp_suck.config import Config
from grasp_suck.config_files import load_config
from grasp_suck.errors import InputError
from grasp_suck.files import dump_mapping, read_mapping
from grasp_suck.runs.folder import CONFIG, Purpose, Run, Start


@dataclass(frozen=True)
class Settings:
    """A whole cell, and those of its tools that pick."""

    cell: Config
    tools: tuple[str, ...] = ()  # None named means all.

    @property
    def picking(self) -> Config:
        return self.cell.only_tools(list(self.tools)) if self.tools else self.cell

    def with_cell(self, cell: Config) -> "Settings":
        return Settings(cell, tuple(tool for tool in self.tools if tool in cell.tools))


def run_settings(run: Run) -> Settings:
    """Those of the latest start that led to a known outcome, with edits to the file since."""
    path, starts = run.path / CONFIG, run.starts()
    if not starts:  # Format 1 has the file alone.
        return Settings(load_config(path, whole=True) if path.exists() else Config())
    latest = starts[-1]
    settings = Settings(latest.config, latest.tools)
    if not path.exists() or _file_digest(path) in (latest.file_found, latest.file_written):
        return settings
    try:
        return settings.with_cell(load_config(path, latest.config))
    except InputError:
        if any(start.file_written for start in starts):
            raise
        return settings  # It never was the run's, and may be about something else.


def run_config(run: Run) -> Config:
    """With every tool of the cell."""
    return run_settings(run).cell


def plan_start(run: Run, settings: Settings, purpose: Purpose) -> tuple[list[Start], bytes | None]:
    """The records to add, and then the file's new content, or None if the file is the user's."""
    path, earlier = run.path / CONFIG, run.starts()
    found = _file_digest(path)
    added = [] if earlier or run.is_blank else _start_of_format_1(run, found)
    content = dump_mapping(settings.cell.model_dump(mode="json"))
    written = {start.file_written for start in earlier + added}
    is_ours = not path.is_symlink() and (found is None or found in written)
    new = Start(
        settings.cell, settings.tools, purpose, found, _digest(content) if is_ours else None
    )
    return [*added, new], content if is_ours else None


def _start_of_format_1(run: Run, found: str | None) -> list[Start]:
    """Its file is ours unless someone has laid it out or commented on it."""
    with contextlib.suppress(InputError):
        is_ours = found == _digest(dump_mapping(read_mapping(run.path / CONFIG)))
        return [Start(run_config(run), (), Purpose.PICKING, found, found if is_ours else None)]
    return []


def _file_digest(path: Path) -> str | None:
    return _digest(path.read_bytes()) if path.exists() else None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
