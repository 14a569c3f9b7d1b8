"""Measures the picking figures of docs/results.md. Finished jobs are kept, so it can be resumed."""

import argparse
import fnmatch
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from launching import GRASP_SUCK
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

HERE = Path(__file__).parent
SEEDS, STAGES = (0, 1, 2), (100, 150, 300, 600)
NEED_SCRATCH_RUNS = ("demonstrations", "fit")
CONFIGS = {
    "blind": "times: {tool_change: 0}",
    "no-push": "policy: {max_pushes: 0}",
    # A tool alone never gives up early, which would make the world look harder than it is.
    "alone": "policy: {min_probability: 0.05, min_retry_probability: 0.05}",
    "weak-cup": "sim: {force_scale: {bag_cup: 0.3}}",
    "noisy": "sim: {depth_noise: 0.003}",
}


class Jobs:
    def __init__(self, folder: Path, ycb: Path) -> None:
        self.folder = folder
        for name, text in CONFIGS.items():
            (folder / f"{name}.yaml").write_text(text)
        self.all: dict[str, Callable[[], Any]] = {
            **{f"scratch-{seed}": partial(self.scratch, seed) for seed in SEEDS},
            **{f"demonstrations-{seed}": partial(self.demonstrations, seed) for seed in SEEDS},
            "fit": self.fit,
            "shipped": partial(self.evaluate, "shipped"),
            "dark": partial(self.evaluate, "dark", "--cell", "dark", "--bins", 145),
            "seed-2": partial(self.evaluate, "seed-2", "--seed", 2, "--bins", 100),
            "ycb": partial(self.evaluate, "ycb", "--objects", ycb),
            **{
                name: partial(self.evaluate, name, "--policy", name)
                for name in ("heuristic", "random")
            },
            **{
                name: partial(self.evaluate, name, *self.config(name))
                for name in ("blind", "no-push")
            },
            **{
                name: partial(self.evaluate, name, "--tools", name, *self.config("alone"))
                for name in ("small_cup", "bag_cup", "gripper")
            },
            "online": partial(self.adapt, "online"),
            **{name: partial(self.surprise, name) for name in ("weak-cup", "noisy")},
            **{
                name: partial(self.once, name, sys.executable, HERE / f"{name}.py")
                for name in ("plain_dqn", "world")
            },
        }

    def config(self, name: str) -> list[Any]:
        return ["--config", self.folder / f"{name}.yaml"] if name in CONFIGS else []

    def once(self, name: str, *command: Any) -> None:
        if not (path := self.folder / f"{name}.json").exists():
            began = time.monotonic()
            alone = {
                "OMP_NUM_THREADS": "1",
                "OPENCV_FOR_THREADS_NUM": "1",
                "OPENBLAS_NUM_THREADS": "1",
            }
            done = subprocess.run(
                list(map(str, command)), capture_output=True, text=True, env=os.environ | alone
            )
            if done.returncode:
                raise RuntimeError(f"{name}: {done.stderr[-2000:]}")
            result = json.loads(done.stdout) if done.stdout.startswith("{") else {}
            path.write_text(json.dumps(result | {"seconds": time.monotonic() - began}))

    def evaluate(self, name: str, *flags: Any) -> None:
        self.once(name, *GRASP_SUCK, "evaluate", *flags, "--json")

    def train(self, run: str, attempts: int, *flags: Any) -> Path:
        """Returns the weights at that many attempts."""
        name, model = f"{run}-{attempts}", self.folder / f"{run}-{attempts}.safetensors"
        words = ["train", "--run", self.folder / run, "--attempts", attempts, *flags, "--json"]
        self.once(f"train-{name}", *GRASP_SUCK, *words)
        self.once(f"export-{name}", *GRASP_SUCK, "export", self.folder / run, model)
        return model

    def scratch(self, seed: int) -> None:
        models = [
            self.train(f"scratch-{seed}", stage, "--model", "scratch", "--seed", seed)
            for stage in STAGES
        ]
        for model in models[:0:-1]:
            self.evaluate(model.stem, "--model", model)

    def demonstrations(self, seed: int) -> None:
        run = f"taught-{seed}"
        self.once(
            f"train-{run}",
            sys.executable,
            HERE / "demonstrations.py",
            self.folder / run,
            "--seed",
            seed,
        )
        for model in (
            self.train(run, 100, "--seed", seed),
            self.train(f"scratch-{seed}", 100, "--model", "scratch", "--seed", seed),
        ):
            self.evaluate(model.stem, "--model", model)

    def fit(self) -> None:
        self.scratch(0)
        flags = ("--run", self.folder / "fit", "--updates", 1200, "--model", "scratch", "--json")
        self.once("train-fit", *GRASP_SUCK, "fit", self.folder / "scratch-0", *flags)
        self.evaluate("fit", "--model", self.folder / "fit")

    def adapt(self, name: str) -> None:
        model = self.train(name, 200, *self.config(name))
        self.evaluate(model.stem, "--model", model, *self.config(name))

    def surprise(self, name: str) -> None:
        self.evaluate(f"{name}-0", *self.config(name))
        self.adapt(name)


