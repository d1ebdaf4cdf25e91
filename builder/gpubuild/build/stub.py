"""Makes small libraries that only stand in for others, or lead to them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gpubuild.cli.output import Step
from gpubuild.core import cuda
from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.compilers import Compiler
from gpubuild.runtime import process

TEMPLATES = Path(__file__).parent / "templates"


def make_driver_stub(path: Path, symbols: Iterable[str], compiler: Compiler, step: Step) -> None:
    listed = "-DGPUBUILD_SYMBOLS=" + " ".join(f"STUB({symbol})" for symbol in sorted(symbols))
    _link(path, [f"-Wl,-soname,{cuda.DRIVER_LIBRARY}", listed, TEMPLATES / "driver_stub.cpp"], compiler, step)


def with_driver_stub(
    env: Mapping[str, str], scratch: Path, symbols: Iterable[str], compiler: Compiler, step: Step
) -> dict[str, str]:
    """Variables under which an extension that calls those symbols loads on a machine with no driver."""
    stub = scratch / "driver" / cuda.DRIVER_LIBRARY
    if not stub.exists():
        make_driver_stub(stub, symbols, compiler, step)
    return {
        **env,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(stub.parent), env.get("LD_LIBRARY_PATH")])),
    }


def make_forwarder(path: Path, to: str, folders: Sequence[str], compiler: Compiler, step: Step) -> None:
    """An empty library that needs the one named `to`, whose symbols can then be looked up through it.

    A symbolic link would not do: a wheel cannot hold one, and NVIDIA's libraries look for their companions
    beside the name that they were loaded by.
    """
    empty = ["-nostdlib", "-s", "-x", "c", os.devnull, "-x", "none"]
    search = ["-Wl,--disable-new-dtags,-rpath," + ":".join(folders)] if folders else []
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        _link(Path(scratch, to), [*empty, f"-Wl,-soname,{to}"], compiler, step)
        _link(path, [*empty, *search, "-Wl,--no-as-needed", Path(scratch, to)], compiler, step)


def _link(path: Path, arguments: process.Command, compiler: Compiler, step: Step) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    result = process.run(
        [compiler.path, *compiler.link_flags, "-shared", "-fPIC", *arguments, "-o", path],
        timeout=120,
        log=step.log,
    )
    if not result.ok:
        result.raise_if_disk_full(path.parent)
        raise UnsupportedError(
            "host-compiler-missing",
            f"{compiler} cannot link a shared library",
            step.with_log(result.tail(3)),
            "sudo apt install --reinstall g++ binutils libc6-dev, or point CXX at a compiler that works",
        )
