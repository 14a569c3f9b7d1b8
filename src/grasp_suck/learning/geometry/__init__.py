"""Hand-written geometry: which actions are free of collisions, and what each one faces."""
