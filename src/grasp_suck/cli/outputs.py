"""The one check that no command writes over what it reads, or over a part of a run."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from grasp_suck.cli.common import configuration
from grasp_suck.errors import InputError
from grasp_suck.runs.folder import Run, owner
from grasp_suck.runs.settings import run_config


def protect_inputs(arguments: Namespace, names: list[str]) -> None:
    """`names` are the arguments that are written. Links and other spellings are seen through."""
    given = dict(vars(arguments))
    for output in [given.pop(name) for name in names]:
        if output.is_dir():
            raise InputError(f"cannot write {output}: it is a folder")
        if run := owner(output.resolve()) or owner(output.parent.resolve() / output.name):
            raise InputError(f"cannot write {output}: that name belongs to the run {run}")
        for source in _inputs(arguments, list(given.values())) if output.exists() else ():
            if source.exists() and source.samefile(output):
                raise InputError(f"cannot write {output}: it is the input {source}; name another")


def _inputs(arguments: Namespace, values: list[object]) -> Iterator[Path]:
    """The files on the command line, in the configuration, and in that of each run that is read."""
    named = [*_paths(values), *map(Path, filter(None, [vars(arguments).get("model")]))]
    yield from named
    if "config" in arguments:
        yield from _paths(configuration(arguments))
    for path in named:
        with contextlib.suppress(InputError), Run(path) as run:
            yield from _paths(run_config(run))


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel):
        yield from _paths(list(dict(value).values()))
    elif isinstance(value, list):
        for each in value:
            yield from _paths(each)
