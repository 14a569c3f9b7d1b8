# What the executor is doing, or waiting for.
string RUNNING = running
string NOT_STARTED = not_started
string PAUSED = paused
string REFILL = refill
string STUCK = stuck
string FAILURE_STREAK = failure_streak
string LOW_DISK = low_disk
string FAULT = fault
string FINISHED = finished
string state
string message
uint32 attempts     # In the run.
