"""Does any move strike anything, among dark, tall, thin and overhanging obstacles?

The shipped model decides, and the product plans every move from home to the place bin and back.
The tool and its load are then followed through the true boxes, by this file's own geometry.
"""

import argparse
import json
import sys
from collections import Counter

import numpy as np
from boxes import BLACK, RED, SKIN, Box, bin_at, camera_over, photograph, standing
from scipy.spatial.transform import Rotation, Slerp

from grasp_suck.api import Picker
from grasp_suck.cell import kinematics
from grasp_suck.config import simulation_defaults
from grasp_suck.errors import InputError, Refused
from grasp_suck.robot.changer import MountedTool
from grasp_suck.robot.motions import Manipulator

CONFIG = simulation_defaults()
X, Y = CONFIG.workspace.centre
GRAZE = 0.0015  # Less deep than this is within the camera's pixel.
ON_AN_ITEM = 0.004  # Loose things give way.


def scene(rng: np.random.Generator) -> tuple[list[Box], list[Box]]:
    """Loose items, and obstacles. No two of them intersect."""

    def look(dark: float) -> dict:
        if rng.random() < dark:
            return {"color": BLACK, "holes": min(rng.uniform(0.5, 1.5), 1)}
        return {"color": SKIN}

    def somewhere(low: tuple, high: tuple, **more) -> Box:
        spot = rng.uniform(-0.16, 0.16, 2) + (X, Y)
        return standing(*spot, *rng.uniform(low, high), **more).turned(z=rng.uniform(0, 180))

    def overhang() -> Box:
        """From any side but the place bin's, which the camera does not watch."""
        heading, length = rng.uniform(0.7 * np.pi, 2.1 * np.pi), 0.5
        out = (length / 2 + rng.uniform(-0.05, 0.15)) * np.array([np.cos(heading), np.sin(heading)])
        size = (length, *rng.uniform((0.01, 0.01), (0.12, 0.07)))
        centre = (*(out + (X, Y)), rng.uniform(0.16, 0.32))
        return Box(centre, size, **look(0.5)).turned(z=np.degrees(heading))

    def leaning_rod() -> Box:
        rod = somewhere((0.008, 0.008, 0.2), (0.015, 0.015, 0.35), color=BLACK, holes=1)
        return rod.turned(x=rng.uniform(0, 25), z=rng.uniform(0, 360))

    kinds = [
        lambda: somewhere((0.025, 0.025, 0.02), (0.15, 0.15, 0.35), color=BLACK, holes=1),
        lambda: somewhere((0.04, 0.04, 0.29), (0.12, 0.12, 0.38), **look(0.4)),
        lambda: somewhere((0.005, 0.05, 0.29), (0.012, 0.2, 0.35), **look(0.5)),
        leaning_rod,
        overhang,
    ]
    walls, obstacles, items = bin_at(X, Y), [], []

    def place(make, onto: list[Box]) -> None:
        for _ in range(20):
            box = make()
            others, skin = [*walls, *obstacles, *items], box.skin(0.008)
            if all(
                other.depth_of(skin).max() < 0 and box.depth_of(other.skin(9)).max() < 0
                for other in others
            ):
                return onto.append(box)

    for kind in rng.choice(len(kinds), rng.integers(1, 4)):
        place(kinds[kind], obstacles)
    for _ in range(rng.integers(1, 5)):
        tallest = 0.26 if rng.random() < 0.15 else 0.06
        color = tuple(rng.integers(60, 255, 3)) if rng.random() < 0.5 else RED
        place(lambda: somewhere((0.025, 0.025, 0.01), (0.14, 0.09, tallest), color=color), items)  # noqa: B023
    return items, [*obstacles, *walls]


def tool_skin(name: str, fingers_apart: float) -> np.ndarray:
    """Points in the flange's frame, straight from the configuration's numbers."""
    tool = CONFIG.tools[name]

    def tube(radius: float, low: float, high: float) -> np.ndarray:
        angles, ups = np.meshgrid(np.arange(16) * np.pi / 8, np.arange(low, high, 0.005))
        return np.c_[radius * np.cos(angles.ravel()), radius * np.sin(angles.ravel()), ups.ravel()]

    if tool.kind == "cup":
        parts = [tube(share * tool.diameter / 2, 0, tool.height) for share in (0.5, 1)]
    else:
        finger = (tool.finger_thickness, tool.finger_width, tool.finger_length)
        palm = (tool.opening + 2 * tool.finger_thickness, tool.finger_width, tool.palm_height)
        x = (fingers_apart + tool.finger_thickness) / 2
        boxes = [standing(-x, 0, *finger), standing(x, 0, *finger)]
        boxes.append(Box((0, 0, tool.finger_length + tool.palm_height / 2), palm))
        parts = [box.skin(0.004) for box in boxes]
    shaft = tube(tool.shaft_radius, parts[-1][:, 2].max(), 0.45)
    return np.vstack([*parts, shaft]) * (1, 1, -1) + (0, 0, tool.length)


