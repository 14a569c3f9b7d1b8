"""Prioritized replay (Schaul et al. 2016), balanced over the heads.

It holds attempt numbers, priorities and cached training samples. The attempts themselves stay in
the run folder.
"""

from dataclasses import dataclass

import numpy as np

from grasp_suck.actions import Attempt, Outcome
from grasp_suck.arrays import Array
from grasp_suck.learning.samples import Sample
from grasp_suck.runs.folder import Row

MIN_ERROR = 0.3  # In units of Q. It keeps well-predicted transitions in play.
NEVER = -1


@dataclass(eq=False)
class Entry:
    number: int  # In the run.
    head: str
    demonstrated: bool = False
    has_next: bool = True
    # One, or one for each tool that it speaks for. Made when first drawn, so resuming is quick.
    samples: list[Sample] | None = None
    rivals: list[Sample] | None = None  # What the network preferred to a demonstration.

    @classmethod
    def of(cls, number: int, attempt: Attempt) -> "Entry | None":
        """None for an unknown outcome, which is never learned from."""
        if attempt.outcome is Outcome.UNKNOWN:
            return None
        return cls(
            number, attempt.action.head, attempt.action.demonstrated, attempt.after is not None
        )

    @classmethod
    def of_row(cls, row: Row) -> "Entry | None":
        if row.outcome is Outcome.UNKNOWN:
            return None
        return cls(row.number, row.head, row.demonstrated, row.has_next)


class Memory:
    """When full, the oldest entry that is no demonstration makes room."""

    def __init__(self, capacity: int, alpha: float) -> None:
        self._capacity, self._alpha = capacity, alpha
        self.entries: list[Entry] = []
        self._heads: dict[str, int] = {}
        self._table = np.zeros(0, _COLUMNS)
        self._cursor = 0
        self._demonstrations = 0
        self.newest = -1

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def table(self) -> Array:
        """For each entry: number, head, error, next_value and refreshed (an update count)."""
        return self._table[: len(self)]

    def add(self, entry: Entry, error: float | None = None) -> int:
        """A new entry has the highest priority so far. Returns its slot."""
        if error is None:
            error = float(self.table["error"].max(initial=1.0))
        self._demonstrations += entry.demonstrated
        if len(self) < self._capacity + self._demonstrations:
            slot = len(self)
            self.entries.append(entry)
            if slot == len(self._table):
                self._table = np.concatenate([self._table, np.zeros(max(slot, 64), _COLUMNS)])
        else:
            while self.entries[self._cursor].demonstrated:
                self._cursor = (self._cursor + 1) % len(self)
            slot, self._cursor = self._cursor, (self._cursor + 1) % len(self)
            self.entries[slot] = entry
        head = self._heads.setdefault(entry.head, len(self._heads))
        refreshed = NEVER if entry.has_next else np.iinfo(np.int64).max
        self._table[slot] = (entry.number, head, error, np.nan, refreshed)
        self.newest = slot
        return slot

    def discard(self, number: int) -> None:
        kept = self.table["number"] != number
        self.entries = [entry for entry, keep in zip(self.entries, kept, strict=True) if keep]
        self._table = self._table[: len(kept)][kept]
        self._demonstrations = sum(entry.demonstrated for entry in self.entries)
        self.newest = int(self.table["number"].argmax()) if len(self) else -1
        self._cursor = int(self.table["number"].argmin()) if len(self) else 0

    def probabilities(self) -> Array:
        """Heads share the draws by the square root of their size; within one, by priority."""
        table = self.table
        priority = (table["error"].astype(float) + MIN_ERROR) ** self._alpha
        share = np.sqrt(np.bincount(table["head"]))
        within = priority / np.bincount(table["head"], priority)[table["head"]]
        return within * (share / share.sum())[table["head"]]

    def draw(self, count: int, beta: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Slots, and importance weights that undo the priorities but keep the balance."""
        probabilities, heads = self.probabilities(), self.table["head"]
        slots = rng.choice(len(self), count, p=probabilities)
        uniform = np.bincount(heads, probabilities)[heads[slots]] / np.bincount(heads)[heads[slots]]
        weights = (uniform / probabilities[slots]) ** beta
        return slots, weights / weights.mean()

    def stalest(self) -> int | None:
        """The slot whose next value is most in need of a refresh; of the new ones, the newest."""
        table = self.table
        oldest = np.flatnonzero(table["refreshed"] == table["refreshed"].min())
        slot = int(oldest[table["number"][oldest].argmax()])
        return slot if self.entries[slot].has_next else None


_COLUMNS = [
    ("number", "i8"),
    ("head", "i8"),
    ("error", "f4"),
    ("next_value", "f4"),
    ("refreshed", "i8"),
]
