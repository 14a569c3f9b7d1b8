"""Online training in simulation, without ROS."""

from collections.abc import Sequence

from grasp_suck.errors import InputError, StorageError
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.loop import Observer, run_episode
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed

MAX_IDLE_BINS = 20


def train(simulation: Simulation, agent: OnlineAgent, attempts: int, seed: int, observers: Sequence[Observer] = ()) -> None:
    """Until the run holds `attempts`. A bin is seeded by the count so far, so a resumed run gets new ones."""
    idle, limit = 0, simulation.config.limits.min_free_disk_mb
    while (before := agent.attempts) < attempts:
        if agent.run.free_megabytes < limit:
            raise StorageError(f"disk: less than {limit:g} MB is free under {agent.run.path}")
        simulation.refill(bin_seed(Purpose.TRAINING, seed, before * MAX_IDLE_BINS + idle))
        budget = min(2 * simulation.config.sim.count, attempts - before)
        run_episode(simulation.cell(), agent, observers, budget)
        idle = 0 if agent.attempts > before else idle + 1
        if idle == MAX_IDLE_BINS:
            raise InputError(f"no action was worth trying in {idle} bins; check the objects and tools")
