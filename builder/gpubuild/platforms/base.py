"""The interface to the operating system that gpubuild runs on.

`Linux` and `Windows` extend `Platform`. The base class is used directly on other Unix systems, such as macOS,
where gpubuild can inspect an environment but cannot build.
"""

from __future__ import annotations

import contextlib
import os
import platform
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote_to_bytes, urlsplit

from gpubuild.core import fs, shell
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.platforms.system import System

GIB = 1 << 30


@dataclass(frozen=True)
class Resources:
    cores: int
    free_memory: int


class Platform:
    can_build = False
    end_of_input = "Ctrl-D"
    # A compiler that gpubuild does not use, but that `doctor` should show.
    native_compiler = ""
    # On systems that cannot lock a folder, the name of the file in the folder that is locked instead.
    lock_file = ""
    # Whether a copy of a file may be a hard link.
    shares_files = True
    # The kind of launcher to create for a wheel's entry points.
    script_kind: Literal["posix", "win-amd64"] = "posix"
    pip_file = "pip.conf"
    # On systems where Ctrl-C does not interrupt a wait, the longest time to wait in one call.
    wake_seconds: float | None = None
    # Whether a process can replace itself with another program and keep its id, as exec does.
    can_replace_process = True

    def channel_like(self, descriptor: int) -> tuple[int, int]:
        """Return the (read, write) descriptors of a new channel for capturing a child's output.

        The channel is a pseudo-terminal if `descriptor` is a terminal, and a pipe otherwise. The child then
        formats its output as if it were writing directly to `descriptor`.
        """
        if not os.isatty(descriptor):
            return os.pipe()
        import fcntl
        import termios
        import tty

        reader, writer = os.openpty()
        # The real terminal will process the output, so this one must leave it alone.
        tty.setraw(writer)
        fcntl.ioctl(writer, termios.TIOCSWINSZ, fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8)))
        return reader, writer

    def system(self) -> System:
        return System(platform.system().lower(), platform.machine())

    def resources(self) -> Resources:
        return Resources(os.cpu_count() or 1, 4 * GIB)

    def boot_id(self) -> str:
        """Return an id that changes at every boot, or an empty string if the system has none."""
        return ""

    def device_nodes(self) -> list[str]:
        """Return the device files of NVIDIA's kernel driver."""
        return []

    def config_home(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))

    def system_config_folders(self) -> list[Path]:
        return list(map(Path, (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)))

    def system_certificates(self) -> list[str]:
        """Return the trusted certificates from the operating system's certificate store, in PEM format.

        The list is empty on systems that keep their certificates in ordinary files, such as Linux.
        """
        return []

    def scratch_places(self, cache: Path) -> list[str]:
        return [os.environ.get("TMPDIR") or "/tmp", "/tmp", str(cache), "/var/tmp"]

    def is_safe_build_path(self, folder: str) -> bool:
        return bool(re.fullmatch(r"[\w./+-]+", folder, re.ASCII))

    def is_private(self, folder: Path) -> bool:
        status = folder.lstat()
        return status.st_uid == self.user_id() and status.st_mode & 0o777 == 0o700

    def path_of_url(self, url: str) -> Path:
        """Return the local path that a file: URL refers to."""
        # Avoid url2pathname, because before Python 3.12 it corrupts names that are not UTF-8.
        return Path(os.fsdecode(unquote_to_bytes(urlsplit(url).path)))

    def adopt(self, child: subprocess.Popen[bytes]) -> None:
        """Track the child, so that `kill_process_tree` also kills the processes that the child starts."""

    def kill_process_tree(self, child: subprocess.Popen[bytes]) -> None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)

    def require_builds(self) -> None:
        if not self.can_build:
            raise self._cannot_build()

    @contextlib.contextmanager
    def opened_for_locking(self, path: Path) -> Iterator[int | None]:
        """Yield a descriptor for locking an existing file or folder, or None if this user cannot lock it."""
        # NFS grants an exclusive lock on a file only to a descriptor that is open for writing.
        writable = path.is_file() and os.access(path, os.W_OK)
        descriptor = os.open(path, os.O_RDWR if writable else os.O_RDONLY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def lock(self, descriptor: int, *, shared: bool = False) -> None:
        """Take an advisory lock without waiting, or raise OSError."""
        raise self._cannot_build()

    def lock_byte(self, descriptor: int, offset: int) -> None:
        raise self._cannot_build()

    def flush(self, path: Path) -> None:
        """Flush a file's content, or a folder's list of names, to disk."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def rename(self, source: Path, destination: Path) -> None:
        fs.retry_while_busy(lambda: os.rename(source, destination))

    def link(self, source: Path, destination: Path) -> None:
        """Create `destination` as a symbolic link to `source`. On Windows, create a copy instead."""
        destination.symlink_to(source)

    def activation(self, venv: Path) -> str:
        """Return the shell command that activates the venv."""
        return shell.join([".", venv / "bin/activate"])

    def loaded_files(self, path: Path) -> list[Path]:
        """Return the files at or below the path that cannot be replaced because a program has loaded them."""
        return []

    def longest_path(self) -> int | None:
        return None

    def may_write(self, folder: Path) -> bool:
        return os.access(folder, os.W_OK | os.X_OK)

    def exchange(self, one: Path, other: Path) -> bool:
        """Swap two paths atomically. Return False if the kernel or the filesystem does not support that."""
        return False

    def mount_of(self, folder: Path) -> object:
        """Return a value that identifies the mounted filesystem that contains the folder.

        A file can be renamed from one folder into another only if both folders give the same value.
        """
        return folder.stat().st_dev

    def is_read_only(self, folder: Path) -> bool:
        return False

    def lets_programs_run(self, folder: Path) -> bool:
        return True

    def user_id(self) -> int:
        return 0

    def _cannot_build(self) -> UnsupportedError:
        return UnsupportedError(
            Code.PLATFORM_UNSUPPORTED,
            "gpubuild builds and changes environments only on Linux, and on Windows for x86_64",
            f"this Python is for {sys.platform}, {self.system().machine}\n"
            "`gpubuild doctor` and `gpubuild explain` still work here",
            "on Windows, run gpubuild with a 64-bit Python",
        )
