# As classic, with goods that a depth camera ranges badly, and now and then a tall one.
workspace: {x: [0.594, 0.966], y: [-0.486, -0.114], z: [0, 0.28], wall_height: 0.12}
sim:
  count: 10
  image: [848, 480]
  hard_to_see: 4   # Of the objects: each dark, shiny or clear.
  tall_share: 0.2  # Of the bins: one object is 0.2 to 0.35 m tall.
