"""`evaluate`."""

import contextlib
from argparse import Namespace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from grasp_suck.actions import Attempt
from grasp_suck.cli.common import percent, require_new_run, settings, show, table
from grasp_suck.cli.simulate import cluster
from grasp_suck.config import simulation_defaults
from grasp_suck.errors import DeviceFault
from grasp_suck.loop import Agent, Ending, Observer
from grasp_suck.runs.folder import DATABASE, Purpose, Run
from grasp_suck.runs.settings import Settings, run_settings
from grasp_suck.runs.sources import ROBOT, TWIN, run_source
from grasp_suck.runs.writer import RunWriter
from grasp_suck_sim import evaluation
from grasp_suck_sim.faults import Faults
from grasp_suck_sim.objects.sets import object_set
from grasp_suck_sim.simulation import SOURCE, Simulation

NOVEL = {"sim": {"objects": "novel"}}
INTERVALS = {
    "success_rate": ".1%",
    "cleared": ".1%",
    "picks_per_hour": ".0f",
    "tool_changes_per_bin": ".2f",
    "pushes_per_bin": ".2f",
}
COUNTS = ("double_picks", "crashes", "false_empty", "operator_calls", "refused", "unknown")


class Keeper(Observer):
    """Stores the attempts, and the weights, so that the report shows the Q maps that were used."""

    def __init__(self, run: RunWriter, agent: Agent, policy: str) -> None:
        self._run, self._agent, self._policy = run, agent, policy

    def on_attempt(self, attempt: Attempt) -> None:
        if not self._run.weights:  # Not before: a start that is refused must leave the run blank.
            self._run.weights = self._keep_weights() if self._policy == "learned" else self._policy
        self._run.append(attempt)

    def _keep_weights(self) -> str:
        from grasp_suck.learning.models import fingerprint
        from grasp_suck.learning.online import save_start
        from grasp_suck.learning.policy import Policy

        assert isinstance(self._agent, Policy)
        save_start(self._run, self._agent.network, self._agent.config, 0)
        return fingerprint(self._agent.network)


def evaluate(arguments: Namespace) -> None:
    if arguments.run:
        require_new_run(arguments.run)
    chosen, cell = _cell(arguments)
    config = chosen.picking
    object_set(config.sim.objects)
    agent = evaluation.make_agent(arguments.policy, arguments.model, config)
    numbers, faults, scored = range(arguments.bins), Faults(), []
    observers: list[Observer] = [faults]
    with contextlib.ExitStack() as stack:
        if arguments.run:
            run = RunWriter(arguments.run, chosen.cell, chosen.tools, SOURCE, Purpose.EVALUATION)
            observers.append(Keeper(stack.enter_context(run), agent, arguments.policy))
        if arguments.workers or arguments.address:
            workers = stack.enter_context(cluster(config, arguments))
            bins = workers.evaluate(agent, arguments.seed, numbers, observers)
        else:
            simulation = Simulation(config)
            bins = evaluation.run_bins(simulation, agent, arguments.seed, numbers, observers)
        for result in tqdm(bins, total=len(numbers), unit="bin", disable=None):
            if result.crash:
                faults.excuse_latest()
            faults.check()
            scored.append(result)
    faults.conclude()
    if all(result.ending is Ending.STOPPED and not result.scores for result in scored):
        raise DeviceFault(
            "every bin ended in a fault before its first attempt; without Ray, each is shown above"
        )
    figures = evaluation.summarize(scored, config.times) | {"unknown": faults.count, "cell": cell}
    figures |= {"objects": config.sim.objects, "tools": list(config.tools)}
    lines = (
        f"{figures['attempts']} attempts on {len(scored)} bins of {config.sim.objects}, "
        "with 95% intervals",
        f"cell: {cell}, with {', '.join(config.tools)}",
        _score_table(figures),
    )
    show(figures, "\n".join(lines), arguments)


def _cell(arguments: Namespace) -> tuple[Settings, str]:
    """The cell to score in, and its name for the user."""
    told = [str(each) for each in (arguments.cell, arguments.config) if each]
    if told or not (path := _run_of(arguments.model)):
        default = Settings(simulation_defaults().changed(NOVEL))
        return settings(arguments, default), " changed by ".join(told) or "the default"
    with Run(path) as run:
        own, source = run_settings(run), run_source(run)
    cell = own.cell.on_cpu()
    if cell.sim.objects == "train":  # A folder stays: it holds the goods that the run is for.
        cell = cell.changed(NOVEL)
    if source in (ROBOT, TWIN, ""):  # Files of another camera say nothing of the simulated one.
        cell = cell.changed({"camera": dict.fromkeys(("intrinsics", "pose", "background"))})
    return settings(arguments, own.with_cell(cell)), f"that of {path}"


def _run_of(model: str | None) -> Path | None:
    """The run that `model` is, or is a checkpoint of."""
    if model in (None, "scratch"):
        return None
    path = Path(str(model))
    run = path.parents[1] if path.is_file() and path.parent.name == "checkpoints" else path
    return run if (run / DATABASE).is_file() else None


def _score_table(result: dict[str, Any]) -> str:
    rows = []
    for name, form in INTERVALS.items():
        mean, low, high = (format(x, form) for x in (result[name], *result["intervals"][name]))
        rows.append([name.replace("_", " "), mean, f"({low} to {high})"])
    rows += [[name.replace("_", " "), result[name], ""] for name in COUNTS if name in result]
    rows.append(["decision", f"{result['decision_ms']:.0f} ms", ""])
    rows += [
        [tool, percent(own["successes"] / own["picks"]), f"of {own['picks']} picks"]
        for tool, own in result["per_tool"].items()
    ]
    return table(rows)
