"""The arm and its tools at work: shapes, safety, motion, sensing and the changer."""
