"""The attempts in a run's bags, as statistics and as a video."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rosbag

from grasp_suck.actions import PUSH, Attempt, Outcome
from grasp_suck.config import Config
from grasp_suck.core.atomic import replacing
from grasp_suck.errors import InputError
from grasp_suck.pictures import attempt_picture
from grasp_suck.ros import messages
from grasp_suck.runs.folder import DATABASE, Run

FRAMES_PER_SECOND = 10
HOLD = 8  # Video frames for each attempt.


@contextlib.contextmanager
def open_bag(path: Path) -> Iterator[Any]:
    try:
        with rosbag.Bag(str(path)) as bag:
            yield bag
    except rosbag.ROSBagUnindexedException as error:
        raise InputError(f"{path} was not closed; repair it with `rosbag reindex`") from error
    except (rosbag.ROSBagException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read the bag {path}: {error}") from error


def read_attempts(paths: list[Path]) -> Iterator[tuple[Attempt, Outcome]]:
    """Each attempt once, and what was sensed. It is corrected if its bag lies in its run."""
    seen, corrections = set(), cache(_corrections)
    for path in paths:
        corrected = corrections(path.resolve().parent.parent)
        with open_bag(path) as bag:
            for _, message, _ in bag.read_messages(
                connection_filter=lambda _topic, kind, *_: kind == "grasp_suck/Attempt"
            ):
                if message.id not in seen:
                    seen.add(message.id)
                    sensed = (attempt := messages.to_attempt(message)).outcome
                    yield replace(attempt, outcome=corrected.get(attempt.id, sensed)), sensed


def _corrections(folder: Path) -> dict[str, Outcome]:
    """By the attempt's id."""
    if not (folder / DATABASE).is_file():
        return {}
    with Run(folder) as run:
        sensed = run.sensed_outcomes()
        return {row.id: row.outcome for row in run.rows() if row.number in sensed}


def statistics(paths: list[Path]) -> dict[str, Any]:
    """As the bags have them, and under `corrected` as the run has them, if that differs."""
    found = [(each.action.head, sensed, each.outcome) for each, sensed in read_attempts(paths)]
    recorded = _figures(Counter((head, str(sensed)) for head, sensed, _ in found))
    corrected = _figures(Counter((head, str(outcome)) for head, _, outcome in found))
    return recorded if corrected == recorded else recorded | {"corrected": corrected}


def _figures(counts: Counter[tuple[str, str]]) -> dict[str, Any]:
    outcomes: Counter[str] = Counter()
    per_tool: dict[str, dict[str, int]] = {}
    for (head, outcome), count in sorted(counts.items()):
        outcomes[outcome] += count
        per_tool.setdefault(head, {})[outcome] = count
    picks = sum(
        count
        for (head, outcome), count in counts.items()
        if head != PUSH and outcome != Outcome.UNKNOWN
    )
    successes = outcomes[Outcome.SUCCESS]
    return {
        "attempts": outcomes.total(),
        "successes": successes,
        "success_rate": successes / picks if picks else None,
        "per_tool": per_tool,
    }


def write_video(paths: list[Path], video: Path, config: Config) -> None:
    """`config` draws the tools of attempts that do not have their own."""
    pictures = (attempt_picture(each, each.config or config) for each, _ in read_attempts(paths))
    if (first := next(pictures, None)) is None:
        raise InputError("the bags hold no attempts to make a video of")
    size = (first.shape[1] // 2 * 2, first.shape[0] // 2 * 2)
    with replacing(video) as partial, contextlib.ExitStack() as stack:
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(partial), codec, FRAMES_PER_SECOND, size)
        stack.callback(writer.release)
        if not writer.isOpened():
            raise InputError(f"cannot write the video {video}")
        for picture in itertools.chain([first], pictures):
            for _ in range(HOLD):
                writer.write(cv2.resize(np.ascontiguousarray(picture[..., ::-1]), size))
