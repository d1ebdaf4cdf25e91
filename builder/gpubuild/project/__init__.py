"""Reads a project's requirements files, manifests and lock files, without running the project's code."""
