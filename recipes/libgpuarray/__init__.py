"""Build libgpuarray and a matching pygpu, for Theano."""
