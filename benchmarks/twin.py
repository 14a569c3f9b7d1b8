"""The twin against the simulation: success, sensed outcomes against the truth, and latency."""

import argparse
import json
import subprocess
import time
from collections import Counter
from pathlib import Path

import numpy as np
import rosgraph
import rospy
from launching import GRASP_SUCK, free_port, launched, wait_for
from std_srvs.srv import Trigger

from grasp_suck import msg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=200)
    parser.add_argument("--folder", type=Path, default=Path("runs/twin-benchmark"))
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    (folder / "twin").mkdir(parents=True)
    arrivals, decided, latencies, placed, counts = [], [], [], [0], Counter()

    def on_attempt(attempt: msg.Attempt) -> None:
        truth = json.loads(rospy.ServiceProxy("twin/truth", Trigger)().message)
        placed.append(truth["placed"])
        if len(placed) > arguments.attempts + 1:
            return
        if attempt.action.primitive != "push":
            counts[attempt.action.tool, attempt.outcome == "success", placed[-1] > placed[-2]] += 1
        # The frame that was decided on is the last one to arrive before the decision began.
        announced = max(moment for moment in decided if moment < attempt.stamp)
        began = announced - attempt.seconds[attempt.phases.index("decide")]
        frame = max(moment for moment in arrivals if moment < began)
        if moves := [moment for moment in truth["move_times"] if moment > began]:
            latencies.append(1000 * (min(moves) - frame))

    with launched(
        "twin.launch", folder / "output", join=True, run=folder / "twin", port=free_port()
    ):
        wait_for(rosgraph.is_master_online)
        rospy.init_node("benchmark", disable_signals=True)
        rospy.Subscriber(
            "camera/aligned_depth_to_color/image_raw",
            rospy.AnyMsg,
            lambda _: arrivals.append(time.time()),
            buff_size=2**24,
            tcp_nodelay=True,
        )
        rospy.Subscriber(
            "executor/action", msg.Action, lambda _: decided.append(time.time()), tcp_nodelay=True
        )
        rospy.Subscriber("attempts", msg.Attempt, on_attempt, tcp_nodelay=True)
        wait_for(lambda: len(placed) > arguments.attempts, 10 * arguments.attempts + 60)

    flags = ["--run", folder / "sim", "--attempts", str(arguments.attempts), "--json"]
    trained = subprocess.run([*GRASP_SUCK, "train", *flags], capture_output=True, check=True)
    simulation = json.loads(trained.stdout)
    picks = list(counts.elements())
    right = Counter(tool for tool, sensed, true in picks if sensed == true)
    tried = Counter(tool for tool, _, _ in picks)
    bags = sum(path.stat().st_size for path in folder.glob("twin/bags/*"))
    result = {
        "twin_success": np.mean([true for _, _, true in picks]),
        "simulation_success": simulation["success_rate"],
        "sensed_rightly": {tool: f"{right[tool]} of {count}" for tool, count in tried.items()},
        "frame_to_command_ms": {f"p{q}": round(np.percentile(latencies, q)) for q in (50, 95, 99)},
        "bag_kilobytes_per_attempt": round(bags / 1e3 / arguments.attempts),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
