"""What the cell needs of each device. Any method may raise `DeviceFault`."""

from typing import Protocol

from grasp_suck.arrays import Array, Pose
from grasp_suck.perception.frame import Capture


class Arm(Protocol):
    """Moves return at standstill. Poses are the flange's, in the base frame; speeds are m/s."""

    def move_linear(self, flange: Pose, speed: float) -> None: ...

    def move_joints(self, joints: Array, speed: float) -> None: ...

    def state(self) -> tuple[Array, Pose]:
        """The joints, in radians, and the flange's pose."""


class Vacuum(Protocol):
    def switch(self, on: bool) -> None: ...

    def read(self) -> int:
        """Sensor counts from 0 to 1023. More is a deeper vacuum."""


class Fingers(Protocol):
    def grip(self, closed: bool) -> None: ...


class Camera(Protocol):
    def capture(self) -> Capture:
        """A frame that was taken after this call began."""
