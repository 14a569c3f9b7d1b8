"""A long shift through ROS: memory after the replay has filled, the slowest decisions, and disk."""

import argparse
import contextlib
import json
import re
import time
from pathlib import Path

import numpy as np
import psutil
from launching import launched, node

from grasp_suck.runs.folder import Run

NODES = ("predictor", "executor", "agent_server_node", "simulator")
WINDOW = 100  # Attempts. Memory is compared between the medians of two such stretches.


def own_megabytes(process: psutil.Process) -> float:
    """Without mapped files: the kernel drops their idle pages, which would hide a leak."""
    memory = process.memory_info()
    return (memory.rss - memory.shared) / 1e6


def watch(launch: psutil.Popen, output: Path) -> np.ndarray:
    """Rows of the attempt's number and each node's memory."""
    samples = []
    while launch.poll() is None:
        time.sleep(2)
        numbers = re.findall(r"attempt (\d+) ", output.read_text()[-2000:])
        with contextlib.suppress(IndexError, AttributeError, psutil.Error):  # Starting or ending.
            samples.append([int(numbers[-1]), *(own_megabytes(node(launch, n)) for n in NODES)])
    return np.array(samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=3000)
    parser.add_argument("--capacity", type=int, default=500, help="of the replay memory")
    parser.add_argument("--folder", type=Path, default=Path("runs/soak"))
    arguments = parser.parse_args()
    folder, attempts, capacity = arguments.folder.absolute(), arguments.attempts, arguments.capacity
    folder.mkdir(parents=True)
    (config := folder / "config.yaml").write_text(f"learning: {{capacity: {capacity}}}\n")
    output, path = folder / "output", folder / "run"
    with launched("sim.launch", output, run=path, config=config, attempts=attempts) as launch:
        table = watch(launch, output)
    np.savetxt(folder / "memory.txt", table, "%.1f", header=" ".join(("attempt", *NODES)))
    first, last = (
        np.median(table[(start <= table[:, 0]) & (table[:, 0] < start + WINDOW), 1:], 0)
        for start in (capacity, attempts - WINDOW)
    )
    with Run(path) as run:
        rows, updates = run.rows(), run.update_count()
    decisions = 1000 * np.array([json.loads(row.seconds)["decide"] for row in rows])
    median, p99 = np.percentile(decisions, (50, 99)).round(1)

    def kilobytes(pattern: str) -> float:
        return sum(file.stat().st_size for file in path.glob(pattern)) / 1e3

    result = {
        "attempts": len(rows),
        "updates": updates,
        "megabytes_when_full": dict(zip(NODES, first.round(), strict=True)),
        "megabytes_at_end": dict(zip(NODES, last.round(), strict=True)),
        "growth": round(last.sum() / first.sum() - 1, 4),
        "decision_ms": {"median": median, "p99": p99},
        "database_kilobytes_per_attempt": round(kilobytes("attempts.sqlite*") / len(rows), 1),
        "bag_kilobytes_per_attempt": round(kilobytes("bags/*") / len(rows), 1),
        "checkpoint_kilobytes": round(kilobytes("checkpoints/*")),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
