"""The C++ compilers on this machine."""

from __future__ import annotations

import functools
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import fs
from gpubuild.inspect.target import Target
from gpubuild.platforms.toolchain import PRINT_MACROS, PRINT_OWN_SPECS, USE_OWN_SPECS, Compiler
from gpubuild.runtime import process
from gpubuild.runtime.tasks import Tasks

LAUNCHERS = ("ccache", "sccache")


@dataclass(frozen=True)
class Compilers:
    # The one that builds extensions, if any works.
    default: Compiler | None
    # The default, then versioned ones that nvcc might accept in its place.
    all: tuple[Compiler, ...]
    trouble: str = ""
    launcher: Path | None = None


def inspect_compilers(target: Target) -> Compilers:
    with Tasks() as tasks:
        versioned = [tasks.start(functools.partial(_describe, name)) for name in _versioned_names()]
        default, trouble = _first_that_works(_default_names(target))
    others = [found for each in versioned if isinstance(found := each.result(), Compiler)]
    others.sort(key=lambda compiler: (compiler.family != "gcc", -compiler.major))
    launcher = next(filter(None, map(shutil.which, LAUNCHERS)), None)
    return Compilers(
        default=default,
        all=(default, *others) if default else (),
        trouble="\n".join(trouble),
        launcher=Path(launcher) if launcher else None,
    )


def _first_that_works(names: list[str]) -> tuple[Compiler | None, list[str]]:
    """And what is wrong with those before it."""
    trouble: list[str] = []
    for found in map(_describe, names):
        if isinstance(found, Compiler):
            return found, trouble
        trouble.append(found)
    return None, trouble


def _default_names(target: Target) -> list[str]:
    if chosen := os.environ.get("CXX", "").strip():
        try:
            words = [chosen] if shutil.which(chosen) else shlex.split(chosen)
        except ValueError:
            return [chosen]
        return [next((word for word in words if Path(word).name not in LAUNCHERS), chosen)]
    # An environment's own compiler matches the C++ run-time library that its Python loads.
    own = sorted((target.prefix / "bin").glob("*-conda-linux-gnu-g++")) if target.is_conda else []
    return [*map(str, own), "g++", "c++", "clang++"]


def _versioned_names() -> list[str]:
    names = {path.name for folder in set(os.get_exec_path()) for path in fs.children(Path(folder))}
    return sorted(name for name in names if re.fullmatch(r"(g|clang)\+\+-?[0-9]+", name))


def _describe(name: str) -> Compiler | str:
    """The compiler, or what is wrong with it."""
    path = shutil.which(name)
    if path is None:
        return f"{name} was not found"
    result = process.run([path, *PRINT_MACROS], timeout=30)
    macros = dict(re.findall(r"^#define (\w+) (.*)$", result.output, re.MULTILINE))
    major = macros.get("__clang_major__") or macros.get("__GNUC__")
    if not result.ok or not major:
        return f"{path} does not compile C++: {result.tail(1) or result.ending}"
    identity = process.run([path, "--version"], timeout=30).output.partition("\n")[0]
    family = "clang" if "__clang_major__" in macros else "gcc"
    has_specs = "conda" in identity and os.path.isabs(process.run([path, PRINT_OWN_SPECS], timeout=30).output)
    link_flags = (USE_OWN_SPECS,) if has_specs else ()
    return Compiler(Path(os.path.abspath(path)), family, int(major), identity, link_flags)
