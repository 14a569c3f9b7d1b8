"""The one configuration, for the command line and the launch files.

Lengths are in metres, times in seconds and angles in degrees. The frame is the arm's base.
"""

import difflib
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from grasp_suck.errors import InputError

MAX_CELLS = 1_000_000
MAX_TOOLS = 8  # The plan weighs every set of them.


def _rising(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("the first value must be less than the second")
    return span


def _sorted(span: tuple[float, float]) -> tuple[float, float]:
    return min(span), max(span)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder = Path((info.context or {}).get("folder", ".")).absolute()
    if not os.path.lexists(folder / path):
        path = Path(str(path).replace("\\", "/"))  # As typed on Windows.
    return folder / path.expanduser()


Span = Annotated[tuple[float, float], AfterValidator(_rising)]
Tilt = Annotated[float, Field(ge=0, le=60)]
Side = Annotated[int, Field(ge=32, le=5000)]
Joints = tuple[float, float, float, float, float, float]
Fraction = Annotated[float, Field(ge=0, le=1)]
Small = Annotated[float, Field(gt=0, le=0.3)]
File = Annotated[Path, AfterValidator(_beside_config)]
ToolName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,31}$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Box(Section):
    x: Span
    y: Span
    z: Span


class Workspace(Box):
    """The inside of the pick bin. z starts at its floor; all around it counts as wall."""

    x: Span = (0.594, 0.966)
    y: Span = (-0.486, -0.114)
    z: Span = (0.0, 0.28)
    wall_height: NonNegativeFloat = 0.12
    resolution: Annotated[float, Field(ge=0.001, le=0.006)] = 0.003

    @property
    def shape(self) -> tuple[int, int]:
        """Rows (along y) and columns (along x) of the heightmap."""
        rows, columns = (int((b - a) / self.resolution + 1e-6) for a, b in (self.y, self.x))
        return rows, columns

    @property
    def centre(self) -> tuple[float, float]:
        return sum(self.x) / 2, sum(self.y) / 2

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        width, length, height = (high - low for low, high in (self.x, self.y, self.z))
        if width * length > MAX_CELLS * self.resolution**2 or height > 2:
            raise ValueError(
                f"larger than the limit of {MAX_CELLS} cells and 2 m; if it is in millimetres, "
                "use metres"
            )
        if min(width, length) < 16 * self.resolution - 1e-9:
            raise ValueError("narrower than 16 cells")
        return self


class Slot(Section):
    """A tool's place in the rack, as joint angles."""

    front: Joints
    seated: Joints
    above: Joints


class ToolBase(Section):
    length: PositiveFloat  # Flange to tip.
    shaft_radius: Small
    housing_radius: Small = 0.05  # Of the flange, and of what the tool has beside it.
    housing_height: Annotated[float, Field(ge=0, le=1)] = 0  # From the flange towards the tip.
    spring: Annotated[float, Field(ge=0, le=0.1)] = 0.05  # How far it gives along its axis.
    slot: Slot | None = None


class Cup(ToolBase):
    kind: Literal["cup"] = "cup"
    diameter: Small
    height: Small = 0.02
    pressure: PositiveFloat  # Pascals.
    conforms: Small  # The unevenness, peak to valley, that the lip can follow.
    max_tilt: Annotated[float, Field(gt=0, le=60)]  # Of the surface from the cup's axis.
    max_lean: Annotated[float, Field(ge=0, le=45)] = 30  # Of the axis from vertical.
    leaky_force: Fraction = 0  # The share of its force left on bags and fabric.
    hold_threshold: Annotated[int, Field(ge=1, le=1023)]  # Vacuum sensor counts.
    press: Annotated[float, Field(ge=0, le=0.05)] = 0.01  # Into the spring, past the surface.


class Gripper(ToolBase):
    kind: Literal["gripper"] = "gripper"
    opening: Small = 0.095
    finger_width: Small = 0.02
    finger_thickness: Small = 0.01
    finger_length: Small = 0.07
    palm_height: Small = 0.04
    force: PositiveFloat = 25  # Newtons.
    friction: PositiveFloat = 0.8

    @property
    def span(self) -> float:
        """Across the outside of the open fingers, and the length of the palm."""
        return self.opening + 2 * self.finger_thickness


Tool = Cup | Gripper

