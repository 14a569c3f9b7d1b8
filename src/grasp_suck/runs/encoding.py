"""Attempts as rows of JSON, and heightmaps as lossless bytes."""

import json
import math
import zlib
from dataclasses import asdict

import numpy as np
from pydantic import TypeAdapter

from grasp_suck.actions import Action, Setback, Situation
from grasp_suck.config import Workspace
from grasp_suck.perception.free_space import FreeSpace
from grasp_suck.perception.heightmap import Heightmap

_ACTION = TypeAdapter(Action)
_SETBACKS = TypeAdapter(tuple[Setback, ...])
BYTES_PER_CELL = 6


def pack_heightmap(heightmap: Heightmap) -> bytes:
    """Planes of red, green, blue, the heights' low and high bytes, and the object mask."""
    heights = heightmap.counts.astype("<i2")[..., None].view(np.uint8)
    planes = np.dstack([heightmap.color, heights, heightmap.objects]).transpose(2, 0, 1)
    return zlib.compress(planes.tobytes(), 1)


def unpack_heightmap(workspace_json: str, packed: bytes, free: bytes | None) -> Heightmap:
    workspace = Workspace.model_validate_json(workspace_json)
    shape = (BYTES_PER_CELL, *workspace.shape)
    content = zlib.decompressobj().decompress(packed, math.prod(shape) + 1)
    *color, low, high, objects = np.frombuffer(content, np.uint8).reshape(shape)
    counts = np.dstack([low, high]).view("<i2")[..., 0]
    space = FreeSpace.unpack(free, workspace) if free else None
    return Heightmap.from_counts(np.dstack(color), counts, objects > 0, workspace, space)


def dump_action(action: Action) -> str:
    """Without the weights, which have a column of their own."""
    return json.dumps({key: value for key, value in asdict(action).items() if key != "weights"})


def load_action(text: str, weights: str) -> Action:
    return _ACTION.validate_python(json.loads(text) | {"weights": weights})


def dump_context(situation: Situation) -> str:
    setbacks = [asdict(setback) for setback in situation.setbacks]
    return json.dumps(
        {"mounted": situation.mounted, "setbacks": setbacks, "pushes": situation.pushes}
    )


def load_situation(heightmap: Heightmap, context: str) -> Situation:
    values = json.loads(context)
    return Situation(
        heightmap,
        values["mounted"],
        _SETBACKS.validate_python(values["setbacks"]),
        values["pushes"],
    )
