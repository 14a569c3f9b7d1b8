"""The ROS edge: the only part of the library that imports ROS."""
