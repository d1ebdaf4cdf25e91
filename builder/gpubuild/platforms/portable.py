"""The systems that portable wheels can be built for, and the emulators that run those systems' programs."""

from __future__ import annotations

import re
import shlex
import shutil
from pathlib import Path

from gpubuild.platforms.system import System

# glibc 2.17 is the version of the downloaded compiler's headers.
_SYSTEMS = (*(System("linux", machine, "glibc 2.17") for machine in ("x86_64", "aarch64")), System("windows"))
PLATFORMS = {system.label: system for system in _SYSTEMS}
# The overrides disable Wine's WMI, in which Python's `platform` module crashes. They also prefer conda's
# UCRT, which NumPy needs, and disable everything that could open a window.
WINE_VARIABLES = {
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "wbemprox=d;ucrtbase=n,b;winedbg.exe=d;winemenubuilder.exe=d;mscoree=d;mshtml=d",
}
# The glibc version that emulated programs of another architecture run with. NumPy's wheels need this version.
EMULATED_GLIBC = (2, 28)
# The libraries in a conda environment that every manylinux system also has.
_MANYLINUX_LIBRARIES = ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1")


def wheel_tags(system: System) -> list[str]:
    """Return the platform tags of the wheels that run on the emulated system."""
    if system.is_windows:
        return [system.wheel_platform]
    names = [f"manylinux_2_{minor}" for minor in range(EMULATED_GLIBC[1], 16, -1)]
    return [f"{name}_{system.machine}" for name in (*names, "manylinux2014")]


def complete_sysroot(prefix: Path) -> None:
    for folder in prefix.glob("*-conda-linux-gnu/sysroot/lib64"):
        for name in _MANYLINUX_LIBRARIES:
            shutil.copyfile(prefix / "lib" / name, folder / name)


def extension_suffix(system: System, native: str, version: str) -> str:
    """Return the file name suffix of extension modules on `system`, such as ".cp312-win_amd64.pyd".

    `version` is the Python version as X.Y. `native` is the suffix that this Python version uses on the
    machine that runs gpubuild.
    """
    if system.is_windows:
        return f".cp{version.replace('.', '')}-{system.wheel_platform}.pyd"
    return re.sub(r"[^-]+(?=-linux)", system.machine, native)


def emulator_name(system: System) -> str:
    """Return the name of the Debian package that provides the system's emulator."""
    return "wine" if system.is_windows else "qemu-user"


def emulated_python(system: System, prefix: Path, scratch: Path) -> Path | None:
    """Write a shell script that runs another system's Python in an emulator, and return the script's path.

    `prefix` is a conda environment that was created for `system`. Return None if the emulator (Wine or QEMU)
    is not installed.
    """
    if system.is_windows:
        if not (wine := shutil.which("wine")):
            return None
        variables = {**WINE_VARIABLES, "WINEPREFIX": str(scratch / "wine"), "DISPLAY": ""}
        start = shlex.join(["env", *map("=".join, variables.items()), wine])
        # A new Wine prefix reports Windows 7, so set it to Windows 10. Wine accepts only a pipe as standard
        # input.
        setup = f"[ -d {shlex.quote(variables['WINEPREFIX'])} ] || {start} winecfg -v win10 >/dev/null 2>&1"
        return _script(scratch, f"{setup}\n: | {start} {shlex.quote(str(prefix / 'python.exe'))}")
    if not (qemu := shutil.which(f"qemu-{system.machine}-static") or shutil.which(f"qemu-{system.machine}")):
        return None
    sysroot = prefix / f"{system.machine}-conda-linux-gnu/sysroot"
    return _script(scratch, "exec " + shlex.join([qemu, "-L", str(sysroot), str(prefix / "bin/python")]))


def emulator_shutdown(scratch: Path) -> list[str]:
    """Return the command that stops Wine's server, or an empty list if Wine was not used.

    The server must be stopped, because it would keep writing to the scratch folder for a few seconds.
    """
    return (
        ["env", f"WINEPREFIX={scratch / 'wine'}", "wineserver", "-k"] if (scratch / "wine").exists() else []
    )


def _script(folder: Path, command: str) -> Path:
    path = folder / "python"
    path.write_text(f'#!/bin/sh\n{command} "$@"\n', errors="surrogateescape")
    path.chmod(0o755)
    return path
