"""Processes, probes, the cache, scratch space and locks."""
