"""A decision as a picture: the bin with the chosen action, beside each Q map."""

import io
import math

import cv2
import numpy as np
from PIL import Image

from grasp_suck.actions import PUSH, Action, Attempt, Primitive, Situation
from grasp_suck.arrays import Array
from grasp_suck.config import Config, Cup
from grasp_suck.learning.choice import Values
from grasp_suck.learning.geometry.survey import STRIDES, head_kinds
from grasp_suck.perception.heightmap import Heightmap

CAPTION = 24
WHITE, BLACK, FRAME = (255, 255, 255), (0, 0, 0), (24, 24, 28)
Q_SPAN = 10.0  # From the best action down: the distance between a sure pick and a sure miss.


def q_map(own: Values, shape: tuple[int, ...], stride: int) -> Array:
    """The best Q over the angles at each pixel; -inf where every action is masked."""
    blocks = np.full([-(-size // stride) for size in shape], -np.inf, np.float32)
    np.maximum.at(blocks, (own.options.rows // stride, own.options.columns // stride), own.q)
    return blocks.repeat(stride, 0).repeat(stride, 1)[: shape[0], : shape[1]]


def decision_picture(
    situation: Situation,
    action: Action | None,
    values: dict[str, Values] | None,
    config: Config,
    size: int = 300,
    columns: int | None = None,
) -> Array:
    """RGB. x runs to the right and y upwards. Each panel's longer side is `size`."""
    heightmap = situation.heightmap
    dim = cv2.cvtColor(cv2.cvtColor(heightmap.color, cv2.COLOR_RGB2GRAY) // 4, cv2.COLOR_GRAY2RGB)
    if action is None:
        title = "the bin is empty" if heightmap.is_empty else "nothing worth trying"
    else:
        title = (
            f"push with {action.tool}"
            if action.head == PUSH
            else f"{action.tool}, p = {action.probability:.2f}"
        )
    panels = [_panel(heightmap.color, title, heightmap, action, config, size)]
    if values is None:
        return panels[0]
    best = max((float(own.q.max()) for own in values.values()), default=0.0)
    for head, kind in head_kinds(config).items():
        image, title = dim, f"{head}: no action"
        if head in values:
            q = q_map(values[head], heightmap.height.shape, STRIDES[kind])
            level = np.clip(255 + 255 * (q - best) / Q_SPAN, 0, 255).astype(np.uint8)
            heat = cv2.applyColorMap(level, cv2.COLORMAP_VIRIDIS)[..., ::-1]
            image = np.where((np.isfinite(q) & heightmap.objects)[..., None], heat, dim)
            title = f"{head}: Q up to {q.max():.1f}"
        own = action if action and action.head == head else None
        panels.append(_panel(image, title, heightmap, own, config, size))
    columns = columns or len(panels)
    panels += [np.zeros_like(panels[0])] * (-len(panels) % columns)
    return np.vstack([np.hstack(panels[i : i + columns]) for i in range(0, len(panels), columns)])


def attempt_picture(attempt: Attempt, config: Config, size: int = 400) -> Array:
    """The bin with the action, beside the bin afterwards."""
    after = (attempt.after or attempt.before).heightmap
    before = decision_picture(attempt.before, attempt.action, None, config, size)
    return np.hstack(
        [before, _panel(after.color, f"after: {attempt.outcome}", after, None, config, size)]
    )


def encode(picture: Array, kind: str) -> bytes:
    content = io.BytesIO()
    Image.fromarray(picture).save(content, kind)
    return content.getvalue()


def _panel(
    image: Array, title: str, heightmap: Heightmap, action: Action | None, config: Config, size: int
) -> Array:
    zoom = size / max(image.shape[:2])
    panel = cv2.resize(
        np.ascontiguousarray(image[::-1]), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST
    )
    if action and action.tool in config.tools:
        _draw_action(panel, heightmap, action, config, zoom / heightmap.workspace.resolution)
    right = 2 + max(size * 2 // 3 - panel.shape[1], 0)  # A narrow bin still needs its caption.
    panel = cv2.copyMakeBorder(panel, CAPTION, 2, 2, right, cv2.BORDER_CONSTANT, value=FRAME)
    scale = 0.5 * min(size / 220, 1)
    cv2.putText(panel, title, (5, 17), cv2.FONT_HERSHEY_SIMPLEX, scale, WHITE, 1, cv2.LINE_AA)
    return panel


def _draw_action(
    panel: Array, heightmap: Heightmap, action: Action, config: Config, per_metre: float
) -> None:
    space, tool, tip = heightmap.workspace, config.tools[action.tool], np.array(action.target[:2])

    def at(point: Array) -> tuple[int, int]:
        x, y = (point - (space.x[0], space.y[0])) * per_metre
        return round(x), len(panel) - round(y)

    for color, width in ((BLACK, 4), (WHITE, 2)):
        if action.primitive is Primitive.PUSH:
            cv2.arrowedLine(
                panel, at(tip), at(tip + action.stroke), color, width, cv2.LINE_AA, tipLength=0.2
            )
        elif isinstance(tool, Cup):
            cv2.circle(
                panel, at(tip), round(tool.diameter / 2 * per_metre), color, width, cv2.LINE_AA
            )
        else:
            along = np.array([math.cos(action.yaw), math.sin(action.yaw)])
            reach, across = along * tool.opening / 2, along[::-1] * (-1, 1) * tool.finger_width / 2
            cv2.line(panel, at(tip - reach), at(tip + reach), color, width - 1, cv2.LINE_AA)
            for finger in (tip - reach, tip + reach):
                cv2.line(
                    panel, at(finger - across), at(finger + across), color, width + 2, cv2.LINE_AA
                )
