"""`train` and `collect`."""

import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from typing import Any

from tqdm import tqdm

from grasp_suck.actions import PUSH, Attempt, Outcome
from grasp_suck.cli.common import settings, show
from grasp_suck.cli.data import describe_run
from grasp_suck.config import STANDARD_TOOLS, Config
from grasp_suck.loop import Observer
from grasp_suck.runs.folder import DATABASE, Purpose, Run
from grasp_suck.runs.settings import Settings, run_settings
from grasp_suck.runs.sources import require_fit
from grasp_suck.runs.writer import RunWriter
from grasp_suck_sim.objects.sets import object_set
from grasp_suck_sim.simulation import SOURCE, Simulation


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
        if attempt.action.head != PUSH and attempt.outcome is not Outcome.UNKNOWN:
            self._recent.append(attempt.outcome is Outcome.SUCCESS)
            self.bar.set_postfix_str(
                f"success {sum(self._recent) / len(self._recent):.0%}", refresh=False
            )
        self.bar.update(min(self._count(), self.bar.total) - self.bar.n)


def _resumed_settings(arguments: Namespace, purpose: Purpose) -> Settings:
    """A run goes on with its own settings, except for what is given anew."""
    require_fit(arguments.run, SOURCE, purpose)
    base = None
    if (arguments.run / DATABASE).exists() and not (
        arguments.config or vars(arguments).get("cell")
    ):
        with Run(arguments.run) as run:
            base = None if run.is_blank else run_settings(run)
            if base and run.has_format_1_attempts():
                base = _with_lost_tools(base, vars(arguments).get("tools") or [])
    chosen = settings(arguments, base)
    object_set(chosen.cell.sim.objects)
    return chosen


def _with_lost_tools(base: Settings, wanted: list[str]) -> Settings:
    """Format 1 kept only the tools in use. A standard one that is asked for comes back."""
    lost = (STANDARD_TOOLS.keys() & set(wanted)) - base.cell.tools.keys()
    tools = {name: STANDARD_TOOLS[name].model_dump() for name in sorted(lost)}
    return base.with_cell(base.cell.changed({"tools": tools}))


def train(arguments: Namespace) -> None:
    chosen = _resumed_settings(arguments, Purpose.PICKING)
    config = chosen.picking
    from grasp_suck.learning.online import OnlineAgent
    from grasp_suck_sim import training

    with RunWriter(arguments.run, chosen.cell, chosen.tools, SOURCE) as run:
        agent = OnlineAgent(run, config, arguments.model, arguments.seed)
        progress = Progress(lambda: agent.attempts, arguments.attempts)
        with progress.bar:
            if arguments.workers or arguments.address:
                with cluster(config, arguments) as workers:
                    workers.train(agent, arguments.attempts, arguments.seed, [progress])
            else:
                training.train(
                    Simulation(config), agent, arguments.attempts, arguments.seed, [progress]
                )
        agent.finish()
    with Run(arguments.run) as stored:
        show(*describe_run(stored), arguments)


def collect(arguments: Namespace) -> None:
    config = _resumed_settings(arguments, Purpose.COLLECTION).picking
    from grasp_suck.learning.models import fingerprint, load_model
    from grasp_suck.learning.policy import Policy
    from grasp_suck_sim import collection

    policy = Policy(load_model(arguments.model, config), config)
    with RunWriter(arguments.run, config, (), SOURCE, Purpose.COLLECTION) as run:
        run.weights = fingerprint(policy.network)
        progress = Progress(run.count, arguments.attempts)
        with progress.bar:
            collection.collect(config, policy, run, arguments.attempts, arguments.seed, [progress])


def cluster(config: Config, arguments: Namespace) -> Any:
    from grasp_suck_sim.cluster import Cluster

    return Cluster(config, arguments.workers or 1, arguments.address)
