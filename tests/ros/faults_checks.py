#!/usr/bin/env python3
"""robot.launch on the twin, with each device failing in turn. It starts with swapped ports."""

import time

import rostest
from live import LiveCell, call

from grasp_suck import srv


class Checks(LiveCell):
    def ends_safely(self, event, words):
        """The message names the device, no more motion is sent, and nothing becomes a label."""
        labelled = [row.id for row in self.rows() if row.outcome != "unknown"]
        if event:
            self.inject(event)
        self.assertRegex(self.resume_until("fault").message, words)
        before = self.truth()
        time.sleep(1)
        self.assertEqual(
            (self.truth()["moves"], self.truth()["valve"]), (before["moves"], before["valve"])
        )
        self.assertEqual([row.id for row in self.rows() if row.outcome != "unknown"], labelled)

    def recover(self):
        self.inject("repair")
        if "unknown" in call("agent_server_node/get_tool", srv.GetTool).result.message:
            self.assertRegex(self.resume_until("fault").message, "^tool changer: .*confirm_tool")
            call("agent_server_node/confirm_tool", srv.SetText, self.truth()["tool"])
        seen = len(self.statuses)
        self.pick(1)
        self.assertNotIn("fault", [status.state for status in self.statuses[seen:]])

    def test_1_swapped_ports(self):
        self.ends_safely(None, "^vacuum: the ports are swapped")
        truth = self.truth()
        self.assertEqual((set(truth["vacuum_received"]), truth["moves"]), ({"s"}, 0))
        self.inject("swap_ports")
        self.recover()

    def test_2_a_refused_move_lights_the_lamp(self):
        self.ends_safely("arm_refuse", "^arm: the controller refused")
        self.assertEqual(self.rows()[-1].outcome, "unknown")
        self.wait(lambda: "r 1000b 1000" in self.truth()["lamp_received"], "the alarm")
        self.recover()

    def test_3_a_silent_arm(self):
        self.ends_safely("arm_silent", "^arm: no reply")
        self.recover()

    def test_4_a_disconnect_in_mid_move(self):
        moves = self.truth()["moves"]
        self.ends_safely("arm_disconnect", "^arm: no connection")
        self.assertEqual(self.truth()["moves"], moves + 1)
        self.recover()

    def test_5_a_frozen_camera(self):
        self.ends_safely("camera_silent", "^camera: no new frame")
        self.ends_safely("camera_cached", "^camera: it is frozen")
        self.recover()

    def test_6_an_unplugged_vacuum_board(self):
        self.ends_safely("vacuum_unplugged", "^vacuum: .*plugged in")
        self.recover()

    def test_7_a_fault_while_carrying_keeps_the_hold(self):
        self.inject("arm_refuse_when_holding")
        self.resume_until("fault")
        time.sleep(1)
        self.assertEqual((self.truth()["valve"], self.rows()[-1].outcome), (True, "unknown"))
        self.recover()

    def test_8_an_unplugged_lamp_stops_nothing(self):
        self.inject("lamp_unplugged")
        seen = len(self.statuses)
        self.pick(3)
        self.assertNotIn("fault", [status.state for status in self.statuses[seen:]])

    def stops_at_once(self, event, words):
        """The fault comes before any motion, and the doctor finds it too."""
        self.inject(event)
        moves = self.truth()["moves"]
        self.ends_safely(None, words)
        self.assertEqual(self.truth()["moves"], moves)
        done = self.cli("doctor")
        self.assertEqual((done.returncode, "FIX" in done.stdout), (1, True), done.stdout)
        self.recover()

    def test_9_a_moved_bin(self):
        self.stops_at_once("bin_moved", "^camera: the bin or the camera has moved by 4. mm")

    def test_a_a_moved_camera(self):
        self.stops_at_once("camera_moved", "^camera: the camera has moved")

    def test_b_a_hand_in_the_bin(self):
        self.stops_at_once("hand_in_bin", "^camera: something reaches in over the rim")

    def test_c_a_fault_bars_every_motion_service(self):
        self.ends_safely("camera_silent", "^camera: no new frame")
        moves = self.truth()["moves"]
        for name in ("go_home", "go_place", "go_home_fix_orientation"):
            result = call(f"agent_server_node/{name}", srv.Go).result
            self.assertEqual((result.code, "fault" in result.message), (result.REFUSED, True))
        self.assertEqual(self.truth()["moves"], moves)
        self.recover()


if __name__ == "__main__":
    rostest.rosrun("grasp_suck", "faults", Checks)
