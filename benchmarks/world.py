"""Is the world hard enough, and is it fair? These searches may see and rewind the simulator."""

import argparse
import json
from collections import Counter
from collections.abc import Iterator

import numpy as np

from grasp_suck.actions import PUSH, Action, Situation
from grasp_suck.config import simulation_defaults
from grasp_suck.errors import DeviceFault
from grasp_suck.learning.baselines import HeuristicAgent
from grasp_suck.learning.choice import explore
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.robot.cell import Cell
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed

CONFIG = simulation_defaults().changed({"sim": {"objects": "novel"}})


def candidates(
    cell: Cell, heads: list[str], count: int, rng: np.random.Generator
) -> Iterator[Action]:
    """The heads take turns, and the draws get wilder."""
    survey = Survey(Situation(cell.observe(), cell.motions.mounted()), CONFIG)
    values = HeuristicAgent(CONFIG).values(survey)
    heads = [head for head in heads if head in values]
    for k in range(count if heads else 0):
        yield explore(survey, values, heads[k % len(heads)], rng, 0.2 + 3 * k / count)


def _execute(simulation: Simulation, cell: Cell, action: Action) -> None:
    """A crash is undone, like any other try that fails."""
    world, snapshot = simulation.world, simulation.world.snapshot()
    try:
        cell.execute(action)
    except DeviceFault:
        simulation.arm.switch(False)
        world.restore(snapshot)
        cell.motions.go_home()


def find_pick(
    simulation: Simulation, cell: Cell, tools: list[str], tries: int, rng: np.random.Generator
) -> bool:
    """Tries picks until one places an object and loses none. The others are undone."""
    world = simulation.world
    snapshot, placed = world.snapshot(), len(world.placed)
    for action in candidates(cell, tools, tries, rng):
        _execute(simulation, cell, action)
        if 0 < len(world.placed) - placed == len(snapshot) - len(world.bodies):
            return True
        world.restore(snapshot)
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bins", type=int, default=40)
    parser.add_argument(
        "--singles", type=int, default=60, help="objects tried alone with each tool"
    )
    parser.add_argument("--family", help="of those, try only this family")
    arguments = parser.parse_args()
    simulation, rng, tools = Simulation(CONFIG), np.random.default_rng(0), list(CONFIG.tools)
    world, cleared = simulation.world, 0
    for number in range(arguments.bins):
        simulation.refill(bin_seed(Purpose.EVALUATION, 0, number))
        cell, pushes = simulation.cell(), 0
        while world.bodies and pushes < 8:
            if not find_pick(simulation, cell, tools[::-1], 30, rng):
                pushes += 1
                for action in candidates(cell, [PUSH], 1, rng):
                    _execute(simulation, cell, action)
        cleared += len(world.placed)

    only: dict[str, Counter[str]] = {tool: Counter() for tool in tools}
    for number in range(arguments.singles):
        simulation.refill(bin_seed(Purpose.EVALUATION, 1, number), count=1)
        if arguments.family not in (None, world.items[0].family):
            continue
        cell, snapshot, able = simulation.cell(), world.snapshot(), []
        for tool in tools:
            able += [tool] if len(able) < 2 and find_pick(simulation, cell, [tool], 12, rng) else []
            world.restore(snapshot)
        if len(able) == 1:
            only[able[0]][world.items[0].family] += 1
    print(
        json.dumps(
            {
                "search_cleared": cleared / max(arguments.bins * CONFIG.sim.count, 1),
                "singles": arguments.singles,
                "only_by": only,
            }
        )
    )


if __name__ == "__main__":
    main()
