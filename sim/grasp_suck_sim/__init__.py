"""The simulated cell. The only importer of PyBullet."""
