r"""How an ABB controller moves its arm under `ConfL \Off` and `SingArea \Wrist`.

It is solved numerically from the arm's dimensions, apart from the kinematics that the driver
plans with, so that each checks the other.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from grasp_suck.arrays import Array, Pose
from grasp_suck.errors import DeviceFault

AXES = np.eye(3)[[2, 1, 1, 0, 1, 0]]
FLANGE = Rotation.from_euler("y", 90, degrees=True).as_matrix()  # In the frame of joint 6.
ITERATIONS = 40
MAX_CORRECTION = 0.3  # Radians in one iteration, so that the elbow stays on its side.


@dataclass(frozen=True)
class Mechanism:
    """Each joint's offset from the one before, in metres. The default is the IRB 1660ID-6/1.55."""

    offsets: tuple[tuple[float, float, float], ...] = (
        (0, 0, 0),
        (0.15, 0, 0.4865),
        (0, 0, 0.7),
        (0, 0, 0.11),
        (0.678, 0, 0),
        (0.135, 0, 0),
    )

    def flanges(self, joints: Array) -> Array:
        """(n, 4, 4) poses for (n, 6) joints in radians."""
        return self._frames(joints)[-1]

    def nearest_joints(self, flange: Pose, joints: Array) -> Array:
        """The posture for `flange` that is nearest to `joints`."""
        wrist_centre = np.array([0, 0, -self.offsets[5][0], 1])
        arm = self._place(np.array([[*joints[:3], 0, 0, 0]]), wrist_centre, flange @ wrist_centre)
        hand = FLANGE @ self.flanges(arm)[0, :3, :3].T @ flange[:3, :3] @ FLANGE.T
        roll, pitch, spin = Rotation.from_matrix(hand).as_euler("XYX")
        turns = np.array([(roll, pitch, spin), (roll + np.pi, -pitch, spin + np.pi)]) - joints[3:]
        turns = (turns + np.pi) % (2 * np.pi) - np.pi
        return np.concatenate([arm[0, :3], joints[3:] + turns[abs(turns).sum(1).argmin()]])

    def linear_move(self, joints: Array, target: Pose, tool: Pose) -> Callable[[Array], Array]:
        """The flange's poses at shares of a `MoveL` that takes the frame `tool` to `target`.

        The tool's origin travels straight, and the wrist's joints are interpolated one by one.
        """
        end = self.nearest_joints(target @ np.linalg.inv(tool), joints)
        origin = self.flanges(joints[None])[0] @ tool[:, 3]

        def path(shares: Array) -> Array:
            guess = joints + shares[:, None] * (end - joints)
            line = origin + shares[:, None] * (target[:, 3] - origin)
            return self.flanges(self._place(guess, tool[:, 3], line))

        return path

    def _place(self, joints: Array, point: Array, goals: Array) -> Array:
        """Turns joints 1 to 3, by Newton's method, until a point of the flange is at `goals`.

        The point and the goals are homogeneous.
        """
        joints = joints.copy()
        for _ in range(ITERATIONS):
            frames = self._frames(joints)
            at = frames[-1] @ point
            if abs(goals - at).max() < 1e-9:
                return joints
            columns = [
                np.cross(frame[:, :3, :3] @ axis, (at - frame[:, :, 3])[:, :3])
                for frame, axis in zip(frames[:3], AXES[:3], strict=True)
            ]
            turns = np.linalg.solve(np.stack(columns, -1), (goals - at)[:, :3, None])[..., 0]
            joints[:, :3] += turns / np.maximum(abs(turns).max(1) / MAX_CORRECTION, 1)[:, None]
        raise DeviceFault("arm: the target is out of reach")

    def _frames(self, joints: Array) -> list[Array]:
        """Those of joints 1 to 5 and the flange, each (n, 4, 4)."""
        links = np.tile(np.eye(4), (len(joints), 6, 1, 1))
        turns = Rotation.from_rotvec((joints[..., None] * AXES).reshape(-1, 3)).as_matrix()
        links[..., :3, :3], links[..., :3, 3] = turns.reshape(-1, 6, 3, 3), self.offsets
        links[:, 5, :3, :3] @= FLANGE
        frames = [links[:, 0]]
        for index in range(1, 6):
            frames.append(frames[-1] @ links[:, index])
        return frames
