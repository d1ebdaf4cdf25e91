"""Checks the machine, the installed copies, and what has changed since they were installed."""
