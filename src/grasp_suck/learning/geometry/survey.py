"""Every action that is open in a situation, for each Q map."""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from grasp_suck.actions import EVERY_TOOL, PUSH, Action, Primitive, Situation
from grasp_suck.arrays import Array
from grasp_suck.config import Config, Cup, Gripper
from grasp_suck.errors import Refused
from grasp_suck.learning.geometry import cups, grasps, pushes
from grasp_suck.learning.geometry.bodies import AREA
from grasp_suck.learning.geometry.scene import Scene
from grasp_suck.learning.geometry.surroundings import SURROUNDINGS
from grasp_suck.learning.geometry.sweep import Options, Sweeper
from grasp_suck.robot.safety import check_action
from grasp_suck.robot.sweep import Obstacles

HISTORY = (
    "failed_here", "failed_on_body", "other_cup_failed", "other_kind_failed", "pushed",
    "failed_elsewhere",
)  # fmt: skip
WHOLE_BIN = ("clutter", "last_body", "few_bodies", "pushes", "setbacks", "noise")
KINDS = {"cup": cups, "gripper": grasps, PUSH: pushes}
STRIDES = {"cup": 1, "gripper": 2, PUSH: 4}  # Pixels between actions.
NEAR = 15.0  # mm: how far a miss casts doubt.

_scene = lru_cache(maxsize=4)(Scene)


@lru_cache(maxsize=4)
def _sweeper(kind: Callable[[Scene], Sweeper], scene: Scene) -> Sweeper:
    return kind(scene)


def feature_names(kind: str) -> tuple[str, ...]:
    return (*KINDS[kind].FEATURES, *SURROUNDINGS, *HISTORY, *WHOLE_BIN)


def head_kinds(config: Config) -> dict[str, str]:
    """Each Q map's name and kind."""
    return {name: tool.kind for name, tool in config.tools.items()} | {PUSH: PUSH}


