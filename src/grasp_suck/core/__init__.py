"""Plain values and configuration."""