def row(name: str, result: dict[str, Any]) -> str:
    def figure(key: str, scale: int, digits: int) -> str:
        value, low, high = (
            f"{scale * x:.{digits}f}" for x in (result[key], *result["intervals"][key])
        )
        return f"{value} ({low} to {high})"

    cells = [
        name,
        result["bins"],
        figure("success_rate", 100, 1),
        figure("cleared", 100, 1),
        figure("picks_per_hour", 1, 0),
    ]
    cells += [f"{result[key]:.2f}" for key in ("tool_changes_per_bin", "pushes_per_bin")]
    cells += [result[key] for key in ("double_picks", "crashes", "false_empty", "operator_calls")]
    return f"| {' | '.join(map(str, cells))} | {result['calibration_error']:.3f} |"


def draw_curves(results: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes, stages = figure.subplots(), [0, *STAGES[1:]]
    rates = np.array(
        [
            [
                results[f"scratch-{seed}-{stage}" if stage else "heuristic"]["success_rate"]
                for stage in stages
            ]
            for seed in SEEDS
        ]
    )
    axes.plot(stages, rates.T, color="#0072b2", alpha=0.25, linewidth=1)
    axes.plot(
        stages,
        rates.mean(0),
        "o-",
        color="#0072b2",
        label="from scratch: three seeds and their mean",
    )
    axes.axhline(
        results["shipped"]["success_rate"], color="#009e73", linestyle="--", label="shipped model"
    )
    axes.plot(
        600,
        results["plain_dqn"]["success_rate"],
        "s",
        color="#d55e00",
        label="plain pixel-wise DQN",
    )
    axes.set(xlabel="attempts", ylabel="success on novel objects", ylim=(None, 1), xticks=stages)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["*"], help="names or patterns (default: all)")
    parser.add_argument("--folder", type=Path, default=Path("runs/quality"))
    parser.add_argument("--ycb", type=Path, default=HERE.parents[1] / "shared/data/ycb")
    parser.add_argument("--cores", type=int, default=os.cpu_count(), help="each job uses one")
    parser.add_argument("--curves", type=Path, help="draw the learning curves here")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    jobs = Jobs(arguments.folder, arguments.ycb)
    names = dict.fromkeys(
        name for pattern in arguments.jobs for name in fnmatch.filter(jobs.all, pattern)
    )
    later = [name for name in names if name.startswith(NEED_SCRATCH_RUNS)]
    for batch in ([name for name in names if name not in later], later):
        with ThreadPoolExecutor(arguments.cores) as pool:
            list(pool.map(lambda name: jobs.all[name](), batch))
    results = {
        path.stem: json.loads(path.read_text()) for path in sorted(arguments.folder.glob("*.json"))
    }
    print("\n".join(row(name, result) for name, result in results.items() if "intervals" in result))
    if arguments.curves:
        draw_curves(results, arguments.curves)


if __name__ == "__main__":
    main()
