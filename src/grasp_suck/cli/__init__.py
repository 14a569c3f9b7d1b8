"""The `grasp-suck` command."""
