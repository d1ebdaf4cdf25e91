"""Install the CUDA toolkit that `run` and `env` use. They install it automatically."""
