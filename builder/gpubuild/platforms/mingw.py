"""The compiler that builds extensions for Windows.

It consists of clang and a linker, both from Zig's wheel, and MinGW's headers and C++ library. It runs on
Linux and on Windows. The only run-time library that the compiled code needs is the UCRT, which is the C
library included in Windows.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpubuild.platforms.toolchain import Arguments, Compiler

ZIG_VERSION, CLANG_MAJOR, _GCC = "0.17.1", 22, "15.2.0"
_CRT = "mingw-w64-ucrt-x86_64-{}-git-12.0.0.r4.gg4f2fc60ca-h707e725_10.conda"
# The SHA-256 of each conda-forge package, by its path in the channel. The packages contain no programs, so
# the ones built for Linux also work on Windows.
PACKAGES = {
    f"noarch/libstdcxx-devel_win-64-{_GCC}-h92d2ee4_18.conda": (
        "568ccd04476e8d8e85dd0d9cdbd8a397f177084b22889b58ecb1454c59042906"
    ),
    f"noarch/libgcc-devel_win-64-{_GCC}-h9a7b292_18.conda": (
        "2d224ee6ef3f1638ada88ad777a34b8f97a447407f009600c94cba9c9b79c689"
    ),
    f"noarch/{_CRT.format('headers')}": "61e3e1bc4ef38ea296e33f88454b8c122f8fdea02f9f25eefcfb299c421fcc56",
    f"noarch/{_CRT.format('crt')}": "59b3033b4a72fffcdffa9b95b3798e746d73f805d8413f07dcc3d97561e0f305",
    f"noarch/{_CRT.format('winpthreads')}": (
        "ec9d92ec0f5f12d53b73b1612fe123d0d734ce39f75e8acf294cc34a90d87024"
    ),
}
PACKAGES_SIZE = 34_000_000
# The files to extract from Zig's wheel. The other 19,000 files are Zig's own libraries.
ZIG_MEMBERS = r"ziglang/(zig(\.exe)?|LICENSE|lib/include/.*[^/])"
# Files to delete after extracting, because they are large and are never linked.
UNUSED = ("x86_64-w64-mingw32/lib", "lib/gcc/*/*/libstdc++[!.]*.a", "lib/gcc/*/*/*.dll.a")
# The only DLLs that an extension may use without declaring them: parts of Windows, and Python.
SYSTEM_LIBRARIES = r"(api-ms-win-.*|kernel32|user32|advapi32|python3[0-9]*)\.dll"

_TARGET = "x86_64-w64-mingw32"
# With native thread-local storage, clang would not match the C++ library, which GCC compiled.
_CODE_FLAGS = ("-target", "x86_64-w64-windows-gnu", "-nostdinc", "-femulated-tls", "-w")
_EXTENSION_FLAGS = ("-O2", "-DNDEBUG", "-fwrapv", "-DMS_WIN64", "-ffunction-sections")
_LINK_FLAGS = ("-lldmingw", "-dll", "-Brepro", "-opt:ref", "-debug:none", "-noimplib")
_ENTRY_FLAGS = (
    "-entry:DllMainCRTStartup",
    "-alternatename:__image_base__=__ImageBase",
    "-exclude-all-symbols",
)
_RUNTIME = (
    *("stdc++", "gcc", "gcc_eh", "mingw32", "mingwex", "winpthread"),
    *("ucrt", "kernel32", "user32", "advapi32"),
)


@dataclass(frozen=True)
class MinGw(Compiler):
    @classmethod
    def at(cls, root: Path) -> MinGw:
        program = root / "ziglang" / ("zig.exe" if os.name == "nt" else "zig")
        identity = f"clang {CLANG_MAJOR} of Zig {ZIG_VERSION}, with the libraries of MinGW's GCC {_GCC}"
        return cls(program, "clang", CLANG_MAJOR, identity, has_own_libc=True, root=root)

    def compile_command(self, source: str | Path, output: str | Path, flags: Sequence[str] = ()) -> Arguments:
        is_c_source = str(source).endswith(".c")
        cxx = self._gcc / "include/c++"
        c_includes = [self.path.parent / "lib/include", self._sysroot / "include"]
        folders = c_includes if is_c_source else [cxx, cxx / _TARGET, cxx / "backward", *c_includes]
        includes = [word for folder in folders for word in ("-isystem", str(folder))]
        dialect = [] if is_c_source else ["-std=gnu++14"]
        start: Arguments = [self.path, "clang", *_CODE_FLAGS, *_EXTENSION_FLAGS, *dialect]
        return [*start, *flags, *includes, "-c", source, "-o", output]

    def link_command(
        self, output: str | Path, inputs: Iterable[str | Path], flags: Sequence[str] = ()
    ) -> Arguments:
        """Return the command that links a DLL.

        An input may itself be a DLL. Only symbols that the code marks for export are exported.
        """
        folders = [f"-libpath:{folder}" for folder in (self._gcc, self._sysroot / "lib")]
        runtime: Arguments = [self._sysroot / "lib/dllcrt2.o", *(f"lib{name}.a" for name in _RUNTIME)]
        return [
            self.path,
            "lld-link",
            *_LINK_FLAGS,
            *_ENTRY_FLAGS,
            *folders,
            *flags,
            *inputs,
            *runtime,
            f"-out:{output}",
        ]

    def import_library_command(self, definitions: Path, output: Path) -> Arguments:
        return [self.path, "dlltool", "-m", "i386:x86-64", "-d", definitions, "-l", output]

    def library_commands(self, output: Path, soname: str, source: Path, macro: str) -> list[Arguments]:
        code = output.with_suffix(".o")
        return [self.compile_command(source, code, [f"-D{macro}"]), self.link_command(output, [code])]

    @property
    def _gcc(self) -> Path:
        return self.path.parent.parent / "lib/gcc" / _TARGET / _GCC

    @property
    def _sysroot(self) -> Path:
        return self.path.parent.parent / _TARGET / "sysroot/usr"


def definitions_of(library: str, functions: Iterable[str]) -> str:
    """Return the text of the .def file from which dlltool makes an import library."""
    return "\n".join([f"LIBRARY {library}", "EXPORTS", *functions, ""])
