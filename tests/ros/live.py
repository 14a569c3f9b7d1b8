"""A running cell, as the rostests see it."""

import json
import subprocess
import sys
import time
import unittest
from pathlib import Path

import rospy
from std_srvs.srv import Trigger

from grasp_suck import msg, srv
from grasp_suck.runs.folder import Run


def call(name, kind=Trigger, *fields):
    rospy.wait_for_service(name, 90)
    return rospy.ServiceProxy(name, kind)(*fields)


class LiveCell(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        rospy.init_node("checks")
        cls.statuses, cls.attempts = [], []
        cls.folder = Path(rospy.get_param("grasp_suck/run"))
        rospy.Subscriber("executor/status", msg.Status, cls.statuses.append)
        rospy.Subscriber("attempts", msg.Attempt, cls.attempts.append)

    def setUp(self):
        self.wait(
            lambda: (
                self.statuses
                and "unknown" not in call("agent_server_node/get_tool", srv.GetTool).result.message
            ),
            "the start",
        )

    def wait(self, condition, what, timeout=120):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            self.assertLess(
                time.monotonic(), deadline, f"waited for {what}; last: {self.statuses[-1:]}"
            )
            time.sleep(0.02)
        return result

    def resume_until(self, state):
        seen = len(self.statuses)
        call("executor/resume")
        return self.wait(
            lambda: next((s for s in self.statuses[seen:] if s.state == state), None), state
        )

    def pause(self):
        def paused():
            call("executor/pause")  # Again and again: the stand-in operator resumes after a refill.
            time.sleep(0.3)
            return self.statuses[-1].state in ("paused", "not_started")

        self.wait(paused, "the pause")

    def pick(self, count):
        wanted = len(self.attempts) + count
        self.resume_until("running")
        self.wait(lambda: len(self.attempts) >= wanted, f"{count} attempts", 60 + 10 * count)
        self.pause()

    def rows(self):
        with Run(self.folder) as run:
            return run.rows()

    def inject(self, event):
        self.assertEqual(call("twin/inject", srv.SetText, event).result.code, msg.Result.OK)

    def truth(self):
        return json.loads(call("twin/truth").message)

    def cli(self, *words, typed=""):
        command = [sys.executable, "-m", "grasp_suck", *map(str, words)]
        return subprocess.run(command, input=typed, capture_output=True, text=True, timeout=300)
