"""Downloads sources, build tools, dependencies and CUDA toolkits into the cache."""
