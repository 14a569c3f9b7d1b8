"""Kills `train`, the predictor, the executor and the whole launch at random moments, on one run.

Every attempt that was reported before a kill must be stored exactly once, and the same command
must then get going again. One kill in five lands during start-up.
"""

import argparse
import contextlib
import json
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import rosbag
from launching import GRASP_SUCK, launched, node, started, wait_for

from grasp_suck.runs.folder import Run

VICTIMS = ("train", "predictor", "executor", "launch")
# Kills often meet a checkpoint or a new bag.
CONFIG = "learning: {checkpoint_period: 1}\nsim: {count: 4}\n"


def reported(log: Path) -> list[str]:
    return re.findall(r"attempt \d+ \[(\w{8})\]", log.read_text())


def kill(victim: str, process: psutil.Process) -> None:
    family = [process, *process.children(recursive=True)]
    targets = family if victim in ("train", "launch") else [wait_for(lambda: node(process, victim))]
    for target in targets:
        with contextlib.suppress(psutil.NoSuchProcess):
            target.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=Path("runs/kills"))
    arguments = parser.parse_args()
    folder, rng = arguments.folder.absolute(), random.Random(arguments.seed)
    folder.mkdir(parents=True, exist_ok=True)
    (config := folder / "config.yaml").write_text(CONFIG)
    run, logs = folder / "run", []
    victims = [VICTIMS[i % len(VICTIMS)] for i in range(arguments.kills)]
    unproven = resumed = 0  # A kill counts as resumed once a later attempt is reported.

    while victims or unproven:
        logs.append(log := folder / f"{len(logs):03}.log")
        if victims and victims[0] == "train":
            command = [*GRASP_SUCK, "train", "--run", run, "--attempts", 10**6, "--config", config]
            context = started(command, log)
        else:
            context = launched("sim.launch", log, run=run, config=config)
        with context as process:
            while True:  # The predictor is respawned, so its launch serves for the next kill too.
                seen = len(reported(log))
                if victims and rng.random() < 0.2:
                    time.sleep(rng.uniform(1, 6))
                elif wait_for(lambda log=log, seen=seen: len(reported(log)) > seen + (seen > 0)):
                    resumed, unproven = resumed + unproven, 0
                    time.sleep(rng.uniform(0, 1))
                else:
                    sys.exit(f"it did not resume; see {log}")
                if not victims:
                    break
                kill(victim := victims.pop(0), process)
                unproven += 1
                if victim != "predictor":
                    process.wait(60)
                    break

    with Run(run) as stored:
        rows = stored.rows()
        for row in rows:
            stored.attempt(row.number)
    ids = Counter(row.id[:8] for row in rows)
    said = [each for log in logs for each in reported(log)]
    result = {
        "kills": arguments.kills,
        "resumed": resumed,
        "reported": len(said),
        "stored": len(rows),
        "lost": sum(each not in ids for each in said),
        "doubled": len(rows)
        - len({(row.episode, row.stamp) for row in rows})
        + len(said)
        - len(set(said)),
        "bags": sum(
            rosbag.Bag(str(path)).get_message_count() > 0 for path in run.glob("bags/*.bag")
        ),
        "bags_repaired": sum(log.read_text().count("which was left open") for log in logs),
        "bags_left_open": len(list(run.glob("bags/*.active"))),
        "tracebacks": sum(log.read_text().count("Traceback") for log in logs),
    }
    print(json.dumps(result))
    sys.exit(bool(result["lost"] or result["doubled"]))


if __name__ == "__main__":
    main()
