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
from gpubuild.runtime import process
from gpubuild.runtime.tasks import Tasks

LAUNCHERS = ("ccache", "sccache")


@dataclass(frozen=True)
class Compiler:
    path: Path
    family: str
    major: int
    # The full version with the vendor's patch level.
    identity: str
    link_flags: tuple[str, ...] = ()

    @property
    def for_c(self) -> Path:
        """Its sibling: gcc for g++, clang for clang++, cc for c++."""
        name = self.path.name.replace("clang++", "clang").replace("g++", "gcc").replace("c++", "cc")
        return self.path.with_name(name)

    def __str__(self) -> str:
        return f"{self.family} {self.major} ({self.path})"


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
    # Preprocessing runs the compiler proper, which a gcc without its C++ package does not have.
    result = process.run([path, "-x", "c++", "-dM", "-E", os.devnull], timeout=30)
    macros = dict(re.findall(r"^#define (\w+) (.*)$", result.output, re.MULTILINE))
    major = macros.get("__clang_major__") or macros.get("__GNUC__")
    if not result.ok or not major:
        return f"{path} does not compile C++: {result.tail(1) or result.ending}"
    identity = process.run([path, "--version"], timeout=30).output.partition("\n")[0]
    family = "clang" if "__clang_major__" in macros else "gcc"
    # conda's GCC writes its environment into every run-time path, unless it is given GCC's own specs.
    specs = (
        process.run([path, "-print-file-name=builtin.specs"], timeout=30).output
        if "conda" in identity
        else ""
    )
    link_flags = ("-specs=builtin.specs",) * os.path.isabs(specs)
    return Compiler(Path(os.path.abspath(path)), family, int(major), identity, link_flags)
