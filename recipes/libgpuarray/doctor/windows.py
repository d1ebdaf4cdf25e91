"""Checks that libgpuarray can find NVRTC on Windows.

libgpuarray asks for a DLL that is named after the driver's CUDA version, not the toolkit's.
"""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from gpubuild.recipe import DoctorContext, Supply

from ..options import LibGpuArrayOptions

_OLDEST_DOWNLOADABLE_CUDA = (11, 8)
# The older CUDA versions that libgpuarray tries next. Each key is the first release that tries them.
_FALLBACKS = {"0.7.6": ((9, 1),), "0.7.5": ((9, 0),), "0.7.0": ((8, 0), (7, 5), (7, 0))}


@dataclass(frozen=True)
class Lookup:
    # The DLL names that libgpuarray tries, in order.
    asked: tuple[str, ...]
    # The NVRTC DLLs in the folders on PATH.
    on_path: tuple[Path, ...]
    # The NVRTC DLLs in the toolkit that CUDA_PATH names.
    elsewhere: tuple[Path, ...]

    def first_asked_of(self, files: tuple[Path, ...]) -> Path | None:
        return next((file for name in self.asked for file in files if file.name.lower() == name), None)


def look_up(driver: tuple[int, int], release: str, variables: Mapping[str, str]) -> Lookup:
    versions: list[tuple[int, int]] = [driver]
    override = variables.get("GPUARRAY_CUDA_VERSION", "")
    if _reads_override(release) and re.fullmatch(r"[0-9]{2}", override):
        versions = [(int(override[0]), int(override[1]))]
    for since, older in _FALLBACKS.items():
        versions += [cuda for cuda in older if Version(release) >= Version(since) and cuda < driver]
    toolkit = [
        Path(variables["CUDA_PATH"], name) for name in ("bin", "bin/x64") if variables.get("CUDA_PATH")
    ]
    folders = [Path(entry.strip('"')) for entry in variables.get("PATH", "").split(";") if entry]
    return Lookup(
        tuple(f"nvrtc64_{major}{minor}.dll" for major, minor in versions), _dlls(folders), _dlls(toolkit)
    )


def remedy(lookup: Lookup, driver: tuple[int, int], release: str) -> str:
    if in_toolkit := lookup.first_asked_of(lookup.elsewhere):
        return f"add {in_toolkit.parent} to PATH"
    for present in (*lookup.on_path, *lookup.elsewhere):
        version = _version_of(present)
        if not version or version > driver:
            continue
        path = "" if present in lookup.on_path else f"\nand add {present.parent} to PATH"
        if _reads_override(release) and version[0] < 10:
            return f"set GPUARRAY_CUDA_VERSION={version[0]}{version[1]}{path}"
        if not _reads_override(release):
            cublas = lookup.asked[0].replace("nvrtc", "cublas")
            return (
                f'copy "{present}" "{present.with_name(lookup.asked[0])}"\n'
                f"and also copy the cublas64_*.dll in that folder to {cublas}{path}\n"
                f"(GPUARRAY_CUDA_VERSION does nothing in pygpu {release})"
            )
    upgrade = "upgrade to pygpu 0.7.6 and Theano 1.0, and " if _reads_override(release) else ""
    return f"{upgrade}install a CUDA toolkit no newer than {driver}, then run `gpubuild doctor` again"


def finds_nvrtc(
    ctx: DoctorContext[LibGpuArrayOptions], release: str | None, variables: Mapping[str, str]
) -> bool:
    driver = ctx.driver.version
    if driver is None or release is None:
        return True
    lookup = look_up(driver, release, variables)
    present = ", ".join(map(str, dict.fromkeys((*lookup.on_path, *lookup.elsewhere)))) or "none"
    evidence = (
        f"with a CUDA {driver} driver, pygpu {release} asks for {', '.join(lookup.asked)}\npresent: {present}"
    )
    for line in evidence.splitlines():
        ctx.observe(line)
    if lookup.first_asked_of(lookup.on_path):
        return True
    finding = ctx.known("nvrtc-not-loadable", evidence, remedy=remedy(lookup, driver, release))
    has_usable_toolkit = any(
        toolkit.version and toolkit.version <= driver and not toolkit.faults for toolkit in ctx.toolkits
    )
    if not _reads_override(release) and (has_usable_toolkit or driver >= _OLDEST_DOWNLOADABLE_CUDA):
        names = (lookup.asked[0], lookup.asked[0].replace("nvrtc", "cublas"))
        finding = replace(finding, remedy="").fixed_by(Supply("libgpuarray", names, ctx.repair.python))
    ctx.note(finding)
    return False


def _version_of(nvrtc: Path) -> tuple[int, int] | None:
    """Return the CUDA version of an NVRTC DLL, or None if the file name is not recognised.

    The minor version is read from the name of the nvrtc-builtins DLL in the same folder, because NVRTC's name
    does not show it. For example, every NVRTC 12.x is named nvrtc64_120_0.dll.
    """
    names = "\n".join([nvrtc.name, *(file.name for file in nvrtc.parent.glob("*"))]).lower()
    match = re.match(r"nvrtc64_([0-9]+)([0-9])(_0)?\.dll", names)
    if not match:
        return None
    minors = re.findall(rf"nvrtc-builtins64_{match[1]}([0-9])\.dll", names) if int(match[1]) > 10 else []
    return int(match[1]), int(max([match[2], *minors]))


def _reads_override(release: str) -> bool:
    return Version(release) < Version("0.7.0")


def _dlls(folders: list[Path]) -> tuple[Path, ...]:
    files = [file for folder in folders for file in sorted(folder.glob("*"))]
    return tuple(file for file in files if fnmatch.fnmatch(file.name.lower(), "nvrtc64_*.dll"))
