"""Windows support. The calls to the Windows API are in win32.py."""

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
# The limit for a folder's path, which must leave room for a short file name inside the folder.
_LONGEST_PATH = 247


class Windows(Platform):
    end_of_input = "Ctrl-Z and Enter"
    native_compiler = "cl.exe"
    lock_file = ".gpubuild.lock"
    # While a program has loaded a file, none of the file's hard links can be deleted.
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

    def is_safe_build_path(self, folder: str) -> bool:
        """Return whether the build tools accept the path, which they do unless it contains a semicolon.

        Spaces and other special characters are safe, because the tools used on Windows do not start a shell.
        """
        return ";" not in folder

    def is_private(self, folder: Path) -> bool:
        """Return True, because each Windows user has a separate temporary folder."""
        return True

    def path_of_url(self, url: str) -> Path:
        from urllib.request import url2pathname

        return Path(url2pathname(url.removeprefix("file:")))

    def adopt(self, child: subprocess.Popen[bytes]) -> None:
        win32.put_in_job(child)

    def kill_process_tree(self, child: subprocess.Popen[bytes]) -> None:
        win32.end_job(child)
        child.kill()

    @contextlib.contextmanager
    def opened_for_locking(self, path: Path) -> Iterator[int | None]:
        """Yield a descriptor for locking the path, or None if this user cannot lock it.

        Windows cannot lock a folder, so for a folder the descriptor is of a lock file inside the folder.
        Every process tries to delete the lock file afterwards, and Windows allows the deletion only when no
        other process has the file open.
        """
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
        """Flush a file's content to disk. Do nothing for a folder or a read-only file.

        A folder needs no flush, because NTFS records changes to file names in its own journal. A read-only
        file is skipped, because Windows can flush only a file that is open for writing.
        """
        if not path.is_dir() and os.access(path, os.W_OK):
            with path.open("r+b") as file:
                os.fsync(file.fileno())

    def activation(self, venv: Path) -> str:
        return ("" if "PROMPT" in os.environ else "& ") + shell.quote(venv / "Scripts/activate")

    def link(self, source: Path, destination: Path) -> None:
        """Copy the file or folder, because creating a symbolic link needs administrator rights."""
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
        """Return whether this user can add files to the folder."""
        # Avoid os.access, because it ignores access control lists.
        return win32.may_add_to(folder)

    def system_certificates(self) -> list[str]:
        import ssl

        found = ssl.create_default_context().get_ca_certs(binary_form=True)
        return [ssl.DER_cert_to_PEM_cert(certificate).strip() for certificate in found]
