"""Scripts that run in the target environment, which may be as old as Python 3.7."""
