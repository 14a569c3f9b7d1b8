"""The attempts in a run's bags, as statistics and as a video."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rosbag

from grasp_suck.actions import PUSH, Attempt, Outcome
from grasp_suck.config import Config
from grasp_suck.errors import InputError
from grasp_suck.pictures import attempt_picture
from grasp_suck.ros import messages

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


def read_attempts(path: Path) -> Iterator[Attempt]:
    with open_bag(path) as bag:
        found = bag.read_messages(
            connection_filter=lambda _topic, kind, *_: kind == "grasp_suck/Attempt"
        )
        yield from (messages.to_attempt(message) for _, message, _ in found)


def statistics(paths: list[Path]) -> dict[str, Any]:
    counts = Counter((a.action.head, str(a.outcome)) for path in paths for a in read_attempts(path))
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
    writer = None
    for attempt in (attempt for path in paths for attempt in read_attempts(path)):
        picture = attempt_picture(attempt, config)
        if writer is None:
            size = (picture.shape[1] // 2 * 2, picture.shape[0] // 2 * 2)
            writer = cv2.VideoWriter(
                str(video), cv2.VideoWriter.fourcc(*"mp4v"), FRAMES_PER_SECOND, size
            )
            if not writer.isOpened():
                raise InputError(f"cannot write the video {video}; give a name that ends in .mp4")
        for _ in range(HOLD):
            writer.write(cv2.resize(np.ascontiguousarray(picture[..., ::-1]), size))
    if writer is None:
        raise InputError("the bags hold no attempts to make a video of")
    writer.release()
