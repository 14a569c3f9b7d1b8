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
