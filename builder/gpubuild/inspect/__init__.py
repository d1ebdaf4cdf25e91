"""Collects facts about the machine and the target environment, without changing either."""