class Survey:
    def __init__(self, situation: Situation, config: Config) -> None:
        self.situation, self._config = situation, config
        tools = config.tools.values()
        self.widest = max(
            0.08, *(t.opening if isinstance(t, Gripper) else t.diameter for t in tools)
        )
        spans = (tool.span for tool in tools if isinstance(tool, Gripper))
        self.scene = _scene(situation.heightmap, max([self.widest, *spans]))
        self._kinds = head_kinds(config)
        # A push never changes tool, unless there is none that we know.
        self.pusher = (
            situation.mounted if situation.mounted in config.tools else next(iter(config.tools))
        )

    def options(self, sweeper: Callable[[Scene], Sweeper] = Sweeper) -> dict[str, Options]:
        on = _sweeper(sweeper, self.scene)

        def survey(head: str) -> Options:
            pixels = self.scene.pixels(STRIDES[self._kinds[head]])
            return self._collect(head, pixels, self.headings(head), True, on)

        may_push = self.situation.pushes < self._config.policy.max_pushes
        heads = [head for head in self._kinds if may_push or head != PUSH]
        slowest_first = sorted(heads, key=lambda head: -len(self.headings(head)))
        found = dict(zip(slowest_first, on.each(survey, slowest_first), strict=True))
        return {head: found[head] for head in heads if len(found[head])}

    def admits(self, action: Action) -> bool:
        """The masks work in whole pixels. This is the arm's own check, on the same shapes."""
        try:
            check_action(action, self._config, Obstacles.of(self.situation.heightmap))
        except Refused:
            return False
        return True

    def at(self, head: str, pixel: tuple[int, int], heading: float, masked: bool) -> Options:
        """One action. Unmasked, it is described even if it would collide."""
        return self._collect(
            head, np.array([pixel]), [heading], masked, _sweeper(Sweeper, self.scene)
        )

    def taken(self, action: Action) -> Options:
        heading = math.atan2(*action.stroke[::-1]) if action.head == PUSH else action.yaw
        return self.at(action.head, action.pixel, heading, masked=False)

    def headings(self, head: str) -> list[float]:
        angles, kind = self._config.policy.angles, self._kinds[head]
        if kind == PUSH:
            return [math.tau * k / pushes.DIRECTIONS for k in range(pushes.DIRECTIONS)]
        return [math.pi * (k / angles - 0.5) for k in range(angles)] if kind == "gripper" else [0.0]

    def action(self, head: str, options: Options, index: int) -> Action:
        heightmap = self.situation.heightmap
        row, column = int(options.rows[index]), int(options.columns[index])
        dx, dy, z, yaw, axis_x, axis_y, stroke_x, stroke_y = options.motion[index].tolist()
        x, y, _ = position = heightmap.point(row, column, heightmap.height[row, column])
        primitive = {"cup": Primitive.SUCK, "gripper": Primitive.GRASP, PUSH: Primitive.PUSH}
        return Action(
            tool=self.pusher if head == PUSH else head,
            primitive=primitive[self._kinds[head]],
            pixel=(row, column),
            position=position,
            target=(x + dx / 1000, y + dy / 1000, heightmap.workspace.z[0] + z / 1000),
            yaw=yaw,
            axis=(axis_x, axis_y, math.sqrt(1 - axis_x**2 - axis_y**2)),
            stroke=(stroke_x / 1000, stroke_y / 1000),
        )

    @property
    def setbacks_by_body(self) -> Array:
        """Two rows: how often each body has been missed, and how often pushed."""
        counts = np.zeros((2, len(self.scene.bodies)), int)
        for setback in self.situation.setbacks:
            counts[int(setback.head == PUSH), self.scene.body_at(setback.pixel)] += 1
        counts[:, 0] = 0  # The floor.
        return counts

    def _collect(
        self, head: str, pixels: Array, headings: list[float], masked: bool, on: Sweeper
    ) -> Options:
        tool, kind = self._config.tools[self.pusher if head == PUSH else head], self._kinds[head]
        if head == PUSH:
            kernel, distance = pushes.plan_push, self._config.policy.push_distance
            calls = [pushes.push_arguments(on, tool, h, distance, masked) for h in headings]
        elif isinstance(tool, Cup):
            kernel, calls = cups.fit_cup, [cups.cup_arguments(on, tool, masked)]
        else:
            kernel = grasps.close_fingers
            calls = [grasps.grasp_arguments(on, tool, h, masked) for h in headings]
        whole = np.broadcast_to(self._whole_bin, (len(pixels), len(WHOLE_BIN)))
        shared = np.hstack(
            [self.scene.surroundings[tuple(pixels.T)], self._history(head, pixels), whole]
        )
        weights = [KINDS[kind].WEIGHTS.get(name, 0) for name in feature_names(kind)]
        return on.sweep(
            kernel, calls, pixels, shared, np.array(weights, np.float32), KINDS[kind].BIAS
        )

    @cached_property
    def _whole_bin(self) -> Array:
        areas, situation = self.scene.bodies[:, AREA], self.situation
        return np.array(
            [
                min(math.sqrt(areas.sum()) / 200, 1.5),
                math.exp((areas.max() - areas.sum()) / 1000),
                1 / max((areas > 600).sum(), 1),
                min(situation.pushes / 3, 2),
                min(len(situation.setbacks) / 4, 2),
                min(self.scene.noise, 3),
            ],
            np.float32,
        )

    def _history(self, head: str, pixels: Array) -> Array:
        """Damping: what has already failed on this body, where it lies or before it moved."""
        history = np.zeros((len(pixels), len(HISTORY)), np.float32)
        labels = self.scene.labels
        bodies = labels[tuple(pixels.T)]
        for setback in self.situation.setbacks:
            distance = np.hypot(*(pixels - setback.pixel).T) * self.scene.mm
            same_body = (bodies == self.scene.body_at(setback.pixel)) | (distance < NEAR)
            if setback.head == head and setback.moved:
                history[:, 5] += same_body
            elif setback.head in (head, EVERY_TOOL):
                history[:, 0] += np.exp(-np.square(distance / NEAR))
                history[:, 1] += same_body
            elif setback.head == PUSH:
                history[:, 4] += same_body
            else:
                same_kind = self._kinds.get(setback.head) == self._kinds[head]
                history[:, 2 if same_kind else 3] += same_body
        return np.minimum(history, 4)
