"""A system to build for, as data, so that a plan for one can be made and tested on another."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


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
    def conda_platform(self) -> str:
        return f"{self.name}-{'64' if self.machine == 'x86_64' else self.machine}"

    @property
    def driver_library(self) -> str:
        return "nvcuda.dll" if self.name == "windows" else "libcuda.so.1"


EXTENSION_SUFFIXES = (".so", ".pyd")


def link_name(library: str) -> str:
    """The file that the linker looks for, given "curand"."""
    return f"lib{library}.so"


def library_of(file: Path) -> str:
    """That is "curand", given libcurand.so.10."""
    return file.name.partition(".")[0].removeprefix("lib")


def versioned_libraries(folder: Path, library: str) -> dict[str, Path]:
    """By the version in their names."""
    start = link_name(library) + "."
    return {path.name.removeprefix(start): path for path in folder.glob(start + "*") if os.path.isfile(path)}


def with_library_folder(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The variables, with the loader looking in that folder first."""
    return {
        **env,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), env.get("LD_LIBRARY_PATH")])),
    }
