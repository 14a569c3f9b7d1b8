"""Which tool to use for which body, so that the bin is emptied in the least time."""

import itertools

import numpy as np

from grasp_suck.arrays import Array
from grasp_suck.config import Times

# A body whose chance is further than this below the best one's can wait: the heap will change.
READY = 0.15
MAX_BODIES = 12  # The most promising ones are planned for.


def seconds_lost(chance: Array | float, times: Times) -> Array:
    """To misses, until a body is picked. As in the reward, a miss is two picks below a pick."""
    return (times.failure + 2 * times.success) * (1 / np.maximum(chance, 0.05) - 1)


def plan_tools(
    seconds: Array, promise: Array, mounted: int | None, times: Times
) -> tuple[int, Array]:
    """The tool to use now, and the bodies that fall to it.

    `seconds` is what each tool would lose on each body, and `promise` each body's best chance.
    Every body has to be picked in the end, so the plan is the set of tools that does the
    promising ones in the least expected time, changes included.
    """
    planned = np.zeros(len(promise), bool)
    planned[np.argsort(-promise)[:MAX_BODIES]] = True
    planned &= (promise >= promise.max() - READY) & (promise > 0)

    def total(plan: list[int]) -> float:
        changes = len(plan) - (mounted in plan)
        return float(seconds[plan][:, planned].min(0).sum() + times.tool_change * changes)

    tools = range(len(seconds))
    plan = min(
        (list(p) for size in tools for p in itertools.combinations(tools, size + 1)), key=total
    )
    owner = np.where(planned, np.array(plan)[seconds[plan].argmin(0)], -1)
    if times.tool_change and mounted is not None and (owner == mounted).any():
        return mounted, owner == mounted
    lost = seconds[plan].min(0) - seconds.min(0) + seconds_lost(promise, times)
    tool = int(owner[np.where(planned, lost, np.inf).argmin()])
    return tool, owner == tool
