# An IRB 1660ID with three tools, over a bin 0.38 m square and 0.12 m deep. These are the defaults.
workspace: {x: [0.594, 0.966], y: [-0.486, -0.114], z: [0, 0.28], wall_height: 0.12}
sim:
  count: 10
  image: [320, 320]
  hard_to_see: 0
  tall_share: 0
