"""GCC and clang, and the flags that gpubuild gives them."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

Arguments = list[str | Path]

# -O3 compiles more slowly and runs no faster; below -O2, calls into an extension slow down.
_EXTENSION_FLAGS = ("-O2", "-DNDEBUG", "-fwrapv", "-pthread", "-pipe", "-w")
# Tracking macro expansions can take a third of GCC's memory, and only improves its error messages.
_GCC_FLAGS = ("-ftrack-macro-expansion=0",)
# With this flag, calls within an extension bypass the loader's symbol table, as they do in pip's builds on
# Debian. All symbols are still exported.
_EXTENSION_LINK_FLAGS = ("-Wl,-Bsymbolic-functions",)
# The first major version of each compiler that accepts -ffile-prefix-map.
_FILE_PREFIX_MAP_SINCE = {"gcc": 8, "clang": 10}

# Preprocessing C++ runs the real C++ compiler, so it fails for a gcc whose C++ package is not installed.
PRINT_MACROS = ("-x", "c++", "-dM", "-E", os.devnull)
# A downloaded compiler's C++ library may be newer than the machine's, so link it statically and do not export
# its symbols.
LINK_RUNTIME_STATICALLY = ("-static-libstdc++", "-static-libgcc", "-Wl,--exclude-libs,ALL")
# conda's GCC adds its own environment to every run-time search path, unless it is given GCC's built-in specs.
PRINT_OWN_SPECS, USE_OWN_SPECS = "-print-file-name=builtin.specs", "-specs=builtin.specs"


@dataclass(frozen=True)
class Compiler:
    path: Path
    family: str
    major: int
    # The full version with the vendor's patch level.
    identity: str
    link_flags: tuple[str, ...] = ()
    # Whether the compiler has its own C library headers, as conda's compilers do, and so never uses the
    # system's.
    has_own_libc: bool = False
    # The compiler's folder, if gpubuild downloaded it.
    root: Path | None = None

    @property
    def for_c(self) -> Path:
        """The matching C compiler: gcc for g++, clang for clang++, and cc for c++."""
        name = self.path.name.replace("clang++", "clang").replace("g++", "gcc").replace("c++", "cc")
        return self.path.with_name(name)

    @property
    def can_join_sources(self) -> bool:
        """Whether this compiler can compile several source files joined into one translation unit.

        GCC before 8 cannot, because joined files may define two aliases of the same namespace, and those
        versions of GCC report the aliases as ambiguous.
        """
        return self.family != "gcc" or self.major >= 8

    def __str__(self) -> str:
        return f"{self.family} {self.major} ({self.path})"

    def moved_to(self, root: Path) -> Compiler:
        assert self.root
        return replace(self, root=root, path=root / self.path.relative_to(self.root))

    def code_flags(self, scratch: Path) -> list[str]:
        """Return the flags for both compiling and linking an extension in the `scratch` folder."""
        family_flags = _GCC_FLAGS if self.family == "gcc" else ()
        return [*_EXTENSION_FLAGS, *family_flags, self._prefix_map_flag(scratch)]

    def extension_link_flags(self, folders: Iterable[str], libraries: Iterable[str]) -> list[str]:
        places = [f"-L{folder}" for folder in folders]
        return [*places, *_EXTENSION_LINK_FLAGS, *self.link_flags, *(f"-l{name}" for name in libraries)]

    def setuptools_variables(
        self, launcher: Path | None, includes: Iterable[str], scratch: Path
    ) -> dict[str, str]:
        program = shlex.quote(str(self.path))
        start = f"{shlex.quote(str(launcher))} " if launcher else ""
        # Python's own link command would put this machine's paths in the wheel.
        link = " ".join([program, "-shared -pthread", *self.link_flags])
        return {
            "CC": start + shlex.quote(str(self.for_c)),
            "CXX": start + program,
            **dict.fromkeys(("LDSHARED", "LDCXXSHARED"), link),
            "CPPFLAGS": " ".join(["-w", *preprocessor_flags((), includes), self._prefix_map_flag(scratch)]),
        }

    def library_commands(self, output: Path, soname: str, source: Path, macro: str) -> list[Arguments]:
        return [self._shared(output, f"-Wl,-soname,{soname}", "-nostdlib", f"-D{macro}", source)]

    def run_time_flags(self, multiarch_root: Path | None) -> list[str]:
        """Return the extra compiler flags for an installed package that compiles extensions at run time.

        `multiarch_root` is the value of `Target.multiarch_root`.
        """
        finds_pyconfig = [f"-idirafter{multiarch_root}"] if multiarch_root and self.has_own_libc else []
        return [*self.link_flags, *finds_pyconfig]

    def _prefix_map_flag(self, folder: Path) -> str:
        """Return the flag that keeps the folder's path out of the compiled code.

        GCC before 8 and clang before 10 remove the path only from debugging information, so with those
        compilers the path can still appear through `__FILE__`.
        """
        kind = "file" if self.major >= _FILE_PREFIX_MAP_SINCE[self.family] else "debug"
        return f"-f{kind}-prefix-map={folder}/="

    def _shared(self, output: Path, *arguments: str | Path) -> Arguments:
        return [self.path, *self.link_flags, "-shared", "-fPIC", *arguments, "-o", output]


def preprocessor_flags(macros: Iterable[str], includes: Iterable[str]) -> list[str]:
    return [*(f"-D{macro}" for macro in macros), *(f"-I{folder}" for folder in includes)]


def rpath_flag(*folders: str) -> str:
    """Return the linker flag that makes a library search `folders` for its dependencies at run time.

    The flag sets RPATH and not RUNPATH, because LD_LIBRARY_PATH would take priority over RUNPATH.
    """
    return "-Wl,--disable-new-dtags,-rpath," + ":".join(folders)
