"""The benchmark's protocol: greedy, frozen, on unseen bins, scored by the simulator's truth."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from grasp_suck.actions import PUSH
from grasp_suck.config import Config, Times
from grasp_suck.errors import InputError
from grasp_suck.learning.baselines import HeuristicAgent, RandomAgent
from grasp_suck.loop import Agent, Observer
from grasp_suck_sim.referee import BinResult, Referee, Score
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed


def make_agent(policy: str, model: str | None, config: Config) -> Agent:
    if policy != "learned":
        if model:
            raise InputError(f"the {policy} policy takes no --model")
        return HeuristicAgent(config) if policy == "heuristic" else RandomAgent(config)
    from grasp_suck.learning.models import load_model
    from grasp_suck.learning.policy import Policy

    return Policy(load_model(model, config), config)


def run_bins(
    simulation: Simulation,
    agent: Agent,
    seed: int,
    numbers: Iterable[int],
    observers: Sequence[Observer] = (),
) -> Iterator[BinResult]:
    """Each bin depends on its seed and number alone, the tool mounted at its start included."""
    tools = list(simulation.config.tools)
    for number in numbers:
        simulation.refill(
            bin_seed(Purpose.EVALUATION, seed, number), tool=tools[number % len(tools)]
        )
        referee = Referee(simulation)
        simulation.work_bin(agent, [referee, *observers], 2 * referee.result.objects)
        yield referee.result


def summarize(bins: list[BinResult], times: Times) -> dict[str, Any]:
    """The benchmark's figures, with 95% bootstrap intervals over bins."""
    table = np.array([_totals(result, times) for result in bins])
    draws = np.random.default_rng(0).integers(len(bins), size=(2000, len(bins)))
    resampled = _figures(table[draws].sum(1).T)
    scores = [score for result in bins for score in result.scores]
    picks = [score for score in scores if score.head != PUSH]
    return {
        "bins": len(bins),
        "attempts": len(scores),
        **{name: float(value) for name, value in _figures(table.sum(0)).items()},
        "intervals": {
            name: np.percentile(v, (2.5, 97.5)).tolist() for name, v in resampled.items()
        },
        "decision_ms": 1000 * float(np.median([score.decision_seconds for score in scores] or [0])),
        "double_picks": sum(score.placed > 1 for score in picks),
        "crashes": sum(bool(result.crash) for result in bins),
        "false_empty": sum(result.false_empty for result in bins),
        "operator_calls": sum(result.called_operator for result in bins),
        "crash_causes": dict(Counter(result.crash for result in bins if result.crash)),
        "refused": sum(score.refused for score in scores),
        "calibration_error": calibration_error(picks),
        "per_tool": {
            tool: {
                "picks": len(own := [score for score in picks if score.head == tool]),
                "successes": sum(score.placed > 0 for score in own),
                "sensed_rightly": sum(score.sensed_success == (score.placed > 0) for score in own),
            }
            for tool in sorted({score.head for score in picks})
        },
        "endings": dict(Counter(str(result.ending) for result in bins)),
        "not_cleared": dict(Counter(family for result in bins for family in result.left)),
    }


def calibration_error(picks: list[Score]) -> float:
    """The expected gap between stated probability and success rate, over ten equal bands."""
    gaps = np.zeros(10)
    for pick in picks:
        gaps[min(int(10 * pick.probability), 9)] += (pick.placed > 0) - pick.probability
    return float(abs(gaps).sum() / max(len(picks), 1))


def _totals(result: BinResult, times: Times) -> list[float]:
    pushes = sum(score.head == PUSH for score in result.scores)
    successes = sum(score.head != PUSH and score.placed > 0 for score in result.scores)
    picks = len(result.scores) - pushes
    changes = sum(score.changed_tool for score in result.scores)
    seconds = (
        successes * times.success + (picks - successes) * times.failure + pushes * times.push
        + changes * times.tool_change + sum(score.decision_seconds for score in result.scores)
    )  # fmt: skip
    placed = sum(score.placed for score in result.scores)
    return [1, result.objects, picks, successes, placed, pushes, changes, seconds]


def _figures(totals: Any) -> dict[str, Any]:
    bins, objects, picks, successes, placed, pushes, changes, seconds = totals
    return {
        "success_rate": successes / np.maximum(picks, 1),
        "cleared": placed / objects,
        "picks_per_hour": 3600 * successes / np.maximum(seconds, 1e-9),
        "tool_changes_per_bin": changes / bins,
        "pushes_per_bin": pushes / bins,
    }
