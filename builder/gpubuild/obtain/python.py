"""Downloads conda-forge's Python, or only its headers."""

from __future__ import annotations

import platform
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import DownloadError, UnsupportedError
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.platforms import host, portable
from gpubuild.platforms.system import System
from gpubuild.runtime.monitor import Step

_UNUSED = ("pip", "setuptools", "wheel", "packaging", "tk", "tzdata", "ld_impl", "kernel-headers")


def obtain_python(version: str, system: System, fetcher: Fetcher, step: Step) -> Path:
    """Download a Python for `system` into the cache, and return the folder that it is installed in.

    A Linux Python for another CPU architecture comes with the C library, because an emulator needs that
    library to run it.
    """
    conda, specs = fetcher.conda_forge, _specs(version)
    if system.label != host.system().label:
        conda = conda.for_platform(system.conda_platform)
    if system.machine != host.system().machine and not system.is_windows:
        glibc = ".".join(map(str, portable.EMULATED_GLIBC))
        specs += [f"sysroot_{system.conda_platform}={glibc}", "libstdcxx-ng"]

    def fill(folder: Path) -> None:
        conda.extract(conda.download(specs, lambda name: not name.startswith(_UNUSED), step), folder, step)
        for pattern in ("*/sysroot/usr/lib64/locale", "*/sysroot/usr/share", "share", "**/*.pdb"):
            for path in folder.glob(pattern):
                fs.remove(path)
        portable.complete_sysroot(folder)
        step.summary = f"Python {version} for {system.label} is ready"

    name = f"python-{version}-{system.label if system.is_windows else system.machine}"
    with fetcher.cache.entry("tools", name, fill, step) as folder:
        return folder


def install_python(version: str, folder: Path, fetcher: Fetcher, step: Step) -> None:
    """Install a complete Python into the folder, to be the base of a venv."""
    unused = ("pip", "setuptools", "wheel", "packaging", "ld_impl")
    files = fetcher.conda_forge.download(_specs(version), lambda name: not name.startswith(unused), step)
    fetcher.conda_forge.install(files, folder, step)


def obtain_python_headers(fetcher: Fetcher, step: Step) -> Path:
    """Download the headers of conda-forge's Python, and return their folder.

    An extension that is compiled for one build of Python X.Y works with every other build of X.Y.
    """
    target = fetcher.target

    def fill(folder: Path) -> None:
        fetcher.conda_forge.extract(download_python(fetcher, step), folder / "python", step)
        host.rename(next(folder.glob("python/include/**/Python.h")).parent, folder / "include")
        for import_libraries in folder.glob("python/libs"):
            host.rename(import_libraries, folder / "libs")
        fs.remove(folder / "python")

    name = f"python-headers-{target.short_version}-{platform.machine()}"
    try:
        with fetcher.cache.entry("tools", name, fill, step) as folder:
            return folder / "include"
    except DownloadError as failure:
        package = f"python{target.short_version}"
        raise UnsupportedError(
            Code.PYTHON_HEADERS_MISSING,
            f"the headers of Python {target.short_version} are not installed",
            f"there is no Python.h in {target.include}\nthe headers could not be downloaded: {failure}",
            fetcher.downloader.remedy
            if host.system().is_windows
            else f"sudo apt install {package}-dev\nor, on Fedora or RHEL, `sudo dnf install {package}-devel`",
        ) from None


def download_python(fetcher: Fetcher, step: Step) -> list[Path]:
    specs = _specs(fetcher.target.short_version)
    return fetcher.conda_forge.download(specs, lambda name: name == "python", step)


def _specs(version: str) -> list[str]:
    abi = f"cp{version.replace('.', '')}" + ("m" if version == "3.7" else "")
    return [f"python={version}", f"python_abi {version}.* *_{abi}"]
