"""The devices together: look into the bin, and carry one action through to its outcome."""

import contextlib
import itertools
import math
from collections.abc import Iterator

import numpy as np

from grasp_suck.actions import Action, Outcome, Primitive
from grasp_suck.arrays import Pose
from grasp_suck.cell.devices import Camera, Fingers, Vacuum
from grasp_suck.config import Config, Cup, Gripper, Tool
from grasp_suck.errors import DeviceFault, InputError, Refused
from grasp_suck.perception.change import MOVED_AREA, Change, appeared, change_after_pick, is_moving
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.free_space import Mark
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.perception.perceiver import Perceiver
from grasp_suck.perception.view import View
from grasp_suck.robot.motions import Motions
from grasp_suck.robot.sensing import HELD_SHARE, hangs_on, held_share, inspection_poses
from grasp_suck.robot.sweep import NO_LOAD, Load, Obstacles

LEAST_INTRUDER = 300e-6  # Square metres: two fingertips. Less is kept clear of, but stops nothing.
PLACE_BIN = 0.3  # Whatever turns up this near to the place was placed.


class Cell:
    def __init__(
        self,
        config: Config,
        motions: Motions,
        vacuum: Vacuum,
        fingers: Fingers,
        camera: Camera,
        dry_run: bool = False,
        source: str = "",
    ) -> None:
        self.config, self.motions, self.camera, self.source = config, motions, camera, source
        self._vacuum, self._fingers, self._dry_run = vacuum, fingers, dry_run
        self._perceiver = Perceiver(config)
        self.seen: Capture | None = None  # Behind the latest heightmap.
        self.reached: Pose | None = None  # By the tip, in the latest action.
        self.heightmap: Heightmap | None = None  # The latest.
        self.view: View | None = None

    def prepare(self) -> None:
        """Brings the arm home. What an interrupted attempt left in the tool is placed first."""
        self._vacuum.read()  # A valve that does not answer must be found before the arm moves.
        name = self.motions.mounted()
        tool = self.config.tools[name] if name else None
        try:
            away = not self.motions.at_home()
            if tool and away:
                self.motions.go_place()
            self._release()
            if away:
                self.motions.go_home()
            if isinstance(tool, Cup):
                self._require_open(tool)
            elif tool and away:
                self.motions.set_scene(self.observe())
                self._require_empty_fingers(tool, NO_LOAD, 0.0)
                self.motions.go_home()
        except Refused as refusal:
            raise DeviceFault(f"arm: no safe way home ({refusal}); jog it clear") from refusal

    def observe(self) -> Heightmap:
        with _blaming_devices():
            self.seen = self.camera.capture()
            try:
                self.heightmap = self._perceiver.look(self.seen)
            except InputError:  # One frame may mislead. What has really moved shows in the next.
                self.seen = self.camera.capture()
                self.heightmap = self._perceiver.look(self.seen)
        self.view = self._perceiver.view
        return self.heightmap

    def unrest(self) -> str:
        """Looks again. Returns what keeps the latest heightmap from being acted on, if anything."""
        assert self.view and self.heightmap and self.heightmap.free, "it follows an observation"
        space = self.config.workspace
        with _blaming_devices():
            if is_moving(self.view, View.of(self.camera.capture(), space), space):
                return "something in the bin keeps moving"
        # What only runs out of the image may be a tall item, and is just kept clear of.
        intruder = self.heightmap.free.marked(Mark.INTRUDER)
        crosses = intruder.sum() > intruder[2:-2, 2:-2].sum()
        large = intruder.sum() * space.resolution**2 > LEAST_INTRUDER
        return self.heightmap.why_not_empty if crosses and large else ""

    def execute(self, action: Action) -> tuple[Outcome, str]:
        """What the tool sensed, and its readings. After a `DeviceFault` nothing more is sent."""
        self.reached = None
        tool = self.config.tools.get(action.tool)
        if isinstance(tool, Cup) and (reading := self._vacuum.read()) >= tool.hold_threshold:
            raise DeviceFault(_not_open(reading, tool))
        if self.heightmap:
            self.motions.set_scene(self.heightmap)
        try:
            self.reached = self.motions.take_action(action, self._dry_run)
        except Refused as refusal:
            return Outcome.INVALID, str(refusal)
        with _blaming_devices():
            if self._dry_run or action.primitive is Primitive.PUSH:
                self._release()
                self.motions.go_home()
                return (Outcome.UNKNOWN, "dry run") if self._dry_run else (Outcome.PUSHED, "")
            load = Load.of(action, self.heightmap, self.config)
            if isinstance(tool, Cup):
                return self._carry_sucked(tool, load, action.yaw)
            assert tool is not None
            return self._carry_gripped(tool, load, action.yaw)

    def verify(self, action: Action, felt: Outcome, detail: str) -> tuple[Outcome, str, Heightmap]:
        """Takes the next frame, and holds what the tool sensed against it."""
        before, old_view = self.heightmap, self.view
        after = self.observe()
        if self._dry_run or felt in (Outcome.INVALID, Outcome.PUSHED):
            return felt, detail, after
        assert before and old_view, "an action follows an observation"
        cells = Load.of(action, before, self.config).cells
        assert cells is not None
        change = change_after_pick(before, after, cells)
        if felt is Outcome.SUCCESS and change is Change.NONE:
            sensor = "vacuum: its sensor" if action.primitive is Primitive.SUCK else "camera: it"
            raise DeviceFault(f"{sensor} showed a hold, but the next frame shows nothing taken")
        if action.primitive is Primitive.SUCK:
            return felt, detail, after  # Its sensor was read over the place bin.
        # The fingers are out of sight for the last of the way.
        if felt is not Outcome.FAILURE and self._fell_beside(old_view):
            return Outcome.UNKNOWN, f"{detail}, but something has fallen beside the bin", after
        if felt is Outcome.SUCCESS and change is Change.MOVED:
            return Outcome.UNKNOWN, f"{detail}, but it seems to have fallen back", after
        if felt is Outcome.FAILURE and change is Change.GONE:
            return Outcome.UNKNOWN, f"{detail}, but the item has left the bin", after
        if felt is Outcome.UNKNOWN:  # The camera had no view of the fingers.
            felt = {Change.GONE: Outcome.SUCCESS, Change.NONE: Outcome.FAILURE}.get(change, felt)
        return felt, detail, after

    def _carry_sucked(self, cup: Cup, load: Load, yaw: float) -> tuple[Outcome, str]:
        readings = [self._vacuum.read()]
        if readings[0] >= cup.hold_threshold:
            self.motions.go_place()
            readings.append(self._vacuum.read())
        else:
            for tip in self._visit(cup, load, yaw, slice(1, 2)):
                if hangs_on(self.camera.capture(), tip, cup, self._obstacles()):
                    raise DeviceFault(
                        f"vacuum: its sensor reads {readings[0]}, an open cup, but the camera sees "
                        "a load on it; check the sensor and hold_threshold"
                    )
        self._release()
        self.motions.go_home()
        self._require_open(cup)
        held = readings[-1] >= cup.hold_threshold
        return Outcome.SUCCESS if held else Outcome.FAILURE, f"vacuum {readings}"

    def _carry_gripped(self, gripper: Gripper, load: Load, yaw: float) -> tuple[Outcome, str]:
        """Even what looks like nothing goes to the place bin: it may be thin, dark or clear."""
        shares = []
        for tip in self._visit(gripper, load, yaw, slice(2)):
            shares.append(share := held_share(self.camera.capture(), tip, gripper))
            yaw = math.atan2(-tip[0, 1], tip[1, 1])
            if share is not None and share < HELD_SHARE:
                break
        self.motions.go_place()
        self._release()
        self._require_empty_fingers(gripper, load, yaw)
        self.motions.go_home()
        detail = f"held share {[share and round(share, 3) for share in shares]}"
        if not shares or shares[-1] is None:
            return Outcome.UNKNOWN, detail
        return Outcome.SUCCESS if shares[-1] >= HELD_SHARE else Outcome.FAILURE, detail

    def _require_open(self, cup: Cup) -> None:
        """With the vacuum on, since a load that sticks to the lip then seals it again."""
        self._vacuum.switch(True)
        reading = self._vacuum.read()
        self._vacuum.switch(False)
        if reading >= cup.hold_threshold:
            raise DeviceFault(_not_open(reading, cup))

    def _require_empty_fingers(self, gripper: Gripper, load: Load, yaw: float) -> None:
        visits = (self._visit(gripper, each, yaw, slice(1, 2)) for each in (load, NO_LOAD))
        for tip in itertools.islice(itertools.chain(*visits), 1):
            self._fingers.grip(True)
            if (held_share(self.camera.capture(), tip, gripper) or 0) >= HELD_SHARE:
                raise DeviceFault("gripper: the camera sees a load that sticks to it; take it off")
            self._fingers.grip(False)

    def _visit(self, tool: Tool, load: Load, yaw: float, which: slice) -> Iterator[Pose]:
        """Shows the tool to the camera, at those of the two poses that the arm can go to."""
        assert self.seen is not None, "an action follows an observation"
        pose = self.seen.T_base_camera
        for tip in inspection_poses(self.config, pose, self._obstacles(), tool, load, yaw)[which]:
            try:
                self.motions.go_inspect(tip)
            except Refused:
                continue
            yield tip

    def _obstacles(self) -> Obstacles:
        assert self.heightmap is not None
        return Obstacles.of(self.heightmap)

    def _fell_beside(self, before: View) -> bool:
        """Whether something new lies outside both bins."""
        assert self.view is not None
        space = self.config.workspace
        points = self.view.places(appeared(before, self.view))
        points = points[points[:, 2] < space.wall_height, :2] + (space.x[0], space.y[0])
        outside = (abs(points - space.centre) > np.ptp([space.x, space.y], axis=1) / 2 + 0.03).any(
            1
        )
        outside &= np.linalg.norm(points - self.config.motion.place[:2], axis=1) > PLACE_BIN
        return bool(outside.sum() * self.view.pixel**2 > MOVED_AREA)

    def _release(self) -> None:
        if isinstance(self.config.tools.get(self.motions.mounted() or ""), Gripper):
            self._fingers.grip(False)
        else:
            self._vacuum.switch(False)


def _not_open(reading: int, cup: Cup) -> str:
    return (
        f"vacuum: its sensor reads {reading} on a cup that should be open, and hold_threshold is "
        f"{cup.hold_threshold}; take off what sticks to it, or check the sensor and that setting"
    )


@contextlib.contextmanager
def _blaming_devices() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise DeviceFault(f"arm: {refusal}") from refusal
    except InputError as error:
        raise DeviceFault(f"camera: {error}") from error
