"""What gpubuild asks of the system that it runs on. The defaults are those of any Unix."""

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
    # A compiler that gpubuild does not drive, but that `doctor` should show.
    native_compiler = ""
    # The file that stands for a folder while that is locked, where one has to.
    lock_file = ""
    # Whether a copy of a file may be a hard link.
    shares_files = True
    # For the programs that start a wheel's entry points.
    script_kind: Literal["posix", "win-amd64"] = "posix"
    pip_file = "pip.conf"
    # Where Ctrl-C does not end a wait, the longest that one may be.
    wake_seconds: float | None = None
    # Whether a process can become another program and keep its id.
    can_replace_process = True

    def channel_like(self, descriptor: int) -> tuple[int, int]:
        """Return the two ends of a new terminal if the descriptor is a terminal, or else of a pipe."""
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
        """Empty where it cannot be told."""
        return ""

    def device_nodes(self) -> list[str]:
        """The kernel's side of NVIDIA's driver."""
        return []

    def config_home(self) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))

    def system_config_folders(self) -> list[Path]:
        return list(map(Path, (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)))

    def system_certificates(self) -> list[str]:
        """In PEM form: those that are in no file."""
        return []

    def scratch_places(self, cache: Path) -> list[str]:
        return [os.environ.get("TMPDIR") or "/tmp", "/tmp", str(cache), "/var/tmp"]

    def suits_build_tools(self, folder: str) -> bool:
        return bool(re.fullmatch(r"[\w./+-]+", folder, re.ASCII))

    def is_private(self, folder: Path) -> bool:
        status = folder.lstat()
        return status.st_uid == self.user_id() and status.st_mode & 0o777 == 0o700

    def path_of_url(self, url: str) -> Path:
        """As url2pathname, which before Python 3.12 mangles a name that is not UTF-8."""
        return Path(os.fsdecode(unquote_to_bytes(urlsplit(url).path)))

    def adopt(self, child: subprocess.Popen[bytes]) -> None:
        """Make `kill_family` reach whatever it starts."""

    def kill_family(self, child: subprocess.Popen[bytes]) -> None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)

    def require_builds(self) -> None:
        if not self.can_build:
            raise self._cannot_build()

    @contextlib.contextmanager
    def opened_for_locking(self, path: Path) -> Iterator[int | None]:
        """A descriptor for an existing file or folder; None for one that this user cannot lock."""
        # NFS grants an exclusive lock on a file only to a descriptor that is open for writing.
        writable = path.is_file() and os.access(path, os.W_OK)
        descriptor = os.open(path, os.O_RDWR if writable else os.O_RDONLY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def lock(self, descriptor: int, *, shared: bool = False) -> None:
        """Take an advisory lock at once, or raise OSError."""
        raise self._cannot_build()

    def lock_byte(self, descriptor: int, offset: int) -> None:
        raise self._cannot_build()

    def flush(self, path: Path) -> None:
        """Ask the disk to keep a file's content, or a folder's list of names."""
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def rename(self, source: Path, destination: Path) -> None:
        fs.retry_while_busy(lambda: os.rename(source, destination))

    def link(self, source: Path, destination: Path) -> None:
        """Give a file or folder another name, for reading."""
        destination.symlink_to(source)

    def activation(self, venv: Path) -> str:
        """What to type in order to use it."""
        return shell.join([".", venv / "bin/activate"])

    def loaded_files(self, path: Path) -> list[Path]:
        """Those, at or below the path, that cannot be replaced because a program has loaded them."""
        return []

    def longest_path(self) -> int | None:
        return None

    def may_write(self, folder: Path) -> bool:
        return os.access(folder, os.W_OK | os.X_OK)

    def exchange(self, one: Path, other: Path) -> bool:
        """Swap two paths in one step; False where the kernel or the filesystem cannot."""
        return False

    def mount_of(self, folder: Path) -> object:
        """Equal for two folders between which a file can be renamed."""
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
            f"this Python is for {sys.platform}, {self.system().machine}",
            "on Windows, run gpubuild with a 64-bit Python; `doctor` and `explain` work here",
        )
