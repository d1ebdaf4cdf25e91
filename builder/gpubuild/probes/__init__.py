"""Probes: small scripts that gpubuild runs in a child process.

Most probes run on the target's Python, which may be as old as 3.7 and does not have gpubuild's dependencies.
The only gpubuild module that a probe imports is `protocol`.
"""
