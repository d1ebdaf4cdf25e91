"""Makes small libraries that only stand in for others, or lead to them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.platforms.system import System
from gpubuild.platforms.toolchain import Compiler
from gpubuild.runtime import process
from gpubuild.runtime.monitor import Step

TEMPLATES = Path(__file__).parent / "templates"


def make_driver_stub(
    path: Path, symbols: Iterable[str], system: System, compiler: Compiler, step: Step
) -> None:
    listed = "GPUBUILD_SYMBOLS=" + " ".join(f"STUB({symbol})" for symbol in sorted(symbols))
    for command in compiler.library_commands(
        path, system.driver_library, TEMPLATES / "driver_stub.cpp", listed
    ):
        _link(path, command, step)


def make_forwarder(path: Path, to: str, folders: Sequence[str], compiler: Compiler, step: Step) -> None:
    """An empty library that needs the one named `to`, whose symbols can then be looked up through it.

    A symbolic link would not do: a wheel cannot hold one, and NVIDIA's libraries look for their companions
    beside the name that they were loaded by.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with fs.temporary_folder(path.parent) as scratch:
        needed = scratch / to
        _link(needed, compiler.empty_library_command(needed, to), step)
        _link(path, compiler.forwarder_command(path, needed, folders), step)


def _link(path: Path, command: process.Command, step: Step) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    result = process.run(command, timeout=120, log=step.log)
    if not result.ok:
        result.raise_if_disk_full(path.parent)
        raise UnsupportedError(
            Code.HOST_COMPILER_MISSING,
            f"{command[0]} cannot link a shared library",
            step.with_log(result.tail(3)),
            "sudo apt install --reinstall g++ binutils libc6-dev, or point CXX at a compiler that works",
        )
