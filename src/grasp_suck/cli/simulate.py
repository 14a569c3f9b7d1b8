"""`train`, `evaluate` and `collect`."""

import contextlib
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from typing import Any

from tqdm import tqdm

from grasp_suck.actions import PUSH, Attempt, Outcome
from grasp_suck.cli.common import configuration, percent, show, table
from grasp_suck.cli.data import describe_run
from grasp_suck.config import Config, simulation_defaults
from grasp_suck.loop import Observer
from grasp_suck.runs.folder import DATABASE, Run
from grasp_suck.runs.summary import run_config
from grasp_suck.runs.writer import RunWriter
from grasp_suck_sim import evaluation
from grasp_suck_sim.objects.sets import object_set
from grasp_suck_sim.simulation import Simulation


class Progress(Observer):
    def __init__(self, count: Callable[[], int], total: int) -> None:
        self._count = count
        self._recent: deque[bool] = deque(maxlen=100)
        self.bar = tqdm(total=total, initial=min(count(), total), unit="attempt", disable=None)

    def on_attempt(self, attempt: Attempt) -> None:
        if self.bar.disable:  # In a log, a line for each attempt takes the bar's place.
            result = f"{attempt.action.head} {attempt.outcome}"
            print(f"attempt {self._count()} [{attempt.id[:8]}]: {result}", file=sys.stderr)
            return
        if attempt.action.head != PUSH:
            self._recent.append(attempt.outcome is Outcome.SUCCESS)
            self.bar.set_postfix_str(
                f"success {sum(self._recent) / len(self._recent):.0%}", refresh=False
            )
        self.bar.update(min(self._count(), self.bar.total) - self.bar.n)


def _resumed_configuration(arguments: Namespace) -> Config:
    """A run goes on with its own settings, except for what is given anew."""
    base = None
    if (arguments.run / DATABASE).exists() and arguments.config is None:
        with Run(arguments.run) as run:
            base = None if run.is_blank else run_config(run)
    config = configuration(arguments, base)
    object_set(config.sim.objects)
    return config


def train(arguments: Namespace) -> None:
    config = _resumed_configuration(arguments)
    from grasp_suck.learning.online import OnlineAgent
    from grasp_suck_sim import training

    with RunWriter(arguments.run, config) as run:
        agent = OnlineAgent(run, config, arguments.model, arguments.seed)
        progress = Progress(lambda: agent.attempts, arguments.attempts)
        with progress.bar:
            if arguments.workers or arguments.address:
                with _cluster(config, arguments) as workers:
                    workers.train(agent, arguments.attempts, arguments.seed, [progress])
            else:
                training.train(
                    Simulation(config), agent, arguments.attempts, arguments.seed, [progress]
                )
        agent.finish()
    with Run(arguments.run) as stored:
        show(*describe_run(stored), arguments)


def collect(arguments: Namespace) -> None:
    config = _resumed_configuration(arguments)
    from grasp_suck.learning.models import load_model
    from grasp_suck.learning.policy import Policy
    from grasp_suck_sim import collection

    policy = Policy(load_model(arguments.model, config), config)
    with RunWriter(arguments.run, config) as run:
        progress = Progress(run.count, arguments.attempts)
        with progress.bar:
            collection.collect(config, policy, run, arguments.attempts, arguments.seed, [progress])


def evaluate(arguments: Namespace) -> None:
    config = configuration(arguments, simulation_defaults().changed({"sim": {"objects": "novel"}}))
    object_set(config.sim.objects)
    agent = evaluation.make_agent(arguments.policy, arguments.model, config)
    numbers = range(arguments.bins)
    with contextlib.ExitStack() as stack:
        if arguments.workers or arguments.address:
            workers = stack.enter_context(_cluster(config, arguments))
            bins = workers.evaluate(agent, arguments.seed, numbers)
        else:
            bins = evaluation.run_bins(Simulation(config), agent, arguments.seed, numbers)
        scored = list(tqdm(bins, total=len(numbers), unit="bin", disable=None))
    result = evaluation.summarize(scored, config.times)
    title = f"{result['attempts']} attempts on {len(scored)} bins of {config.sim.objects}"
    show(result, f"{title}, with 95% intervals\n{_score_table(result)}", arguments)


def _cluster(config: Config, arguments: Namespace) -> Any:
    from grasp_suck_sim.cluster import Cluster

    return Cluster(config, arguments.workers or 1, arguments.address)


def _score_table(result: dict[str, Any]) -> str:
    formats = {
        "success_rate": ".1%",
        "cleared": ".1%",
        "picks_per_hour": ".0f",
        "tool_changes_per_bin": ".2f",
        "pushes_per_bin": ".2f",
    }
    rows = []
    for name, form in formats.items():
        mean, low, high = (format(x, form) for x in (result[name], *result["intervals"][name]))
        rows.append([name.replace("_", " "), mean, f"({low} to {high})"])
    rows += [
        ["double picks", result["double_picks"], ""],
        ["decision", f"{result['decision_ms']:.0f} ms", ""],
    ]
    rows += [
        [tool, percent(own["successes"] / own["picks"]), f"of {own['picks']} picks"]
        for tool, own in result["per_tool"].items()
    ]
    return table(rows)