STANDARD_TOOLS: dict[str, Tool] = {
    "small_cup": Cup(
        length=0.605, shaft_radius=0.007, diameter=0.02, pressure=60e3, conforms=0.0025,
        max_tilt=30, hold_threshold=550,
    ),
    "bag_cup": Cup(
        length=0.639, shaft_radius=0.01, diameter=0.04, pressure=25e3, conforms=0.006,
        max_tilt=25, leaky_force=1 / 3, hold_threshold=430,
    ),
    "gripper": Gripper(length=0.705, shaft_radius=0.01),
}  # fmt: skip


class Times(Section):
    """What each kind of attempt takes. The policy plans with these."""

    success: PositiveFloat = 7
    failure: PositiveFloat = 4
    push: PositiveFloat = 4
    tool_change: NonNegativeFloat = 6


class Perception(Section):
    smallest_item: Small = 0.02  # A bin is empty if a cube of this side could not hide in it.
    tallest_item: Annotated[float, Field(gt=0, le=2)] = 0.4  # Bounds what gives no depth.
    max_bin_shift: Annotated[float, Field(ge=0, le=0.05)] = 0.025  # It is followed this far.


class Policy(Section):
    angles: Annotated[int, Field(ge=8, le=64)] = 16  # Of the gripper, over half a turn.
    min_probability: Fraction = 0.2  # Below this no pick is worth trying,
    min_retry_probability: Fraction = 0.6  # nor below this on a body that has been missed.
    max_pushes: NonNegativeInt = 3  # Since the last success. 0 turns pushing off.
    push_distance: Annotated[float, Field(ge=0.02, le=0.1)] = 0.07


class Learning(Section):
    discount: Annotated[float, Field(ge=0, lt=1)] = 0.5
    trunk_rate: NonNegativeFloat = 5e-5
    head_rate: PositiveFloat = 1e-3
    batch_size: Annotated[int, Field(ge=2, le=1024)] = 16
    updates_per_attempt: NonNegativeInt = 2
    target_update_period: PositiveInt = 20  # The time constant of its average, in updates.
    capacity: Annotated[int, Field(ge=16)] = 10_000
    priority_alpha: Fraction = 0.6
    priority_beta: Fraction = 0.4
    exploration_start: Fraction = 0.3
    exploration_end: Fraction = 0.02
    exploration_attempts: PositiveInt = 150  # The time constant of its decay.
    checkpoint_period: PositiveInt = 25  # Attempts.
    device: Literal["auto", "cpu", "cuda"] = "cpu"


class Camera(Section):
    """Files are relative to the configuration file."""

    intrinsics: File | None = None
    pose: File | None = None
    background: File | None = None
    depth_scale: PositiveFloat = 0.001  # Metres per count of a 16-bit image.
    cloud_scale: PositiveFloat = 1  # Metres per unit of a cloud file.
    min_range: Annotated[float, Field(ge=0, le=2)] = 0.28  # It gives no depth nearer than this.
    color_topic: str = "camera/color/image_raw"
    depth_topic: str = "camera/aligned_depth_to_color/image_raw"
    info_topic: str = "camera/color/camera_info"
    cloud_topic: str | None = None  # In place of the three above.
    base_frame: str = "base_link"  # Without `pose`, TF gives the camera's pose in this frame.
    timeout: PositiveFloat = 5


class Motion(Section):
    kinematics: Literal["irb1660id", "none"] = "irb1660id"
    home: Joints = (18.43, 9.2, -0.6, 0, 81.4, 18.43)  # Out of the camera's view.
    place: tuple[float, float, float] = (0.9, 0.3, 0.25)  # The tip, when it lets go.
    travel_height: PositiveFloat = 0.33  # Of the tip above the pick bin's floor.
    speed: Annotated[float, Field(gt=0, le=2)] = 0.1
    approach_speed: Annotated[float, Field(gt=0, le=0.25)] = 0.05
    keep_out: tuple[Box, ...] = ()
    timeout: PositiveFloat = 10  # Allowed for one move, on top of its travel time.


class Robot(Section):
    address: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] = 5000
    dialect: Literal["auto", "with_id", "without_id"] = "auto"
    vacuum_port: str = "/dev/ttyvacuum"
    lamp_port: str = "/dev/ttylight"
    valve_seconds: Annotated[float, Field(ge=0, le=5)] = 0.5  # For a cup or the fingers to act.


