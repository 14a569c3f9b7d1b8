"""A run's statistics."""

import json
import math
from collections import Counter
from typing import Any

import numpy as np

from grasp_suck.actions import PUSH, Outcome
from grasp_suck.arrays import Array
from grasp_suck.config import Times
from grasp_suck.runs.folder import Row, Run

RECENT = 100
CURVE_POINTS = 200


def picks_of(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row.head != PUSH and row.outcome is not Outcome.UNKNOWN]


def wilson(successes: Array, count: Array) -> tuple[Array, Array]:
    """The 95% interval of a rate."""
    z, count = 1.96, np.maximum(count, 1)
    rate = successes / count
    half = z * np.sqrt(rate * (1 - rate) / count + z * z / (4 * count**2))
    return tuple(
        (rate + z * z / (2 * count) + sign * half) / (1 + z * z / count) for sign in (-1, 1)
    )


def learning_curve(rows: list[Row]) -> tuple[Array, Array, Array, Array]:
    """Attempt numbers, and the success rate of a trailing window with its interval."""
    picks = picks_of(rows)
    window = max(50, len(picks) // 20)
    totals = np.cumsum([0] + [row.outcome is Outcome.SUCCESS for row in picks])
    ends = np.unique(np.linspace(min(10, len(picks)), len(picks), CURVE_POINTS).astype(int))
    ends = ends[ends > 0]
    counts = np.minimum(ends, window)
    successes = totals[ends] - totals[ends - counts]
    return (
        np.array([picks[end - 1].number for end in ends]),
        successes / counts,
        *wilson(successes, counts),
    )


def summarize(run: Run, rows: list[Row], times: Times) -> dict[str, Any]:
    """Each attempt is one of `picks`, `pushes` and `unknown`. The first two include `refused`."""
    picks = picks_of(rows)
    counts = Counter((row.head, row.outcome) for row in rows)
    phases: Counter[str] = Counter()
    for seconds in json.loads(f"[{','.join(row.seconds for row in rows)}]"):
        for phase, spent in seconds.items():
            phases[phase] += spent
    successes = sum(row.outcome is Outcome.SUCCESS for row in picks)
    pushes = sum(row.head == PUSH and row.outcome is not Outcome.UNKNOWN for row in rows)
    changes = sum(row.changed_tool for row in rows)
    outcomes = Counter(row.outcome for row in rows)
    modelled = {
        "picks": successes * times.success,
        "misses": (len(picks) - successes) * times.failure,
        "pushes": pushes * times.push,
        "tool changes": changes * times.tool_change,
        "decisions": phases["decide"],
    }
    per_tool = {}
    for tool, tried in sorted(Counter(row.head for row in picks).items()):
        good = counts[tool, Outcome.SUCCESS]
        per_tool[tool] = {"attempts": tried, "successes": good, "success_rate": good / tried}
    recent = picks[-RECENT:]
    return {
        "attempts": len(rows),
        "picks": len(picks),
        "successes": successes,
        "updates": run.update_count(),
        "per_tool": per_tool,
        "success_rate": _rate(successes, len(picks)),
        "recent_success_rate": _rate(
            sum(row.outcome is Outcome.SUCCESS for row in recent), len(recent)
        ),
        "pushes": pushes,
        "refused": outcomes[Outcome.INVALID],
        "refused_pushes": counts[PUSH, Outcome.INVALID],
        "unknown": outcomes[Outcome.UNKNOWN],
        "sources": dict(Counter(row.source or "unrecorded" for row in rows)),
        "tool_changes": changes,
        "episodes": len({row.episode for row in rows}),
        "demonstrations": sum(row.demonstrated for row in rows),
        "corrected": len(run.sensed_outcomes()),
        "picks_per_hour": _rate(3600 * successes, sum(modelled.values())),
        "modelled_seconds": modelled,
        "measured_seconds": dict(phases),
    }


def _rate(part: float, whole: float) -> float | None:
    return part / whole if whole and math.isfinite(whole) else None
