"""A long shift through ROS: memory after the replay has filled, the slowest decisions, and disk."""

import argparse
import json
import re
import time
from pathlib import Path

import numpy as np
import psutil
from launching import launched, node

from grasp_suck.runs.folder import Run

NODES = ("predictor", "executor", "agent_server_node", "simulator")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=3000)
    parser.add_argument("--capacity", type=int, default=500, help="of the replay memory")
    parser.add_argument("--folder", type=Path, default=Path("runs/soak"))
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(f"learning: {{capacity: {arguments.capacity}}}\n")
    samples = []
    with launched(
        "sim.launch",
        folder / "output",
        run=folder / "run",
        config=folder / "config.yaml",
        attempts=arguments.attempts,
    ) as launch:
        while launch.poll() is None:
            time.sleep(2)
            numbers = re.findall(r"attempt (\d+) ", (folder / "output").read_text()[-2000:])
            try:
                samples.append(
                    [
                        int(numbers[-1]),
                        *(node(launch, name).memory_info().rss / 1e6 for name in NODES),
                    ]
                )
            except (IndexError, AttributeError, psutil.Error):
                continue  # It is starting or ending.
    table = np.array(samples)
    full = table[table[:, 0] >= arguments.capacity][:, 1:]
    first, last = np.median(full[:15], 0), np.median(full[-15:], 0)
    with Run(folder / "run") as run:
        rows, updates = run.rows(), run.update_count()
    decisions = 1000 * np.array([json.loads(row.seconds)["decide"] for row in rows])

    def kilobytes(pattern: str) -> float:
        return round(sum(path.stat().st_size for path in folder.glob(pattern)) / 1e3 / len(rows), 1)

    print(
        json.dumps(
            {
                "attempts": len(rows),
                "updates": updates,
                "megabytes_when_full": dict(zip(NODES, first.round().tolist(), strict=True)),
                "megabytes_at_end": dict(zip(NODES, last.round().tolist(), strict=True)),
                "growth": round(last.sum() / first.sum() - 1, 4),
                "predictor_peak_megabytes": round(table[:, 1].max()),
                "decision_ms": dict(
                    zip(
                        ("median", "p99"),
                        np.percentile(decisions, (50, 99)).round(1).tolist(),
                        strict=True,
                    )
                ),
                "kilobytes_per_attempt": {
                    "database": kilobytes("run/attempts.sqlite*"),
                    "bags": kilobytes("run/bags/*"),
                },
            }
        )
    )


if __name__ == "__main__":
    main()
