"""The devices together: look into the bin, and carry one action through to its outcome."""

from grasp_suck.actions import Action, Outcome, Primitive
from grasp_suck.arrays import Array, Pose
from grasp_suck.cell.devices import Camera, Fingers, Vacuum
from grasp_suck.cell.inspection import HELD_SHARE, held_share, inspection_poses
from grasp_suck.cell.motions import Motions
from grasp_suck.config import Config, Cup, Gripper
from grasp_suck.errors import DeviceFault, InputError, Refused
from grasp_suck.perception.frame import Capture
from grasp_suck.perception.heightmap import Heightmap
from grasp_suck.perception.loading import load_background
from grasp_suck.perception.projection import make_heightmap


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
        self.source = source
        self.reached: Pose | None = None  # By the tip, in the latest action.
        self.config, self.motions, self.camera = config, motions, camera
        self._vacuum, self._fingers, self._dry_run = vacuum, fingers, dry_run
        self._background: Array | None = None
        self.seen: Capture | None = None  # Behind the latest heightmap.

    def prepare(self) -> None:
        """Brings the arm home. What an interrupted attempt left in the tool is placed first."""
        self._vacuum.read()  # A valve that does not answer must be found before the arm moves.
        try:
            if self.motions.mounted() and not self.motions.at_home():
                self.motions.go_place()
            self._release()
            if not self.motions.at_home():
                self.motions.go_home()
        except Refused as refusal:
            raise DeviceFault(f"arm: no safe way home ({refusal}); jog it clear") from refusal

    def observe(self) -> Heightmap:
        try:
            self.seen = capture = self.camera.capture()
            if self._background is None:
                self._background = load_background(self.config, capture)
            return make_heightmap(capture, self.config.workspace, self._background)
        except InputError as error:
            raise DeviceFault(f"camera: {error}") from error

    def execute(self, action: Action) -> tuple[Outcome, str]:
        """The outcome and the readings behind it. After a `DeviceFault` nothing more is sent."""
        self.reached = None
        try:
            self.reached = self.motions.take_action(action, self._dry_run)
        except Refused as refusal:
            return Outcome.INVALID, str(refusal)
        try:
            outcome, detail = self._finish(action)
            self._release()
            self.motions.go_home()
        except Refused as refusal:
            raise DeviceFault(f"arm: {refusal}") from refusal
        except InputError as error:
            raise DeviceFault(f"camera: {error}") from error
        return outcome, detail

    def _finish(self, action: Action) -> tuple[Outcome, str]:
        if self._dry_run:
            return Outcome.UNKNOWN, "dry run"
        if action.primitive is Primitive.PUSH:
            return Outcome.PUSHED, ""
        tool = self.config.tools[action.tool]
        held, detail = (
            self._carry_sucked(tool)
            if isinstance(tool, Cup)
            else self._carry_gripped(tool, action.yaw)
        )
        return Outcome.SUCCESS if held else Outcome.FAILURE, detail

    def _carry_sucked(self, cup: Cup) -> tuple[bool, str]:
        readings = [self._vacuum.read()]
        if readings[0] >= cup.hold_threshold:
            self.motions.go_place()
            readings.append(self._vacuum.read())
        return readings[-1] >= cup.hold_threshold, f"vacuum {readings}"

    def _carry_gripped(self, gripper: Gripper, yaw: float) -> tuple[bool, str]:
        assert self.seen is not None, "an action follows an observation"
        shares = []
        for tip in inspection_poses(self.config, self.seen.T_base_camera, yaw):
            self.motions.go_inspect(tip)
            shares.append(round(held_share(self.camera.capture(), tip, gripper), 3))
            if shares[-1] < HELD_SHARE:
                break
        else:
            self.motions.go_place()
        return shares[-1] >= HELD_SHARE, f"held share {shares}"

    def _release(self) -> None:
        if isinstance(self.config.tools.get(self.motions.mounted() or ""), Gripper):
            self._fingers.grip(False)
        else:
            self._vacuum.switch(False)
