"""Why a frame does not show the workspace: which of the usual mistakes fits it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grasp_suck.arrays import Array, Pose
from grasp_suck.config import Workspace
from grasp_suck.errors import InputError
from grasp_suck.perception.frame import Capture, Frame

SAMPLES = 20_000
SIDE = 12  # Of the grid over the workspace, in cells.
LEVEL, UNDER_FLOOR = 0.012, 0.03
FLIPPED = np.diag([1.0, -1, -1, 1])  # T_opengl_optical.
BODY = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])  # T_link_optical.


class Fit(NamedTuple):
    seen: float  # The share of the workspace's cells that hold a point,
    floor: float  # and of those whose points lie mostly on its floor.
    level: float  # The share of all points that lie at the commonest height, as a table's do.

    @property
    def score(self) -> float:
        return self.seen * (1 + self.level) + self.floor


def why_unseen(capture: Capture, workspace: Workspace, seen: float) -> str:
    if not len(points := _sample(capture)):
        return "the depth has no readings at all"
    found = f"the camera sees {seen:.0%} of the workspace"
    given = _fit(points, capture.T_base_camera, workspace)
    cause, best = _likeliest(capture, points, workspace)
    if best.seen > 0.6 and best.score > given.score + 0.4:
        return f"{found}: {cause}"
    measured = float(np.median(np.linalg.norm(points, axis=1)))
    centre = np.array([*workspace.centre, workspace.z[0]])
    expected = float(np.linalg.norm(centre - capture.T_base_camera[:3, 3]))
    advice = (
        "check the workspace and the camera pose"
        if 1 / 3 < measured / max(expected, 1e-6) < 3
        else "check the depth unit (depth scale), then the workspace and the camera pose"
    )
    return (
        f"{found}, which is {expected:.3g} m away, while the median reading is {measured:.3g} m: "
        f"{advice}"
    )


def check_consistent(capture: Capture, workspace: Workspace) -> None:
    """Refuses a frame that overlaps the workspace only by chance.

    A full bin shows no floor, and a near camera not the whole bin. So the evidence is that one of
    the usual mistakes, undone, makes a sloping scene level, or brings the whole bin into view.
    """
    points, pose = _sample(capture), capture.T_base_camera
    given = _fit(points, pose, workspace)
    cause, best = _likeliest(capture, points, workspace)
    flatter = best.level > 1.3 * given.level + 0.1 * given.seen
    levels = flatter and best.seen > max(0.7, given.seen - 0.05)
    centres = best.seen > 0.95 and given.seen < 0.8 and best.floor > given.floor + 0.15
    if levels or (centres and _is_out_of_view(points, pose, workspace)):
        raise InputError(f"the frame does not fit the workspace: {cause}")


def _is_out_of_view(points: Array, pose: Pose, workspace: Workspace) -> bool:
    """Whether a part of the floor lies beside the picture, and not just in a hole or a shadow."""
    corners = np.array([(x, y, workspace.z[0], 1) for x in workspace.x for y in workspace.y])
    corners = corners @ np.linalg.inv(pose).T
    view, wanted = points[:, :2] / points[:, 2:], corners[:, :2] / corners[:, 2:3]
    return bool(((wanted < view.min(0)) | (wanted > view.max(0))).any())


def _sample(capture: Capture) -> Array:
    points = capture.cloud().points
    points = points[
        np.random.default_rng(0).integers(len(points), size=SAMPLES * bool(len(points)))
    ]
    return points[np.isfinite(points).all(1) & (points[:, 2] != 0)].astype(float)


def _fit(points: Array, pose: Pose, workspace: Workspace) -> Fit:
    low, high = np.transpose([workspace.x, workspace.y, workspace.z])
    if pose[2, 3] <= low[2] or not len(points):  # No camera sees a bin from under its floor.
        return Fit(0, 0, 0)
    shifted = points @ pose[:3, :3].T + pose[:3, 3] - low
    heights = np.sort(shifted[:, 2])
    level = np.max(np.searchsorted(heights, heights + LEVEL) - np.arange(len(heights)))
    shifted = shifted[((shifted >= 0) & (shifted < high - low))[:, :2].all(1)]
    cells = (shifted[:, :2] / (high - low)[:2] * SIDE).astype(int) @ (1, SIDE)
    height = shifted[:, 2]
    inside, on_floor = (height > -UNDER_FLOOR) & (height < high[2] - low[2]), abs(height) < LEVEL
    seen, on, off = (np.bincount(cells, each, SIDE**2) for each in (inside, on_floor, ~on_floor))
    return Fit(float(np.mean(seen > 0)), float(np.mean(on > off)), level / len(points))


def _likeliest(capture: Capture, points: Array, workspace: Workspace) -> tuple[str, Fit]:
    """Of two mistakes that fit about as well, the first, which is the simpler."""
    fits = [
        (cause, _fit(points * scale, pose, workspace))
        for cause, scale, pose in _mistakes(capture, bool(np.sign(points[:, 2]).sum() < 0))
    ]
    best = max(fit.score for _, fit in fits)
    return next((cause, fit) for cause, fit in fits if fit.score > best - 0.05)


def _mistakes(capture: Capture, looks_back: bool) -> Iterator[tuple[str, float, Array]]:
    """Each as its message, and the scale of the points and the pose that undo it."""
    pose, is_frame = capture.T_base_camera, isinstance(capture, Frame)
    inverted = "inverted: it takes the world to the camera; give its inverse"
    flipped = (
        "the cloud's y and z axes are flipped, as the RealSense Viewer exports them; negate both"
        if looks_back
        else "the camera pose has its y and z axes flipped, as in OpenGL; negate both columns"
    )
    yield flipped, 1, pose @ FLIPPED
    yield f"the camera pose is {inverted}", 1, np.linalg.inv(pose)
    yield (
        "the camera pose has the axes of a camera_link, with x forward; give that of the optical "
        "frame, with x right, y down and z forward",
        1,
        pose @ BODY,
    )
    for unit, size in (("millimetres", 1e-3), ("centimetres", 1e-2)):
        scaled = pose.copy()
        scaled[:3, 3] *= size
        cause = f"the camera pose is in {unit}; write its translation in metres"
        yield cause, 1, scaled
        yield f"{cause}. It is also {inverted}", 1, np.linalg.inv(scaled)
        if not is_frame:
            advice = f"state that with --depth-scale {size:g}, or camera.cloud_scale: {size:g}"
            yield f"the cloud is in {unit}; {advice}", size, pose
            yield f"the cloud is in {unit}; {advice}. Also, {flipped}", size, pose @ FLIPPED
            yield f"{cause}. So is the cloud; {advice}", size, scaled
    for factor in (1e-3, 1e-2, 0.1, 0.125, 0.2, 0.25, 4, 10, 100, 1000):
        cause = f"the readings are {1 / factor:g} times the true distances; check the depth unit"
        how = "--depth-scale is metres a count, and floats must be metres"
        yield f"{cause} ({how if is_frame else '--depth-scale'})", factor, pose
