"""The C++ compilers on this machine."""

from __future__ import annotations

import functools
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.target import Target
from gpubuild.platforms import host
from gpubuild.platforms.mingw import ZIG_VERSION, MinGw
from gpubuild.platforms.toolchain import (
    LINK_RUNTIME_STATICALLY,
    PRINT_MACROS,
    PRINT_OWN_SPECS,
    USE_OWN_SPECS,
    Compiler,
)
from gpubuild.runtime import manifest, process
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.tasks import Tasks

LAUNCHERS = ("ccache", "sccache")
AUTO, OBTAIN = "auto", "obtained"
_CONDA_COMPILER_PATTERN = "*-conda-linux-gnu-g++"


@dataclass(frozen=True)
class Compilers:
    # The machine's compiler or the one named by --compiler, if it works, then the downloaded compilers.
    found: tuple[Compiler, ...] = ()
    # Why each rejected compiler does not work, one per line.
    trouble: str = ""
    launcher: Path | None = None
    # Returns the compilers with names like g++-11. This is a function because running them is slow, and they
    # are needed only if nvcc rejects the default compiler.
    versioned: Callable[[], tuple[Compiler, ...]] = tuple

    @property
    def default(self) -> Compiler | None:
        """The compiler that builds extensions."""
        return next(iter(self.found), None)

    def for_nvcc(self) -> Iterator[Compiler]:
        """Yield the possible host compilers for nvcc, best first."""
        yield from self.found[:1]
        yield from self.versioned()
        yield from self.found[1:]

    def with_obtained(self, compiler: Compiler) -> Compilers:
        """Return a copy of this object with a downloaded compiler added at the end of `found`.

        If `found` already has a download of the same compiler version, that older entry is dropped.
        """
        others = [known for known in self.found if not (known.root and known.identity == compiler.identity)]
        return replace(self, found=(*others, compiler))


def inspect_compilers(target: Target, choice: str = AUTO) -> Compilers:
    """Find the compilers for `choice`, which is the value of --compiler.

    With `auto`, the machine's compiler comes before any compiler that was downloaded earlier.
    """
    if host.system().is_windows:
        return _windows_compilers(choice)
    launcher = next((Path(found) for found in map(shutil.which, LAUNCHERS) if found), None)
    if choice not in (AUTO, OBTAIN):
        named, trouble = _first_that_works([choice])
        named = named and _for_target(named, target)
        return Compilers((named,) if named else (), "\n".join(trouble), launcher)
    default, trouble = _first_that_works(_default_names(target) if choice == AUTO else [])
    folders = sorted(target.own_folder.glob(obtained_compiler_folder(target, "*").name))
    obtained = tuple(filter(None, map(describe_obtained, filter(manifest.is_intact, folders))))
    if default is None:
        return Compilers(obtained, "\n".join(trouble), launcher)
    default = _for_target(default, target)
    return Compilers((default, *obtained), "\n".join(trouble), launcher, functools.cache(_versioned))


def _windows_compilers(choice: str) -> Compilers:
    """Return the compilers for Windows: gpubuild's downloaded compiler if the cache has it, and no other.

    The compiler stays in the cache and is not copied into the environment, because no installed package needs
    it at run time.
    """
    if choice not in (AUTO, OBTAIN):
        summary = "on Windows, gpubuild builds only with the compiler that it downloads"
        raise UnsupportedError(Code.PLATFORM_UNSUPPORTED, summary, remedy="use --compiler auto")
    folder = Cache.locate().root / "tools" / mingw_name()
    return Compilers((MinGw.at(folder),) if manifest.is_intact(folder) else ())


def mingw_name() -> str:
    """Return the name of the Windows compiler's folder in the cache."""
    return f"mingw-zig-{ZIG_VERSION}-on-{host.system().label}"


def obtained_compiler_folder(target: Target, major: int | str) -> Path:
    return target.own_folder / f"gcc-{major}"


def describe_obtained(root: Path) -> Compiler | None:
    found, _ = _first_that_works(list(map(str, root.glob(f"bin/{_CONDA_COMPILER_PATTERN}"))))
    return found and replace(found, root=root, link_flags=(*found.link_flags, *LINK_RUNTIME_STATICALLY))


def _for_target(compiler: Compiler, target: Target) -> Compiler:
    """Return the compiler, with any extra link flags that it needs to build for the target.

    A conda compiler from outside the target gets flags that link the C++ runtime statically, because the
    target does not load the C++ library of the compiler's own environment.
    """
    if compiler.has_own_libc and not compiler.path.resolve().is_relative_to(target.prefix):
        return replace(compiler, link_flags=(*compiler.link_flags, *LINK_RUNTIME_STATICALLY))
    return compiler


def _first_that_works(names: list[str]) -> tuple[Compiler | None, list[str]]:
    """Return the first compiler in `names` that works, or None, and a message for each rejected compiler."""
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
    own = sorted((target.prefix / "bin").glob(_CONDA_COMPILER_PATTERN)) if target.is_conda else []
    return [*map(str, own), "g++", "c++", "clang++"]


def _versioned() -> tuple[Compiler, ...]:
    programs = {path.name for folder in set(os.get_exec_path()) for path in fs.children(Path(folder))}
    names = sorted(name for name in programs if re.fullmatch(r"(g|clang)\+\+-?[0-9]+", name))
    with Tasks() as tasks:
        futures = [tasks.start(functools.partial(_describe, name)) for name in names]
    working = [found for future in futures if isinstance(found := future.result(), Compiler)]
    return tuple(sorted(working, key=lambda compiler: (compiler.family != "gcc", -compiler.major)))


def _describe(name: str) -> Compiler | str:
    """Return the compiler with this name, or a message that says why it cannot be used."""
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
    return Compiler(
        Path(os.path.abspath(path)), family, int(major), identity, link_flags, "conda" in identity
    )
