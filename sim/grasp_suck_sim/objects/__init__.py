"""The things that lie in the bin."""
