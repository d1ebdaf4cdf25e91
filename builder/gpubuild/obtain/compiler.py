"""Downloads a compiler, without root: conda-forge's GCC for Linux, and Zig's clang for Windows."""

from __future__ import annotations

import platform
import re
import zipfile
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.compilers import describe_obtained, mingw_name
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.platforms import mingw
from gpubuild.platforms.system import System
from gpubuild.platforms.toolchain import Compiler
from gpubuild.runtime.monitor import Step

# This is the oldest glibc still in use. Its headers do not conflict with any CUDA version.
_SYSROOT = "2.17"
_UNUSED = ("libsanitizer", "tzdata")
_ZIG = f"ziglang=={mingw.ZIG_VERSION}"


def obtain_compiler(major: int, system: System, fetcher: Fetcher, step: Step) -> Compiler:
    """Return a compiler in the cache, downloading it if necessary. `major` is the GCC version for Linux."""
    if system.is_windows:
        return _obtain_mingw(fetcher, step)

    def fill(folder: Path) -> None:
        if size := compiler_size(major, system, fetcher, step):
            step.announce(f"downloading {size / 1e6:.0f} MB: conda-forge's GCC {major}")
        fetcher.conda_forge.extract(download_compiler(major, system, fetcher, step), folder, step)
        # The specs file would add the packager's folder to every run-time path. The rest only wastes space.
        for pattern in ("lib/gcc/*/*/specs", "*/sysroot/usr/lib64/locale", "share"):
            for path in folder.glob(pattern):
                fs.remove(path)

    with fetcher.cache.entry("tools", _name(major, system), fill, step) as folder:
        compiler = describe_obtained(folder)
    if compiler is None:
        remedy = (
            "set GPUBUILD_CACHE_DIR to a folder where programs may run\nor name a compiler with --compiler"
        )
        raise UnsupportedError(
            Code.HOST_COMPILER_MISSING, "the downloaded compiler does not run", str(folder), remedy
        )
    step.summary = f"GCC {major} is ready"
    return compiler


def compiler_size(major: int, system: System, fetcher: Fetcher, step: Step) -> int:
    """Return the number of bytes that `obtain_compiler` would download."""
    if fetcher.cache.has("tools", _name(major, system)):
        return 0
    if system.is_windows:
        return fetcher.downloader.size(_ZIG) + mingw.PACKAGES_SIZE
    return fetcher.conda_forge.size(_specs(major, system), _is_used, step)


def download_compiler(major: int, system: System, fetcher: Fetcher, step: Step) -> list[Path]:
    if system.is_windows:
        return _download_mingw(fetcher, step)
    return fetcher.conda_forge.download(_specs(major, system), _is_used, step)


def _download_mingw(fetcher: Fetcher, step: Step) -> list[Path]:
    wheel = fetcher.downloader.package(_ZIG, step)
    return [wheel, *(fetcher.conda_forge.file(path, sha256, step) for path, sha256 in mingw.PACKAGES.items())]


def _obtain_mingw(fetcher: Fetcher, step: Step) -> Compiler:
    def fill(folder: Path) -> None:
        step.announce(f"downloading Zig's clang {mingw.CLANG_MAJOR}, and MinGW's libraries")
        wheel, *packages = _download_mingw(fetcher, step)
        fetcher.conda_forge.extract(packages, folder, step)
        for path in [path for pattern in mingw.UNUSED for path in folder.glob(pattern)]:
            fs.remove(path)
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(
                folder, [name for name in archive.namelist() if re.fullmatch(mingw.ZIG_MEMBERS, name)]
            )
        mingw.MinGw.at(folder).path.chmod(0o755)
        step.summary = f"clang {mingw.CLANG_MAJOR} is ready"

    with fetcher.cache.entry("tools", mingw_name(), fill, step) as folder:
        return mingw.MinGw.at(folder)


def _name(major: int, system: System) -> str:
    if system.is_windows:
        return mingw_name()
    cross = "" if system.machine == platform.machine() else f"-on-{platform.machine()}"
    return f"gcc-{major}-{system.machine}{cross}"


def _specs(major: int, system: System) -> list[str]:
    return [f"gxx_impl_{system.conda_platform}={major}", f"sysroot_{system.conda_platform}={_SYSROOT}"]


def _is_used(name: str) -> bool:
    return name not in _UNUSED
