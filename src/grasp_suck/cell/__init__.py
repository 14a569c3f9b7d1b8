"""Device protocols, motion primitives and safety checks."""
