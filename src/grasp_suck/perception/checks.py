"""Whether a frame agrees with the configured cell."""

import math

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Workspace
from grasp_suck.errors import InputError
from grasp_suck.perception.frame import Capture, Cloud

MAX_FLOOR_OFFSET = 0.005
MAX_FLOOR_TILT = 1.0
MAX_SHIFT = 0.005


def check_floor(height: Array, workspace: Workspace) -> str:
    """Fits a plane to the lowest broad layer of a heightmap."""
    cells = np.argwhere(~np.isnan(height))
    design = np.c_[(cells - np.divide(height.shape, 2)) * workspace.resolution, np.ones(len(cells))]
    z = height[tuple(cells.T)]
    floor = z <= np.percentile(z, 40)
    for _ in range(5):
        plane = np.linalg.lstsq(design[floor], z[floor], rcond=None)[0]
        floor = abs(z - design @ plane) < 0.004
    tilt = math.degrees(math.atan(math.hypot(*plane[:2])))
    found = f"it lies at z = {workspace.z[0] + plane[2]:.3f} m and tilts by {tilt:.1f} degrees"
    if floor.mean() < 0.3:
        raise InputError("too little bare floor is in view; empty the bin and look again")
    if tilt > MAX_FLOOR_TILT:
        raise InputError(f"{found}; level the bin, or run `grasp-suck calibrate`")
    if abs(plane[2]) > MAX_FLOOR_OFFSET:
        raise InputError(
            f"{found}, but workspace.z starts at {workspace.z[0]:g}; correct that, or the "
            "depth scale"
        )
    return found


def check_unmoved(now: Capture, empty: Capture, workspace: Workspace) -> str:
    """Registers the bin with its saved background, to find a camera or a bin that was bumped."""
    import open3d

    def near_bin(cloud: Cloud) -> open3d.geometry.PointCloud:
        points = cloud.in_base()
        low, high = np.transpose([workspace.x, workspace.y, workspace.z])
        inside = ((low - 0.04 < points) & (points < high + 0.04)).all(1)
        found = open3d.geometry.PointCloud(
            open3d.utility.Vector3dVector(points[inside] - (low + high) / 2)
        )
        found = found.voxel_down_sample(0.005)
        found.estimate_normals()
        return found

    registration = open3d.pipelines.registration
    method = registration.TransformationEstimationPointToPlane(registration.TukeyLoss(0.02))
    fit = registration.registration_icp(
        near_bin(empty.cloud()), near_bin(now.cloud()), 0.03, np.eye(4), method
    )
    shift = float(np.linalg.norm(fit.transformation[:3, 3]))
    if fit.fitness < 0.3 or shift > MAX_SHIFT:
        raise InputError(
            f"the bin or the camera has moved by {1000 * shift:.0f} mm or more; run "
            "`grasp-suck calibrate`"
        )
    return f"the bin is within {1000 * shift:.1f} mm of where it was"
