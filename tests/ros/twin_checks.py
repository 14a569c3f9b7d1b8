#!/usr/bin/env python3
"""robot.launch on the twin: commissioning, then picking."""

import numpy as np
import rospy
import rostest
import tf2_ros
from live import LiveCell, call
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState

from grasp_suck import srv
from grasp_suck.cell.kinematics import DOWN, make_pose
from grasp_suck.ros import messages


class Checks(LiveCell):
    def test_1_the_doctor_passes_the_cell_without_moving_it(self):
        self.inject("empty_bin")
        done = self.cli("doctor")
        self.assertEqual(
            (done.returncode, done.stdout.count("ok  ")), (0, 12), done.stdout + done.stderr
        )
        self.assertEqual(self.truth()["moves"], 0)

    def test_2_calibration_recovers_the_hidden_pose(self):
        call(
            "arm/move_linear",
            srv.MoveLinear,
            messages.from_pose(make_pose(DOWN, (0.88, -0.3, 0.77))),
            1.0,
        )
        self.assertIn(
            "does not see the board",
            self.cli("calibrate", "--folder", self.folder, typed="\n").stderr,
        )
        self.inject("mount_board")
        done = self.cli("calibrate", "--folder", self.folder, typed="\n\n")
        self.inject("remove_board")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        found = np.loadtxt(self.folder / "camera_pose.txt")
        hidden = np.array(self.truth()["camera_pose"])
        millimetres = 1000 * np.linalg.norm((found - hidden)[:3, 3])
        degrees = np.degrees(Rotation.from_matrix(found[:3, :3].T @ hidden[:3, :3]).magnitude())
        (self.folder / "calibration_error.txt").write_text(
            f"{millimetres:.2f} mm {degrees:.3f} degrees\n{done.stdout}"
        )
        self.assertLess(millimetres, 2)
        self.assertLess(degrees, 0.3)
        self.assertEqual(np.load(self.folder / "empty_bin.npy").shape, (720, 1280))

    def test_3_it_picks_changes_tools_learns_and_records(self):
        self.pick(30)
        rows = self.rows()
        self.assertGreaterEqual(sum(row.outcome == "success" for row in rows), 15)
        self.assertLessEqual(sum(row.outcome == "unknown" for row in rows), 3)
        self.assertNotIn("fault", [status.state for status in self.statuses])
        self.assertTrue(any(row.changed_tool for row in rows))
        self.assertGreater(call("predictor/get_run", srv.GetRun).updates, 30)
        self.assertGreaterEqual(len(list(self.folder.glob("bags/*.bag"))), 2)
        self.assertIn("g 1000", self.truth()["lamp_received"])

    def test_4_joint_states_and_tf_are_published(self):
        buffer = tf2_ros.Buffer(debug=False)
        _listener = tf2_ros.TransformListener(buffer)
        flange = buffer.lookup_transform(
            "base_link", "flange", rospy.Time(), rospy.Duration(20)
        ).transform
        self.assertAlmostEqual(flange.translation.z, 1.05, 2)
        self.assertAlmostEqual(
            rospy.wait_for_message("joint_states", JointState, 20).position[0], np.radians(18.43), 3
        )


if __name__ == "__main__":
    rostest.rosrun("grasp_suck", "twin", Checks)
