"""Install a complete CUDA toolkit for other programs. `run` and `env` do this for you."""