class Witness:
    """The arm and the valve. It follows each move, and notes what would be struck."""

    def __init__(self, action, items: list[Box], obstacles: list[Box]) -> None:
        self._action, self._obstacles, self.strikes = action, obstacles, set()
        self._target = max(
            items, key=lambda box: box.depth_of(np.array(action.position)), default=None
        )
        self._others = (
            [] if action.primitive == "push" else [b for b in items if b is not self._target]
        )
        self._joints = np.radians(CONFIG.motion.home)
        self._flange, self._load = kinematics.forward(self._joints), np.empty((0, 3))
        self._skin = tool_skin(action.tool, getattr(CONFIG.tools[action.tool], "opening", 0))
        self._carrying = False
        if self._target is None or self._target.depth_of(np.array(action.position)) < -0.01:
            self.strikes.add("the target is no item")

    def state(self):
        return self._joints, self._flange

    def move_joints(self, joints, speed: float) -> None:
        for each in np.linspace(self._joints, joints, 10):
            self.move_linear(kinematics.forward(each), speed)

    def move_linear(self, flange, speed: float) -> None:
        shares = np.linspace(0, 1, 3 + int(np.linalg.norm((flange - self._flange)[:3, 3]) / 0.004))
        turns = Slerp([0, 1], Rotation.from_matrix([self._flange[:3, :3], flange[:3, :3]]))(shares)
        centres = np.linspace(self._flange[:3, 3], flange[:3, 3], len(shares))
        fast = speed > CONFIG.motion.approach_speed
        for what, skin in (("tool", self._skin), ("load", self._load)):
            points = (skin @ turns.as_matrix().transpose(0, 2, 1) + centres[:, None]).reshape(-1, 3)
            points = points[points[:, 2] < 0.42]
            limits = [("an obstacle", box, GRAZE) for box in self._obstacles]
            if what == "tool":
                limits += [("an item", box, GRAZE if fast else ON_AN_ITEM) for box in self._others]
                if self._target and fast and not self._carrying:
                    limits.append(("its target at speed", self._target, GRAZE))
            for kind, box, limit in limits:
                if box.depth_of(points).max(initial=0) > limit:
                    self.strikes.add(f"the {what} strikes {kind}")
        self._flange, self._joints = flange, kinematics.inverse(flange, self._joints)
        self._carrying |= not fast

    def switch(self, on: bool) -> None:
        if self._action.primitive == "push":
            self._skin = tool_skin(self._action.tool, 0)
        elif self._target:
            pressed = getattr(CONFIG.tools[self._action.tool], "press", 0)
            held = (self._target.skin(0.01) - self._flange[:3, 3]) @ self._flange[:3, :3]
            self._load = held + (0, 0, pressed) if on else np.empty((0, 3))

    grip = switch


def trial(seed: int, picker: Picker) -> str:
    rng = np.random.default_rng(seed)
    items, obstacles = scene(rng)
    pose = camera_over(X, Y, *rng.uniform((0.65, 0, 0), (0.9, 28, 2 * np.pi)))
    mounted = str(rng.choice(list(CONFIG.tools)))
    try:
        action = picker.pick(photograph([*items, *obstacles], pose, rng), mounted)
    except InputError as error:
        return f"stopped: {error}"
    if action is None:
        return "STRIKE: called empty" if picker.situation.heightmap.is_empty else "no action"
    witness = Witness(action, items, obstacles)
    motions = Manipulator(
        CONFIG, witness, witness, witness, MountedTool(CONFIG, initial=action.tool)
    )
    motions.set_scene(picker.situation.heightmap)
    try:
        motions.take_action(action, dry_run=False)
    except Refused as refusal:
        return f"refused: {str(refusal)[-22:]}"
    if action.primitive != "push":
        motions.go_place()
        witness.switch(False)
    motions.go_home()
    return f"STRIKE: {', '.join(sorted(witness.strikes))}" if witness.strikes else action.primitive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="of the first scene")
    arguments = parser.parse_args()
    picker, counts = Picker(CONFIG), Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.scenes):
        picker.reset()
        counts[result := str(trial(seed, picker))] += 1
        if result.startswith(("STRIKE", "stopped")):
            print(f"scene {seed}: {result}", file=sys.stderr, flush=True)
    strikes = sum(count for result, count in counts.items() if result.startswith("STRIKE"))
    print(json.dumps({"scenes": arguments.scenes, "strikes": strikes, "results": counts}))


if __name__ == "__main__":
    main()
