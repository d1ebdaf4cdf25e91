"""What gpubuild asks of the system that it runs on. This much is enough to examine and to explain."""

from __future__ import annotations

import contextlib
import os
import platform
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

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

    def path_of_url(self, url: str) -> Path:
        """As url2pathname, which before Python 3.12 mangles a name that is not UTF-8."""
        return Path(os.fsdecode(unquote_to_bytes(urlsplit(url).path)))

    def kill_family(self, child: subprocess.Popen[bytes]) -> None:
        with contextlib.suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)

    def require_builds(self) -> None:
        if not self.can_build:
            raise self._cannot_build()

    def lock(self, descriptor: int, *, shared: bool = False) -> None:
        """Take an advisory lock at once, or raise OSError."""
        raise self._cannot_build()

    def lock_byte(self, descriptor: int, offset: int) -> None:
        raise self._cannot_build()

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
            "platform-unsupported",
            f"gpubuild builds and changes environments on Linux only, and this is {sys.platform}",
            remedy="on Windows, run it inside WSL 2; `doctor` and `explain` work here",
        )
