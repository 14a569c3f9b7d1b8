"""Which tool to use for which body, so that the bin is emptied in the least time."""

import itertools

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Times

# A body whose chance is further than this below the best one's can wait: the heap will change.
READY = 0.3
# A risky pick saves no change if the tool must come back anyway, for a body that is not ready.
READY_IF_RETURNING = 0.2
MAX_BODIES = 12  # The most promising ones are planned for.


def seconds_lost(chance: Array | float, times: Times) -> Array:
    """To misses, until a body is picked. A miss costs its own time, and a pick's on top."""
    return (times.failure + times.success) * (1 / np.maximum(chance, 1e-6) - 1)


def plan_tools(
    seconds: Array, chance: Array, trust: Array, mounted: int | None, times: Times
) -> tuple[int, Array]:
    """The tool to use now, and the bodies that fall to it.

    `seconds` is what each tool would lose on each body. `chance` is each body's best, and `trust`
    how surely it is an object at all. Every body has to be picked in the end, so the plan is the
    set of tools that does the ready ones in the least expected time, changes included.
    """
    promise = chance * trust
    ready = (promise >= promise.max() - READY) & (promise > 0)
    if ((seconds.argmin(0) == mounted) & ~ready & (promise > 0) & (trust > 0.95)).any():
        ready &= promise >= promise.max() - READY_IF_RETURNING
    ready[np.argsort(-promise)[MAX_BODIES:]] = False

    def total(plan: list[int]) -> float:
        changes = len(plan) - (mounted in plan)
        return float(seconds[plan][:, ready].min(0).sum() + times.tool_change * changes)

    tools = range(len(seconds))
    plans = (list(plan) for size in tools for plan in itertools.combinations(tools, size + 1))
    plan = min(plans, key=total)
    owner = np.where(ready, np.array(plan)[seconds[plan].argmin(0)], -1)
    if times.tool_change and mounted is not None and (owner == mounted).any():
        return mounted, owner == mounted
    lost = seconds[plan].min(0) - seconds.min(0) + seconds_lost(promise, times)
    tool = int(owner[np.where(ready, lost, np.inf).argmin()])
    return tool, owner == tool
