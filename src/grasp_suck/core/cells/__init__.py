"""The benchmark's cells, each a configuration file that a user can copy."""

from pathlib import Path

from grasp_suck.errors import InputError

FOLDER = Path(__file__).parent


def cell_file(name: str) -> Path:
    files = {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}
    if name not in files:
        raise InputError(f"no cell '{name}'; the cells are {', '.join(files)}")
    return files[name]
