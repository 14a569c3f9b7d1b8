"""TensorBoard curves for the loss, success and tool use."""

import contextlib
import os
import time
from collections import deque
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from grasp_suck.actions import PUSH, Attempt, Outcome

WINDOW = 50


class Board:
    """It writes in the caller's thread: TensorBoard's own writer blocks for good on a full disk."""

    def __init__(self, run: Path) -> None:
        self._path = run / "tensorboard" / f"events.out.tfevents.{int(time.time())}.{os.getpid()}"
        self._recent: deque[tuple[str, bool]] = deque(maxlen=WINDOW)
        self._heads: set[str] = set()

    def log_loss(self, update: int, loss: float) -> None:
        self._write(update, {"learning/loss": loss})

    def log_attempt(self, number: int, attempt: Attempt) -> None:
        if attempt.outcome is Outcome.UNKNOWN:
            return
        self._recent.append((attempt.action.head, attempt.outcome is Outcome.SUCCESS))
        self._heads.add(attempt.action.head)
        heads = [head for head, _ in self._recent]
        scalars = {f"tool_use/{head}": heads.count(head) / len(heads) for head in self._heads}
        if picks := [success for head, success in self._recent if head != PUSH]:
            scalars["picking/success_rate"] = sum(picks) / len(picks)
        self._write(number, scalars)

    def _write(self, step: int, scalars: dict[str, float]) -> None:
        summary = Summary(
            value=[Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        )
        event = Event(wall_time=time.time(), step=step, summary=summary)
        with contextlib.suppress(OSError):  # Curves are not worth stopping for.
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                RecordWriter(file).write(event.SerializeToString())
