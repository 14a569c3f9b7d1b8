"""From camera frames to heightmaps, and camera calibration."""
