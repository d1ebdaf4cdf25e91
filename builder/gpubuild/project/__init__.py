"""Reads a project's files: its requirements, manifests and locks. No code of the project is run."""
