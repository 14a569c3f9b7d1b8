#!/usr/bin/env python3
"""The real nodes on a real master, against the simulator.

The checks run in the order of their names.
"""

import os
import signal
import subprocess
import time
from xmlrpc.client import ServerProxy

import numpy as np
import psutil
import rosgraph
import rospy
import rostest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, PointStamped
from live import LiveCell, call
from sensor_msgs.msg import Image
from std_srvs.srv import SetBool, Trigger

from grasp_suck import msg, srv
from grasp_suck.config import Config
from grasp_suck.ros import messages
from grasp_suck.runs.folder import Run

HOME = Config().motion.home


def pid(node):
    return ServerProxy(rosgraph.Master("/checks").lookupNode(node)).getPid("/checks")[2]


class Checks(LiveCell):
    def test_1_it_waits_for_start_and_holds_still_while_paused(self):
        self.assertEqual((self.statuses[-1].state, self.rows()), ("not_started", []))
        pictures = []
        rospy.Subscriber("predictor/q_maps", Image, pictures.append)
        self.pick(3)
        time.sleep(1)
        self.assertEqual([row.id for row in self.rows()], [attempt.id for attempt in self.attempts])
        self.wait(
            lambda: call("predictor/get_run", srv.GetRun).updates == 2 * len(self.attempts),
            "the learner",
        )
        self.assertTrue(pictures and list(self.folder.glob("bags/*.bag")))

    def test_2_a_retried_push_is_stored_once_and_bad_requests_are_errors(self):
        count = len(self.rows())
        self.assertEqual(
            call("predictor/push_transition", srv.PushTransition, self.attempts[0]).attempts, count
        )
        response = call("predictor/predict", srv.Predict, msg.Situation())
        self.assertEqual((response.result.code, response.action), (msg.Result.BAD_INPUT, []))
        far = messages.from_action(messages.to_action(self.attempts[0].action))
        far.target = (3, 0, 0.1)
        for name in ("check_if_collide", "agent_take_action"):
            self.assertEqual(
                call(f"agent_server_node/{name}", srv.TakeAction, far, False).result.code,
                msg.Result.REFUSED,
            )
        for name in ("go_place", "go_home_fix_orientation", "go_home"):
            self.assertEqual(call(f"agent_server_node/{name}", srv.Go).result.code, msg.Result.OK)

    def test_3_health_is_published_and_only_loopback_listens(self):
        names = set()
        rospy.Subscriber(
            "/diagnostics",
            DiagnosticArray,
            lambda array: names.update(s.name for s in array.status),
        )
        self.wait(lambda: names >= {"/executor", "/predictor"}, "diagnostics")
        launch = psutil.Process().parent()
        sockets = [
            c for process in (launch, *launch.children(True)) for c in process.net_connections()
        ]
        self.assertEqual({c.laddr.ip for c in sockets if c.status == "LISTEN"}, {"127.0.0.1"})

    def test_4_the_executor_outlives_the_predictor(self):
        self.resume_until("running")
        os.kill(pid("/predictor"), signal.SIGKILL)
        count = len(self.attempts)
        self.wait(lambda: len(self.attempts) >= count + 3, "picking to go on")
        self.pause()
        self.assertEqual([row.id for row in self.rows()], [attempt.id for attempt in self.attempts])
        self.assertNotIn("fault", [status.state for status in self.statuses])

    def test_5_recording_can_be_stopped(self):
        bags = set(self.folder.glob("bags/*"))
        call("autonomous_recording_node/stop_recording")
        self.pick(1)
        self.assertEqual(set(self.folder.glob("bags/*")), bags)
        call("autonomous_recording_node/start_recording")

    def test_6_a_click_is_taught_and_corrected_from_the_console(self):
        self.assertIn(
            "outside",
            call(
                "executor/demonstrate", srv.Demonstrate, Point(3, 0, 0), "gripper", 0
            ).result.message,
        )
        while True:  # Until the pause leaves something to pick.
            advice = call("predictor/predict", srv.Predict, self.attempts[-1].after[0]).action
            if (
                advice
                and advice[0].primitive != "push"
                and self.statuses[-3].state not in ("refill", "stuck")
            ):
                break
            self.pick(1)
        action, count = advice[0], len(self.rows())
        clicks = rospy.Publisher("clicked_point", PointStamped, queue_size=1, latch=True)
        clicks.publish(PointStamped(rospy.Header(frame_id="base_link"), Point(*action.position)))
        with subprocess.Popen(
            ["rosrun", "grasp_suck", "console"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as console:
            next(line for line in console.stdout if line.startswith("clicked"))
            said, _ = console.communicate(
                f"t {action.tool} {action.yaw * 57.29578}\nc failure\n", 120
            )
        with Run(self.folder) as run:
            self.assertEqual(run.count(), count + 1, said)
            taught = run.attempt(count + 1)
            self.assertEqual(
                (taught.action.demonstrated, taught.action.tool, taught.outcome),
                (True, action.tool, "failure"),
            )
            self.assertIn(run.sensed_outcomes()[count + 1], said)
        self.assertEqual(self.statuses[-1].state, "paused")
        self.assertTrue(call("executor/pause", Trigger).success)

    def test_7_a_second_client_gets_nothing_in_during_an_attempt(self):
        seen, count, answers = len(self.statuses), len(self.attempts), []
        self.resume_until("running")
        while len(self.attempts) < count + 6:
            before = len(self.statuses)
            running = self.statuses[-1].state == "running"
            self.assertEqual(
                call("agent_server_node/get_tool", srv.GetTool).result.code, msg.Result.OK
            )
            # Each of these would do no harm in the moment between two bins.
            codes = [
                call("agent_server_node/go_home", srv.Go).result.code,
                call("agent_server_node/confirm_tool", srv.SetText, "laser").result.code,
                call("arm/move_joints", srv.MoveJoints, np.radians(HOME), 1).result.code,
                msg.Result.REFUSED - call("gripper/close", SetBool, False).success,
            ]
            time.sleep(0.1)
            answers += codes * (running and len(self.statuses) == before)
        self.pause()
        self.assertEqual(set(answers), {msg.Result.REFUSED})
        self.assertNotIn("fault", [status.state for status in self.statuses[seen:]])


if __name__ == "__main__":
    rostest.rosrun("grasp_suck", "sim", Checks)
