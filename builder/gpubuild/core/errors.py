"""The errors that end a command, and the exit codes."""

from __future__ import annotations

from enum import IntEnum

from gpubuild.core.findings import Finding


class Exit(IntEnum):
    OK = 0
    PROBLEM = 1
    USAGE = 2
    IMPOSSIBLE = 3
    BUILD_FAILED = 4
    TESTS_FAILED = 5
    NO_GPU = 6
    INTERRUPTED = 130


class GpubuildError(Exception):
    """Ends a command with a finding in place of a traceback."""

    exit_code = Exit.PROBLEM

    def __init__(self, code: str, summary: str, evidence: str = "", remedy: str = "") -> None:
        super().__init__(summary)
        self.finding = Finding(code, "error", summary, evidence, remedy)


class UsageError(GpubuildError):
    exit_code = Exit.USAGE


class UnsupportedError(GpubuildError):
    """The request is sound, but cannot be met on this machine."""

    exit_code = Exit.IMPOSSIBLE


class BuildError(GpubuildError):
    exit_code = Exit.BUILD_FAILED


def contradiction(one: str, other: str) -> UsageError:
    return UsageError("bad-usage", f"{one} cannot go with {other}", remedy="leave one of them out")
