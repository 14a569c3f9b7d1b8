"""Online training in simulation, without ROS."""

from collections.abc import Sequence

from grasp_suck.config import Config
from grasp_suck.errors import InputError, StorageError
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.loop import Observer
from grasp_suck.runs.writer import RunWriter
from grasp_suck_sim.faults import Faults
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed

MAX_IDLE_BINS = 20
NO_ACTION = f"no action was worth trying in {MAX_IDLE_BINS} bins; check the objects and tools"


def require_disk(run: RunWriter, config: Config) -> None:
    if run.free_megabytes < config.limits.min_free_disk_mb:
        raise StorageError(
            f"disk: only {run.free_megabytes:.0f} MB is free under {run.path}; make room and "
            "run this again"
        )


def train(
    simulation: Simulation,
    agent: OnlineAgent,
    attempts: int,
    seed: int,
    observers: Sequence[Observer] = (),
) -> None:
    """Until the run holds `attempts`. The count seeds each bin, so a resumed run gets new ones."""
    idle, faults = 0, Faults()
    while (before := agent.attempts) < attempts:
        require_disk(agent.run, simulation.config)
        simulation.refill(bin_seed(Purpose.TRAINING, seed, before * MAX_IDLE_BINS + idle))
        budget = min(2 * simulation.config.sim.count, attempts - before)
        simulation.work_bin(agent, [faults, *observers], budget)
        faults.check()
        idle = 0 if agent.attempts > before else idle + 1
        if idle == MAX_IDLE_BINS:
            raise InputError(NO_ACTION)
    faults.conclude()
