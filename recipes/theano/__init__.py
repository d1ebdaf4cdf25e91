"""Install Theano 1.0 (releases 1.0.0 to 1.0.5) for current GPUs, with libgpuarray and cuDNN."""
