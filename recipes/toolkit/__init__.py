"""Install in advance the CUDA toolkit that `run` and `env` use."""
