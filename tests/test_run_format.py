"""What format 2 keeps of each attempt, and the way there from format 1."""

from dataclasses import replace

import numpy as np
from support import CONFIG, OVERHEAD, SPACE, an_attempt, overhead_frame

from grasp_suck.perception.free_space import FreeSpace, Mark
from grasp_suck.runs.folder import Run
from grasp_suck.runs.writer import RunWriter


def with_free_space(situation, mark=0, shift=0.0):
    space = SPACE.model_copy(update={"x": (SPACE.x[0] + shift, SPACE.x[1] + shift)})
    shape = np.add(space.shape, 8)
    top = np.random.default_rng(0).integers(0, 400, shape).astype(np.int16) * np.float32(0.001)
    free = FreeSpace(top, np.full(shape, mark, np.uint8), (4, 4), space)
    return replace(situation, heightmap=replace(situation.heightmap, workspace=space, free=free))


def test_an_attempt_keeps_its_free_space_context_and_frame(tmp_path):
    plain, frame = an_attempt(last=True, weights="0123abcd"), overhead_frame(noise=0.001)
    context = {"source": "twin", "config": CONFIG, "pose": OVERHEAD, "capture": frame}
    unseen = replace(plain, after=with_free_space(plain.after, Mark.UNSEEN, 0.006), **context)
    empty = replace(plain, after=with_free_space(plain.after, 0, 0.006), id="../another")
    with RunWriter(tmp_path, CONFIG) as writer:
        writer.append(unseen)
        writer.append(empty)
    with Run(tmp_path) as run:
        first, second, kept = run.attempt(1), run.attempt(2), run.capture(1)
        assert run.capture(2) is None and second.pose is None
    assert (first.terminal, second.terminal, first.before.heightmap.free) == (False, True, None)
    assert first.after.heightmap.workspace == unseen.after.heightmap.workspace != SPACE
    assert np.array_equal(first.after.heightmap.free.top, unseen.after.heightmap.free.top)
    assert (first.source, first.config, first.action.weights) == ("twin", CONFIG, "0123abcd")
    assert np.array_equal(first.pose, OVERHEAD) and np.array_equal(kept.T_base_camera, OVERHEAD)
    assert np.array_equal(kept.intrinsics.matrix, frame.intrinsics.matrix)
    assert abs(kept.depth - frame.depth).max() < 0.00051
    assert abs(kept.color.astype(int) - frame.color).mean() < 0.5
