# One transition.
string id
string episode
float64 stamp       # Seconds since 1970.
Situation before
Action action
string outcome      # "success", "failure", "invalid", "pushed" or "unknown".
string detail       # The raw readings, or the reason.
Situation[] after   # One, or none when no frame could be taken.
string[] phases
float64[] seconds   # Of each phase.
string source       # Where it ran: "robot", "twin", or the simulator's name.
string config       # The cell's whole configuration, as JSON. May be empty.
geometry_msgs/Pose[] pose  # Of the tool's tip where the approach ended; none if it never got there.
