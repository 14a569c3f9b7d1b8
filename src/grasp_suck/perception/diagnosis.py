"""Why a frame does not show the workspace."""

import numpy as np

from grasp_suck.config import Workspace
from grasp_suck.perception.frame import Capture


def why_unseen(capture: Capture, workspace: Workspace, seen: float) -> str:
    ranges = np.linalg.norm(capture.cloud().points, axis=1)
    ranges = ranges[np.isfinite(ranges) & (ranges > 0)]
    if not len(ranges):
        return "the depth has no readings at all"
    measured = float(np.median(ranges))
    centre = np.array([*workspace.centre, workspace.z[0]])
    expected = float(np.linalg.norm(centre - capture.T_base_camera[:3, 3]))
    advice = (
        "check the workspace and the camera pose"
        if 1 / 3 < measured / max(expected, 1e-6) < 3
        else "check the depth unit (depth scale), then the workspace and the camera pose"
    )
    return (
        f"the camera sees {seen:.0%} of the workspace, which is {expected:.3g} m away, "
        f"while the median reading is {measured:.3g} m: {advice}"
    )
