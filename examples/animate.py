#!/usr/bin/env python3
"""Films the simulated arm at work, as the README's animation: animate.py OUT.gif"""

import sys

import numpy as np
from PIL import Image

from grasp_suck.config import simulation_defaults
from grasp_suck.learning.models import load_model
from grasp_suck.learning.policy import Policy
from grasp_suck_sim.bullet import pybullet
from grasp_suck_sim.simulation import Simulation

WIDTH, HEIGHT, STEPS_PER_FRAME = 560, 380, 60

config = simulation_defaults().changed({"sim": {"objects": "novel"}})
simulation, frames = Simulation(config), []
view = pybullet.computeViewMatrix((2.0, -0.85, 1.25), (0.65, -0.03, 0.52), (0, 0, 1))
lens = pybullet.computeProjectionMatrixFOV(52, WIDTH / HEIGHT, 0.1, 6)


def film() -> None:
    if simulation.world.steps % STEPS_PER_FRAME == 0:
        pixels = simulation.world.bullet.getCameraImage(WIDTH, HEIGHT, view, lens)[2]
        frames.append(Image.fromarray(np.asarray(pixels, np.uint8)[..., :3]))


simulation.world.watched = lambda: None
simulation.refill(4, tool="gripper")
simulation.world.watched = film
simulation.work_bin(Policy(load_model(None, config), config), [], 4)
frames[0].save(sys.argv[1], save_all=True, append_images=frames[1:], duration=100, loop=0)
