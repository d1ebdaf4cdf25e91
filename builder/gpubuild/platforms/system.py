"""Describes the operating system and processor that a build is for.

The description is plain data, so a build for one system can be planned and tested on another system.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import fs
from gpubuild.probes.protocol import DRIVER_STUB


@dataclass(frozen=True)
class System:
    # "linux", "windows" or "darwin".
    name: str = "linux"
    machine: str = "x86_64"
    libc: str = ""
    is_jetson: bool = False
    is_wsl: bool = False

    @property
    def glibc(self) -> tuple[int, int] | None:
        found = re.match(r"glibc ([0-9]+)\.([0-9]+)", self.libc)
        return (int(found[1]), int(found[2])) if found else None

    @property
    def is_windows(self) -> bool:
        return self.name == "windows"

    @property
    def label(self) -> str:
        """The system's name in the form that --platform takes."""
        return f"{self.name}-{self.machine}"

    @property
    def wheel_platform(self) -> str:
        return "win_amd64" if self.is_windows else f"linux_{self.machine}"

    @property
    def conda_platform(self) -> str:
        return (
            f"{'win' if self.is_windows else self.name}-{'64' if self.machine == 'x86_64' else self.machine}"
        )

    @property
    def driver_library(self) -> str:
        return "nvcuda.dll" if self.is_windows else "libcuda.so.1"

    def program(self, name: str) -> str:
        return f"{name}.exe" if self.is_windows else name


EXTENSION_SUFFIXES = (".so", ".pyd")


def link_name(library: str) -> str:
    """Return the file name that the linker looks for, such as libcurand.so for "curand"."""
    return f"lib{library}.so"


def library_of(file: Path) -> str:
    """Return the library's name, such as "curand" for libcurand.so.10 or curand64_10.dll."""
    return file.name.partition(".")[0].removeprefix("lib").partition("64_")[0]


def versioned_libraries(folder: Path, library: str, system: System) -> dict[str, Path]:
    """Return the library's files in the folder, keyed by the version in their names.

    The version in a DLL's name has no dot: 130 means 13.0.
    """
    pattern = rf"{library}64_([0-9]+)(_0)?\.dll" if system.is_windows else rf"lib{library}\.so\.(.+)"
    found = {path: re.fullmatch(pattern, path.name) for path in fs.children(folder, pattern)}
    return {name[1]: path for path, name in found.items() if name and os.path.isfile(path)}


def with_driver_stub(env: Mapping[str, str], stub: Path) -> dict[str, str]:
    """Return the environment variables `env`, changed so that a probe loads `stub` as the driver library."""
    if stub.suffix == ".dll":
        # Python on Windows does not search PATH for DLLs, so the probe's launcher loads the stub itself.
        return {**env, DRIVER_STUB: str(stub)}
    folders = [str(stub.parent), env.get("LD_LIBRARY_PATH")]
    return {**env, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}
