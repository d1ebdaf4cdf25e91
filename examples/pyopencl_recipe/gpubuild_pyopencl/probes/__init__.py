"""Scripts that run in the target environment."""
