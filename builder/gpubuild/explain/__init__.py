"""Finds the cause of an error in a log."""
