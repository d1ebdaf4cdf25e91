"""The errors that end a command, and the exit codes."""

from __future__ import annotations

import errno
from enum import IntEnum

from gpubuild.core import shell
from gpubuild.core.codes import Code
from gpubuild.core.findings import Finding, Fix

SHORTER_PATHS = (
    "use a shorter path for the environment, GPUBUILD_CACHE_DIR or TEMP\n"
    "or ask an administrator to turn on LongPathsEnabled (Windows only)"
)


class Exit(IntEnum):
    """The exit codes of the command line."""

    OK = 0
    PROBLEM = 1
    USAGE = 2
    IMPOSSIBLE = 3
    BUILD_FAILED = 4
    TESTS_FAILED = 5
    NO_GPU = 6
    NO_COMMAND = 127
    INTERRUPTED = 130


class GpubuildError(Exception):
    """An expected error, which is reported as a finding instead of a traceback."""

    exit_code = Exit.PROBLEM

    def __init__(
        self, code: str, summary: str, evidence: str = "", remedy: str = "", *, fix: Fix | None = None
    ) -> None:
        super().__init__(summary)
        finding = Finding(code, "error", summary, evidence, remedy)
        self.finding = finding.fixed_by(fix) if fix else finding


class UsageError(GpubuildError):
    """An option, a value or a configuration file is not valid."""

    exit_code = Exit.USAGE


class UnsupportedError(GpubuildError):
    """The request is valid, but cannot be met on this machine."""

    exit_code = Exit.IMPOSSIBLE


class DownloadError(UnsupportedError):
    """A file could not be downloaded, or is not available offline."""

    def __init__(self, summary: str, evidence: str = "", remedy: str = "") -> None:
        super().__init__(Code.DOWNLOAD_FAILED, summary, evidence, remedy)


class NotOfferedError(DownloadError):
    """No package index or --find-links folder has the file.

    Unlike after a network failure, trying again would not help, because every index answered.
    """


class ConflictError(UnsupportedError):
    """The request conflicts with the versions that the project pins."""

    def __init__(self, summary: str, evidence: str = "", remedy: str = "") -> None:
        super().__init__(Code.CONSTRAINT_CONFLICT, summary, evidence, remedy)


class FilesInUseError(UnsupportedError):
    """A running program is using files that must be replaced."""

    def __init__(self, summary: str, evidence: str, remedy: str) -> None:
        super().__init__(Code.FILES_IN_USE, summary, evidence, remedy)


class CommandNotFoundError(GpubuildError):
    """The command given to `gpubuild run` cannot be started."""

    exit_code = Exit.NO_COMMAND


class BuildError(GpubuildError):
    """The package could not be built, or the build failed verification."""

    exit_code = Exit.BUILD_FAILED


def contradiction(one: str, other: str) -> UsageError:
    """Return the error for two options that cannot be used together."""
    return UsageError(Code.BAD_USAGE, f"{one} cannot be used with {other}", remedy="leave one of them out")


def system_error(error: OSError, *, changed: bool) -> GpubuildError:
    """Convert an OSError to a gpubuild error. `changed` says whether the environment was already changed.

    The error has exit code 3 only if `changed` is false, because that exit code promises an unchanged
    environment. Otherwise the error has exit code 1.
    """
    error_type = GpubuildError if changed else UnsupportedError
    evidence = f"{error.strerror}" + (f" ({error.filename2 or error.filename})" if error.filename else "")
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        remedy = (
            "free some space on that disk (`gpubuild cache prune --all` may help), and run the command again"
        )
        return error_type(Code.DISK_FULL, "the disk is full", evidence, remedy)
    if error.errno == errno.ENAMETOOLONG or (shell.ON_WINDOWS and len(str(error.filename)) > 247):
        return error_type(Code.PATH_TOO_LONG, "a path is too long for the system", evidence, SHORTER_PATHS)
    remedy = "fix the problem shown above, and run the command again"
    return error_type(Code.SYSTEM_ERROR, "the operating system refused an operation", evidence, remedy)
