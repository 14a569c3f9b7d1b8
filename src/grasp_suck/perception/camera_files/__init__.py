"""Intrinsics and poses, as calibration tools write them."""
