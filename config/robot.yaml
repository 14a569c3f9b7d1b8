# Copy this and fill in every line that is commented out: those values belong to your cell and
# have no default. Metres and degrees, in the arm's base frame. docs/configuration.md has the rest.
robot:
  # address:                   # Of the controller.
  vacuum_port: /dev/ttyvacuum
  lamp_port: /dev/ttylight

workspace:                     # The inside of the pick bin, about 4 mm short of its walls.
  resolution: 0.003
  # x: [min, max]
  # y: [min, max]
  # z: [floor, top]
  # wall_height:

motion:
  # home: [j1, j2, j3, j4, j5, j6]   # Out of the camera's view, with every tool clear of the bins.
  # place: [x, y, z]                 # The tool's tip, when it lets go.
  speed: 0.1
  approach_speed: 0.05
  keep_out: []                 # [{x: [min, max], y: [min, max], z: [min, max]}]: the camera, posts.

camera:                        # `grasp-suck calibrate` writes these two files.
  pose: camera_pose.txt
  background: empty_bin.npy

tools:                         # Set a tool that you lack to null. A single tool needs no slot.
  small_cup:
    hold_threshold: 550
    # length:                  # From the flange to the tip.
    # slot: {front: [j1, ...], seated: [j1, ...], above: [j1, ...]}
  bag_cup:
    hold_threshold: 430
    # length:
    # slot:
  gripper:
    opening: 0.095
    # length:
    # slot:
