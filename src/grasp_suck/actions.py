"""The plain values that travel between the camera, the policy, the arm and the run folder."""

import enum
import time
import uuid
from dataclasses import dataclass, field

from grasp_suck.arrays import Pose
from grasp_suck.config import Config
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.heightmap import Heightmap

Vector = tuple[float, float, float]
PUSH = "push"
EVERY_TOOL = "*"
PICK_REWARD = 5.0


class Primitive(enum.StrEnum):
    SUCK = "suck"
    GRASP = "grasp"
    PUSH = "push"


class Outcome(enum.StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    INVALID = "invalid"  # Chosen, then refused by the safety checks.
    PUSHED = "pushed"
    UNKNOWN = "unknown"  # A device fault or a dry run: recorded, never learned from.


REWARDS = {
    Outcome.SUCCESS: PICK_REWARD,
    Outcome.FAILURE: -PICK_REWARD,
    Outcome.INVALID: -3 * PICK_REWARD,
    Outcome.PUSHED: 0.0,
}


@dataclass(frozen=True)
class Action:
    """One pick or push. Points are in metres in the arm's base frame."""

    tool: str
    primitive: Primitive
    pixel: tuple[int, int]  # Row and column of the heightmap.
    position: Vector  # On the object's surface.
    target: Vector  # Where the tool's tip goes.
    yaw: float = 0.0  # Of the gripper's closing direction, in radians from +x towards +y.
    axis: Vector = (0.0, 0.0, 1.0)  # From the tip up the tool.
    stroke: tuple[float, float] = (0.0, 0.0)  # A push's travel.
    probability: float = 0.0  # That a pick succeeds.
    value: float = 0.0  # Q.
    explored: bool = False
    demonstrated: bool = False
    weights: str = field(default="", compare=False)  # Their fingerprint, or a baseline's name.

    @property
    def head(self) -> str:
        """The Q map that this action belongs to: a tool's name, or 'push'."""
        return PUSH if self.primitive is Primitive.PUSH else self.tool


def _bars_every_tool(action: Action, outcome: Outcome) -> bool:
    """An upright cup is slim. Where it is refused, as under a keep-out box, no tool can go."""
    upright = action.primitive is Primitive.SUCK and action.axis[2] == 1
    return outcome is Outcome.INVALID and upright


@dataclass(frozen=True)
class Setback:
    """An earlier miss or push on an object that is still in the bin."""

    head: str
    pixel: tuple[int, int]
    height: float
    moved: bool = False  # The object has shifted since, and `pixel` has followed it.


@dataclass(frozen=True)
class Situation:
    """All that the policy may know."""

    heightmap: Heightmap
    mounted: str | None = None
    setbacks: tuple[Setback, ...] = ()
    pushes: int = 0  # Since the last success.

    def after(self, action: Action, outcome: Outcome, heightmap: Heightmap) -> "Situation":
        setbacks = list(self.setbacks)
        if outcome is not Outcome.SUCCESS:
            height = float(self.heightmap.height[action.pixel])
            head = EVERY_TOOL if _bars_every_tool(action, outcome) else action.head
            setbacks.append(Setback(head, action.pixel, height))
        standing = []
        for each in setbacks:
            if heightmap.still_has(each.pixel, each.height):
                standing.append(each)
            elif outcome not in (Outcome.SUCCESS, Outcome.UNKNOWN) and each.head != EVERY_TOOL:
                # Nothing has left the bin, and what is too heavy here is too heavy over there.
                pixel = heightmap.find_again(self.heightmap, each.pixel, each.height)
                if pixel:
                    standing.append(Setback(each.head, pixel, float(heightmap.height[pixel]), True))
        pushes = 0 if outcome is Outcome.SUCCESS else self.pushes + (action.head == PUSH)
        mounted = self.mounted if outcome is Outcome.INVALID else action.tool
        return Situation(heightmap, mounted, tuple(standing), pushes)


@dataclass(frozen=True)
class Attempt:
    """One transition."""

    before: Situation
    action: Action
    outcome: Outcome
    after: Situation | None  # None when no frame could be taken afterwards.
    episode: str = ""
    detail: str = ""  # The raw sensor readings, or why it was refused or is unknown.
    seconds: dict[str, float] = field(default_factory=dict)  # Wall time by phase.
    stamp: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    source: str = ""  # Where it ran: 'robot', 'twin', or the simulator's name.
    config: Config | None = None  # Of the cell that made it.
    # The tool's tip where the approach ended, as the arm reported it. None if it never got there.
    pose: Pose | None = field(default=None, compare=False)
    capture: Capture | None = field(default=None, compare=False)  # The frame behind `before`.

    @property
    def terminal(self) -> bool:
        """Only an emptied bin is an ending. Running out of attempts is not."""
        return self.after is not None and self.after.heightmap.is_empty

    @property
    def bars_every_tool(self) -> bool:
        return _bars_every_tool(self.action, self.outcome)

    @property
    def changed_tool(self) -> bool:
        return self.outcome is not Outcome.INVALID and self.action.tool != self.before.mounted
