"""Trials: one bin, a known number of objects, and twice that many attempts."""

import csv
import enum
import io
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from grasp_suck.actions import PUSH, REWARDS, Outcome
from grasp_suck.core.atomic import write_atomic
from grasp_suck.errors import InputError
from grasp_suck.files import read_text
from grasp_suck.runs.folder import EPISODE, Row, Run


class Adaptation(enum.StrEnum):
    NEVER = "never"
    FAILURES = "failures"
    ALWAYS = "always"


def parse_adaptation(text: str) -> Adaptation:
    if text not in list(Adaptation):
        raise InputError(f"adapt must be one of {', '.join(Adaptation)}, not '{text}'")
    return Adaptation(text)


@dataclass(frozen=True)
class Trial:
    label: str
    model: str
    tools: str
    adaptation: str
    objects: int
    discount: float
    episode: str = ""
    ending: str = "stopped"

    @property
    def is_complete(self) -> bool:
        """One that was paused or cut short by a fault is listed, but not counted."""
        return self.ending != "stopped"

    def same_series(self, other: "Trial") -> bool:
        return all(
            getattr(self, key) == getattr(other, key)
            for key in ("label", "model", "tools", "adaptation", "objects")
        )


def save_trial(run: Path, trial: Trial) -> None:
    (run / "trials").mkdir(parents=True, exist_ok=True)
    write_atomic(run / "trials" / f"{trial.episode}.json", json.dumps(asdict(trial)).encode())


def load_trials(run: Path) -> list[Trial]:
    """A copy under another name, like any other file there, is the user's."""
    trials = []
    for path in sorted((run / "trials").glob("*.json")):
        try:
            trial = Trial(**json.loads(read_text(path)))
        except (ValueError, TypeError) as error:
            if path.match(f"{EPISODE}.json"):
                raise InputError(f"{path} is damaged") from error
        else:
            trials += [trial] if trial.episode == path.stem else []
    return trials


def trial_results(run: Run, attempts: list[Row]) -> list[dict[str, Any]]:
    """Worked out from the attempts, so that an operator's corrections count."""
    by_episode: dict[str, list[Row]] = {}
    for row in attempts:
        by_episode.setdefault(row.episode, []).append(row)
    results, sensed = [], run.sensed_outcomes()
    for number, trial in enumerate(load_trials(run.path), 1):
        made = by_episode.get(trial.episode, [])
        rows = [row for row in made if row.outcome is not Outcome.UNKNOWN]
        results.append(
            {
                "trial": number,
                "label": trial.label,
                "model": trial.model,
                "tools": trial.tools,
                "adaptation": trial.adaptation,
                "objects": trial.objects,
                "attempts": len(rows),
                "successes": sum(row.outcome is Outcome.SUCCESS for row in rows),
                "pushes": sum(row.head == PUSH for row in rows),
                "result": _verdict(trial, made, sensed),
                "return": round(
                    sum(trial.discount**i * REWARDS[row.outcome] for i, row in enumerate(rows)), 3
                ),
                "bag": f"bags/{trial.episode}.bag",
            }
        )
    return results


def _verdict(trial: Trial, rows: list[Row], sensed: dict[int, Outcome]) -> str:
    """An emptied bin passes, unless corrections take away picks that emptying it needed.

    One pick can take two objects, so no more picks are needed than were sensed.
    """
    if not trial.is_complete:
        return "interrupted"
    if trial.ending != "empty":
        return "fail"
    claimed = [row for row in rows if sensed.get(row.number, row.outcome) is Outcome.SUCCESS]
    missing = min(trial.objects, len(claimed)) - sum(row.outcome is Outcome.SUCCESS for row in rows)
    if missing <= 0:
        return "pass"
    in_doubt = sum(row.outcome is Outcome.UNKNOWN for row in claimed)
    return "unknown" if in_doubt >= missing else "fail"


def to_csv(results: list[dict[str, Any]]) -> bytes:
    """A spreadsheet would run text that starts like a formula, so such text gets an apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(results[0])
    for result in results:
        writer.writerow(
            f"'{cell}"
            if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
            else cell
            for cell in result.values()
        )
    return text.getvalue().encode("utf-8-sig")
