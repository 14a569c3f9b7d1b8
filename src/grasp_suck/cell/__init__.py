"""What a driver needs: the protocols of the devices, poses and kinematics."""
