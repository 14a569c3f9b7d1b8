# The twin's cell. It states everything that a real cell must state, as robot.yaml explains.
workspace: {x: [0.594, 0.966], y: [-0.486, -0.114], z: [0, 0.28], wall_height: 0.12}
motion:
  home: [18.43, 9.2, -0.6, 0, 81.4, 18.43]
  place: [0.9, 0.3, 0.25]
  speed: 1.0
  approach_speed: 0.1
robot:
  valve_seconds: 0.02
tools:
  gripper:
    length: 0.705
    slot:
      front: [0.83, 17.84, -15.67, 0.23, 90.64, -47.36]
      seated: [0.76, 26.51, -27.71, 0.23, 94.01, -47.41]
      above: [0.76, 27.93, -34.75, 0.23, 99.63, -47.39]
  bag_cup:
    length: 0.639
    slot:
      front: [-4.65, 16.97, -14.76, -0.04, 90.61, -52.83]
      seated: [-4.20, 27.37, -29.20, -0.02, 94.66, -52.38]
      above: [-4.20, 28.29, -33.83, -0.02, 98.36, -52.38]
  small_cup:
    length: 0.605
    slot:
      front: [-10.08, 20.33, -19.13, -0.31, 91.59, -58.25]
      seated: [-9.39, 27.85, -29.81, -0.27, 94.77, -57.57]
      above: [-9.39, 28.98, -35.31, -0.28, 99.13, -57.59]
sim:
  image: [1280, 720]
