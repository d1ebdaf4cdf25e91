"""Install only a CUDA toolkit, for the `run` and `env` commands."""
