#!/usr/bin/env python3
"""robot.launch on the twin, with one cup, and sensors that contradict each other."""

from concurrent.futures import ThreadPoolExecutor

import rostest
from geometry_msgs.msg import Point
from live import LiveCell, call

from grasp_suck import msg, srv


class Checks(LiveCell):
    def is_found(self, event, words):
        """No success is stored that did not happen, and no crash follows."""

        def unearned():
            successes = sum(row.outcome == "success" for row in self.rows())
            return successes - self.truth()["placed"]

        before = unearned()
        self.inject(event)
        self.assertRegex(self.resume_until("fault").message, words)
        self.assertLessEqual(unearned(), before)
        self.assertEqual(self.truth()["crashes"], [])

    def recover(self):
        self.inject("repair")
        self.pick(1)
        self.assertNotEqual(self.rows()[-1].outcome, "unknown")

    def test_1_a_sensor_that_is_stuck_high(self):
        self.pick(1)
        moves = self.truth()["moves"]
        self.is_found("vacuum_stuck_high", "^vacuum: its sensor reads 1023")
        self.assertEqual(self.truth()["moves"], moves)
        self.assertIn("FIX   vacuum", self.cli("doctor").stdout)
        self.recover()

    def test_2_a_sensor_that_is_stuck_low(self):
        self.is_found("vacuum_stuck_low", "^vacuum: its sensor reads 0.*sees a load")
        self.assertEqual((self.rows()[-1].outcome, self.truth()["valve"]), ("unknown", True))
        self.assertIn("FIX   vacuum", self.cli("doctor").stdout)
        self.recover()

    def test_3_a_load_that_sticks(self):
        self.is_found("load_sticks", "^vacuum: .*sticks")
        count = len(self.rows())
        self.assertEqual(self.rows()[-1].outcome, "unknown")
        self.assertRegex(self.resume_until("fault").message, "^vacuum: .*sticks")
        self.assertEqual(len(self.rows()), count)
        self.recover()

    def test_4_no_demonstration_waits_behind_one_that_faults(self):
        call("twin/refill")
        self.inject("arm_refuse")
        moves, count = self.truth()["moves"], len(self.rows())

        def teach(x):
            return call("executor/demonstrate", srv.Demonstrate, Point(x, -0.3, 0), "bag_cup", 0)

        while self.statuses[-1].state != "fault":  # Until a click lands on something.
            call("twin/refill")
            with ThreadPoolExecutor(3) as pool:
                codes = sorted(answer.result.code for answer in pool.map(teach, [0.78] * 3))
        self.assertEqual(codes, [msg.Result.REFUSED] * 2 + [msg.Result.FAULT])
        self.assertEqual(self.truth()["moves"], moves + 1)
        self.assertEqual([row.outcome for row in self.rows()[count:]], ["unknown"])


if __name__ == "__main__":
    rostest.rosrun("grasp_suck", "sensors", Checks)
