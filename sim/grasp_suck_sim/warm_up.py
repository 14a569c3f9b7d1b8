"""Compiles every numba kernel into its cache, so that no first pick waits for the compiler."""

from grasp_suck.actions import Situation
from grasp_suck.config import simulation_defaults
from grasp_suck.learning.geometry.survey import Survey
from grasp_suck.perception.perceiver import Perceiver
from grasp_suck_sim.simulation import Simulation

if __name__ == "__main__":
    config = simulation_defaults()
    simulation = Simulation(config)
    simulation.refill(0, count=3)
    frame = simulation.capture()
    for capture in (frame, frame.cloud()):
        heightmap = Perceiver(config).look(capture)
    for tool in config.tools:
        Survey(Situation(heightmap, tool), config).options()
