"""TensorBoard curves for the loss, success and tool use."""

import contextlib
import math
import os
import time
from collections import deque
from collections.abc import Iterable

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from grasp_suck.actions import PUSH, Outcome
from grasp_suck.runs.folder import Row, Run

WINDOW = 50
LOOK_BACK = 20 * WINDOW  # Attempts in which to find a window's worth with known outcomes.


class Board:
    """It writes in the caller's thread: TensorBoard's own writer blocks for good on a full disk."""

    def __init__(self, run: Run) -> None:
        name = f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
        self._run, self._path = run, run.path / "tensorboard" / name
        self._recent: deque[Row] = deque(maxlen=WINDOW)
        self._heads: set[str] = set()

    def log_loss(self, update: int, loss: float) -> None:
        self._write([(update, {"learning/loss": loss})])

    def redraw(self, first: int) -> None:
        """After a correction of attempt `first`, or of a range from there.

        TensorBoard drops the points of a curve from a step on when an earlier step is written.
        """
        self._recent.clear()
        self.log_attempts(first - 1)

    def log_attempts(self, first: int) -> None:
        """Draws the curves from attempt `first` to the run's end."""
        points = []
        for row in self._run.rows(first if self._recent else first - LOOK_BACK):
            self._heads.add(row.head)
            if row.outcome is not Outcome.UNKNOWN:
                self._recent.append(row)
            if row.number >= first:
                points.append((row.number, self._scalars()))
        self._write(points)

    def _scalars(self) -> dict[str, float]:
        heads = [row.head for row in self._recent]
        picks = [row.outcome is Outcome.SUCCESS for row in self._recent if row.head != PUSH]
        scalars = {
            f"tool_use/{head}": heads.count(head) / max(len(heads), 1) for head in self._heads
        }
        return scalars | {"picking/success_rate": sum(picks) / len(picks) if picks else math.nan}

    def _write(self, points: Iterable[tuple[int, dict[str, float]]]) -> None:
        with contextlib.suppress(OSError):  # Curves are not worth stopping for.
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                for step, scalars in points:
                    values = [Summary.Value(tag=tag, simple_value=x) for tag, x in scalars.items()]
                    event = Event(wall_time=time.time(), step=step, summary=Summary(value=values))
                    RecordWriter(file).write(event.SerializeToString())
