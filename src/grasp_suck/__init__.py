"""Bin picking learned from the robot's own attempts. The Python interface is `grasp_suck.api`."""
