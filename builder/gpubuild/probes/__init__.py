"""Scripts that run in a child process.

Most run on the target's Python, which may be as old as 3.7 and does not have gpubuild's dependencies. The
only gpubuild module that they import is `protocol`.
"""
