"""The ways in which work stops short."""

from pathlib import Path


class InputError(ValueError):
    """A file, setting or frame is wrong. The message is one line that names the cause."""


class DamagedAttempt(InputError):
    def __init__(self, run: Path, number: int) -> None:
        super().__init__(f"attempt {number} of {run} is damaged")
        self.number = number


class DeviceFault(RuntimeError):
    """A device failed or fell silent. The message names the device. Never a training label."""


class StorageError(OSError):
    """The run folder cannot be written, as on a full disk. What it holds is whole."""


class Refused(RuntimeError):
    """A target failed a safety check, before any motion was sent."""
