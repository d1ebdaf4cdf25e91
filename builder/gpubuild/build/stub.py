"""Builds a stub: a library with the NVIDIA driver's function names, for machines that have no driver."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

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


def _link(path: Path, command: process.Command, step: Step) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    result = process.run(command, timeout=120, log=step.log)
    if not result.ok:
        result.raise_if_disk_full(path.parent)
        raise UnsupportedError(
            Code.HOST_COMPILER_MISSING,
            f"{command[0]} cannot link a shared library",
            step.with_log(result.tail(3)),
            "sudo apt install --reinstall g++ binutils libc6-dev\nor set CXX to a compiler that works",
        )