class Limits(Section):
    episode_attempts: PositiveInt = 40
    failure_streak: PositiveInt = 15  # Failed picks in a row that pause the cell.
    min_free_disk_mb: NonNegativeFloat = 500
    settle_seconds: PositiveFloat = 5  # A scene that moves for longer is a fault.


class Sim(Section):
    objects: str = "train"
    count: Annotated[int, Field(ge=1, le=200)] = 10
    image: tuple[Side, Side] = (320, 320)
    camera_height: PositiveFloat = 0.6
    camera_tilt: Annotated[tuple[Tilt, Tilt], AfterValidator(_sorted)] = (10, 25)
    depth_noise: NonNegativeFloat = 0.001  # At 0.55 m.
    edge_holes: Fraction = 0.5
    calibration_error: NonNegativeFloat = 0.001
    hard_to_see: NonNegativeInt = 0  # Objects in each bin that are dark, shiny or clear.
    tall_share: Fraction = 0  # Of the bins, in which one object is 0.2 to 0.35 m tall.
    force_scale: dict[str, NonNegativeFloat] = {}  # Wear that the policy is not told about.


class Config(Section):
    workspace: Workspace = Workspace()
    tools: dict[ToolName, Annotated[Tool, Field(discriminator="kind")]] = STANDARD_TOOLS
    times: Times = Times()
    perception: Perception = Perception()
    policy: Policy = Policy()
    learning: Learning = Learning()
    camera: Camera = Camera()
    motion: Motion = Motion()
    robot: Robot = Robot()
    limits: Limits = Limits()
    sim: Sim = Sim()

    @model_validator(mode="after")
    def _check_tools(self) -> Self:
        if not 1 <= len(self.tools) <= MAX_TOOLS or {"push", "none"} & set(self.tools):
            raise ValueError(f"tools: list 1 to {MAX_TOOLS}, and call none 'push' or 'none'")
        clear = max(self.workspace.z[1] - self.workspace.z[0], self.workspace.wall_height)
        if self.motion.travel_height < clear:
            raise ValueError(
                f"motion.travel_height must clear the workspace and its walls ({clear:g} m)"
            )
        return self

    def changed(self, changes: dict[str, Any], source: Path | None = None) -> "Config":
        """A copy with nested `changes` applied. A tool set to null is removed."""
        values = _merged(self.model_dump(), changes)
        if isinstance(tools := values["tools"], dict):
            values["tools"] = {name: tool for name, tool in tools.items() if tool is not None}
        try:
            return Config.model_validate(
                values, context={"folder": source.parent if source else "."}
            )
        except ValidationError as error:
            raise InputError(f"{source or 'settings'}: {_explain(error, values)}") from error

    def on_cpu(self) -> "Config":
        """For looking at a run, which may have come from a machine with a GPU."""
        return self.changed({"learning": {"device": "cpu"}})

    def require_tool(self, name: str) -> None:
        if name not in self.tools:
            raise InputError(f"no tool '{name}'; the tools are {', '.join(self.tools)}")

    def only_tools(self, names: list[str]) -> "Config":
        for name in names:
            self.require_tool(name)
        return self.changed({"tools": {name: None for name in self.tools if name not in names}})


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(changes, bool):
        return str(changes).lower()  # No setting is one, and pydantic would read true as 1.0.
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _explain(error: ValidationError, values: dict[str, Any]) -> str:
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    path = list(problem["loc"])
    if path[:1] == ["tools"]:
        del path[2:3]  # pydantic puts the tool's kind here.
    key = ".".join(map(str, path))
    if problem["type"] == "extra_forbidden":
        siblings: Any = values
        for step in path[:-1]:
            siblings = siblings[step]
        known = [str(name) for name in siblings if name != path[-1]]
        close = difflib.get_close_matches(str(path[-1]), known, 1)
        return f"unknown key '{key}'" + (f"; did you mean '{close[0]}'?" if close else "")
    message = problem["msg"].removeprefix("Value error, ")
    value = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r:.80})"
    if problem["type"] in ("too_long", "invalid_key") or re.fullmatch(
        r"-?\d+,\d+", str(problem["input"])
    ):
        value += "; write numbers with a decimal point and no comma"
    elif problem["type"] == "float_parsing":
        value += "; write a bare number, in metres, seconds, degrees or pascals"
    return f"{key}: {message}{value}" if key else message


def simulation_defaults() -> Config:
    """The defaults are slow enough for a real arm's first day. A simulated one need not be."""
    return Config(motion=Motion(speed=1.0, approach_speed=0.1))
