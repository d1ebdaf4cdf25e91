"""Obtains conda-forge's GCC, without root."""

from __future__ import annotations

import platform
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.compilers import describe_obtained
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.platforms.system import System
from gpubuild.platforms.toolchain import Compiler
from gpubuild.runtime.monitor import Step

# With the oldest C library in use, whose headers no CUDA clashes with.
_SYSROOT = "2.17"
_UNUSED = ("libsanitizer", "tzdata")


def obtain_compiler(major: int, system: System, fetcher: Fetcher, step: Step) -> Compiler:
    """It is in the cache."""

    def fill(folder: Path) -> None:
        if size := compiler_size(major, system, fetcher, step):
            step.announce(f"downloading {size / 1e6:.0f} MB: conda-forge's GCC {major}")
        fetcher.conda_forge.extract(download_compiler(major, system, fetcher, step), folder, step)
        # The specs would write the packager's folder into every run-time path. The rest is only large.
        for pattern in ("lib/gcc/*/*/specs", "*/sysroot/usr/lib64/locale", "share"):
            for path in folder.glob(pattern):
                fs.remove(path)

    with fetcher.cache.entry("tools", _name(major, system), fill, step) as folder:
        compiler = describe_obtained(folder)
    if compiler is None:
        remedy = (
            "set GPUBUILD_CACHE_DIR to a folder where programs may run, or name a compiler with --compiler"
        )
        raise UnsupportedError(
            "host-compiler-missing", "the obtained compiler does not run", str(folder), remedy
        )
    step.summary = f"GCC {major} is ready"
    return compiler


def compiler_size(major: int, system: System, fetcher: Fetcher, step: Step) -> int:
    """The bytes to download."""
    if fetcher.cache.has("tools", _name(major, system)):
        return 0
    return fetcher.conda_forge.size(_specs(major, system), _is_used, step)


def download_compiler(major: int, system: System, fetcher: Fetcher, step: Step) -> list[Path]:
    return fetcher.conda_forge.download(_specs(major, system), _is_used, step)


def _name(major: int, system: System) -> str:
    cross = "" if system.machine == platform.machine() else f"-on-{platform.machine()}"
    return f"gcc-{major}-{system.machine}{cross}"


def _specs(major: int, system: System) -> list[str]:
    return [f"gxx_impl_{system.conda_platform}={major}", f"sysroot_{system.conda_platform}={_SYSROOT}"]


def _is_used(name: str) -> bool:
    return name not in _UNUSED
