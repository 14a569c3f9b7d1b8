"""Geometry, the Q network, the policy, the memory and the learner."""

import os

# Nearly every decision has an image size of its own, and PyTorch's two caches of convolution plans
# would go on growing for thousands of attempts. It reads these as it is imported.
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "96")
