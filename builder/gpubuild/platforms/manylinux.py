"""The Linux systems that a portable wheel can be for, and running their programs on this one."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path

from gpubuild.platforms.system import System

# As old as the obtained compiler's headers.
PLATFORMS = {f"linux-{machine}": System("linux", machine, "glibc 2.17") for machine in ("x86_64", "aarch64")}
# The one that another architecture's programs run against here. NumPy's wheels need it.
EMULATED_GLIBC = (2, 28)
# Of a conda environment's libraries, those that every manylinux system has too.
_OF_EVERY_SYSTEM = ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1")


def wheel_tags(system: System) -> list[str]:
    """Those of the wheels that run there."""
    names = [f"manylinux_2_{minor}" for minor in range(EMULATED_GLIBC[1], 16, -1)]
    return [f"{name}_{system.machine}" for name in (*names, "manylinux2014")]


def complete_sysroot(prefix: Path) -> None:
    for folder in prefix.glob("*-conda-linux-gnu/sysroot/lib64"):
        for name in _OF_EVERY_SYSTEM:
            shutil.copyfile(prefix / "lib" / name, folder / name)


def emulator_for(system: System, prefix: Path) -> list[str] | None:
    """What starts the programs of a conda environment of that system, which has its sysroot."""
    qemu = shutil.which(f"qemu-{system.machine}-static") or shutil.which(f"qemu-{system.machine}")
    return [qemu, "-L", str(prefix / f"{system.machine}-conda-linux-gnu/sysroot")] if qemu else None


def write_launcher(path: Path, command: list[str]) -> Path:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', errors="surrogateescape")
    path.chmod(0o755)
    return path
