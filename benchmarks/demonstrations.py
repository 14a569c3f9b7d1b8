"""Starts a run with scripted demonstrations: the shipped model does the clicking."""

import argparse
from pathlib import Path

from grasp_suck.actions import Action, Attempt, Situation
from grasp_suck.config import simulation_defaults
from grasp_suck.learning.models import load_model
from grasp_suck.learning.online import OnlineAgent
from grasp_suck.learning.policy import Policy
from grasp_suck.loop import run_episode
from grasp_suck.runs.writer import RunWriter
from grasp_suck.teaching import Demonstration
from grasp_suck_sim.simulation import Purpose, Simulation, bin_seed

CONFIG = simulation_defaults()


class Teacher:
    def __init__(self, pupil: OnlineAgent) -> None:
        self._pupil = pupil
        self._eye = Policy(load_model(None, CONFIG), CONFIG.changed({"policy": {"max_pushes": 0}}))

    def act(self, situation: Situation) -> Action | None:
        if (click := self._eye.act(situation)) is None:
            return None
        return Demonstration(self._pupil, CONFIG, *click.position[:2], click.tool, click.yaw).act(
            situation
        )

    def remember(self, attempt: Attempt) -> None:
        self._pupil.remember(attempt)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    simulation = Simulation(CONFIG)
    with RunWriter(arguments.run, CONFIG) as run:
        pupil = OnlineAgent(run, CONFIG, "scratch", arguments.seed)
        teacher = Teacher(pupil)
        while (left := arguments.count - pupil.attempts) > 0:
            simulation.refill(bin_seed(Purpose.TRAINING, arguments.seed, pupil.attempts))
            run_episode(simulation.cell(), teacher, [], min(left, 20))
        pupil.finish()


if __name__ == "__main__":
    main()
