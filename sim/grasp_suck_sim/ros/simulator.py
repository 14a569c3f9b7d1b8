"""The simulated cell behind the device services and camera topics."""

import rospy

from grasp_suck.ros.devices import serve_arm, serve_valve
from grasp_suck.ros.settings import node_config
from grasp_suck_sim.ros.stage import Stage
from grasp_suck_sim.simulation import Simulation
from grasp_suck_sim.world import RealTime


def main() -> None:
    config = node_config()
    simulation = Simulation(config, gui=rospy.get_param("~gui", False))
    if rospy.get_param("~real_time", False):
        simulation.world.watched = RealTime()
    stage = Stage(simulation)
    serve_arm(
        stage, config, (lambda: simulation.arm.shown_joints) if simulation.world.watched else None
    )
    serve_valve(stage, stage)
    stage.attend(start=not rospy.get_param("~paused", False), mend=True)
    stage.film()
