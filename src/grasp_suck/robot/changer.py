"""The tool rack. It has no sensor, so the mounted tool is only what we remember."""

import fcntl
from pathlib import Path

import numpy as np

from grasp_suck.config import Config, Slot
from grasp_suck.core.atomic import write_atomic
from grasp_suck.errors import DeviceFault, InputError
from grasp_suck.files import read_text
from grasp_suck.robot.safety import Move

NO_TOOL = "none"
CHANGING = "?"
SIMULATED_SLOT = {
    "front": (0.83, 17.84, -15.67, 0.23, 90.64, -47.36),
    "seated": (0.76, 26.51, -27.71, 0.23, 94.01, -47.41),
    "above": (0.76, 27.93, -34.75, 0.23, 99.63, -47.39),
}
SLOT_PITCH = 5.0  # Degrees of joint 1.


def slot_of(config: Config, name: str) -> Slot:
    """A tool's configured slot, or its place in the simulated rack."""
    if slot := config.tools[name].slot:
        return slot
    turn = np.array([SLOT_PITCH, 0, 0, 0, 0, SLOT_PITCH]) * list(config.tools).index(name)
    return Slot(**{key: tuple(joints - turn) for key, joints in SIMULATED_SLOT.items()})


def change_moves(config: Config, old: str | None, new: str) -> list[Move]:
    """A tool slides into its slot from the front, and the flange lifts off it; then the reverse."""
    fast, slow = config.motion.speed, config.motion.approach_speed
    steps = []
    if old:
        slot = slot_of(config, old)
        steps += [(slot.front, fast), (slot.seated, slow), (slot.above, slow)]
    slot = slot_of(config, new)
    steps += [
        (slot.above, fast),
        (slot.seated, slow),
        (slot.front, slow),
        (config.motion.home, fast),
    ]
    return [Move(np.radians(joints), speed) for joints, speed in steps]


class MountedTool:
    """The tool on the flange. With a `path`, it outlives the process."""

    def __init__(self, config: Config, path: Path | None = None, initial: str = CHANGING) -> None:
        self._names = [*config.tools, NO_TOOL]
        self._path = path
        self._name = read_text(path).strip() if path and path.exists() else initial
        self._before = CHANGING

    def lock(self) -> None:
        """Until this process ends. Two arms that shared the file would confuse their tools."""
        if not self._path:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = self._path.with_name(f"{self._path.name}.lock").open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"another cell uses {self._path}; give each its own tool_file:="
            ) from error

    def get(self, moving: bool = False) -> str | None:
        """While the arm is `moving`, a change that is under way is not one that was interrupted."""
        name = self._before if moving and self._name == CHANGING else self._name
        if name not in self._names:
            raise DeviceFault(
                "tool changer: the mounted tool is unknown (a first start, or an interrupted "
                f"change). Look, then call agent_server_node/confirm_tool with one of {self._names}"
            )
        return None if name == NO_TOOL else name

    def confirm(self, name: str) -> None:
        if name not in self._names:
            raise InputError(f"no tool '{name}'; use one of {', '.join(self._names)}")
        self._store(name)

    def begin_change(self) -> None:
        self._before = self._name
        self._store(CHANGING)

    def _store(self, name: str) -> None:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(self._path, f"{name}\n".encode())
        self._name = name
