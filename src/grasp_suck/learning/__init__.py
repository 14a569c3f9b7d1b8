"""Geometry, the Q network, the policy, the memory and the learner."""
