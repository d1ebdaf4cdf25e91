"""Windows. The calls of its API are in win32.py."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpubuild.core import fs, shell
from gpubuild.platforms import win32
from gpubuild.platforms.base import Platform, Resources
from gpubuild.platforms.system import System

assert sys.platform == "win32"

_MACHINES = {"win-amd64": "x86_64", "win-arm64": "aarch64", "win32": "x86"}
_PROGRAMS = (".dll", ".pyd", ".exe")
# For a folder, which must leave room for a short name in it.
_LONGEST_PATH = 247


class Windows(Platform):
    end_of_input = "Ctrl-Z and Enter"
    native_compiler = "cl.exe"
    lock_file = ".gpubuild.lock"
    # No name of a file can be deleted while a program has loaded it by another.
    shares_files = False
    script_kind = "win-amd64"
    pip_file = "pip.ini"
    wake_seconds = 0.2

    def __init__(self) -> None:
        self.can_build = self.system().machine == "x86_64"

    can_replace_process = False

    def channel_like(self, descriptor: int) -> tuple[int, int]:
        return os.pipe()

    def system(self) -> System:
        return System("windows", _MACHINES.get(sysconfig.get_platform(), "unknown"))

    def resources(self) -> Resources:
        return Resources(os.cpu_count() or 1, win32.free_memory())

    def config_home(self) -> Path:
        return Path(os.environ.get("APPDATA") or os.path.expanduser("~/AppData/Roaming"))

    def system_config_folders(self) -> list[Path]:
        return [Path(os.environ.get("PROGRAMDATA") or "C:/ProgramData")]

    def scratch_places(self, cache: Path) -> list[str]:
        return [tempfile.gettempdir(), str(cache)]

    def suits_build_tools(self, folder: str) -> bool:
        """Those used here start no shell."""
        return ";" not in folder

    def is_private(self, folder: Path) -> bool:
        """Each user has a temporary folder of their own."""
        return True

    def path_of_url(self, url: str) -> Path:
        from urllib.request import url2pathname

        return Path(url2pathname(url.removeprefix("file:")))

    def adopt(self, child: subprocess.Popen[bytes]) -> None:
        win32.put_in_job(child)

    def kill_family(self, child: subprocess.Popen[bytes]) -> None:
        win32.end_job(child)
        child.kill()

    @contextlib.contextmanager
    def opened_for_locking(self, path: Path) -> Iterator[int | None]:
        """A folder cannot be locked, so a file in it is. The last to close that can delete it."""
        file = path / self.lock_file if path.is_dir() else path
        if not (file.exists() or self.may_write(file.parent)):
            yield None
            return
        # os.open goes through the C library, so its errors carry no Windows error number.
        descriptor = fs.retry_while_busy(
            lambda: os.open(file, os.O_RDONLY | os.O_CREAT), lambda error: isinstance(error, PermissionError)
        )
        try:
            yield descriptor
        finally:
            os.close(descriptor)
            with contextlib.suppress(OSError):
                if file != path:
                    file.unlink()

    def lock(self, descriptor: int, *, shared: bool = False) -> None:
        win32.lock(descriptor, 0, 0xFFFFFFFF, shared)

    def lock_byte(self, descriptor: int, offset: int) -> None:
        win32.lock(descriptor, offset, 1, False)

    def flush(self, path: Path) -> None:
        """NTFS keeps a journal of names itself, and flushes only a file that is open for writing."""
        if not path.is_dir() and os.access(path, os.W_OK):
            with path.open("r+b") as file:
                os.fsync(file.fileno())

    def activation(self, venv: Path) -> str:
        return ("" if "PROMPT" in os.environ else "& ") + shell.quote(venv / "Scripts/activate")

    def link(self, source: Path, destination: Path) -> None:
        """A symbolic link takes an administrator."""
        if source.is_dir():
            shutil.copytree(
                source,
                destination,
                ignore=shutil.ignore_patterns("__pycache__"),
                copy_function=shutil.copyfile,
            )
        else:
            shutil.copyfile(source, destination)

    def loaded_files(self, path: Path) -> list[Path]:
        programs = [file for _, file in fs.walk(path) if file.suffix.lower() in _PROGRAMS]
        return [file for file in programs if file.is_file() and win32.is_in_use(file)]

    def longest_path(self) -> int | None:
        return None if win32.allows_long_paths() else _LONGEST_PATH

    def may_write(self, folder: Path) -> bool:
        """os.access knows nothing of access lists."""
        return win32.may_add_to(folder)

    def system_certificates(self) -> list[str]:
        import ssl

        found = ssl.create_default_context().get_ca_certs(binary_form=True)
        return [ssl.DER_cert_to_PEM_cert(each).strip() for each in found]
