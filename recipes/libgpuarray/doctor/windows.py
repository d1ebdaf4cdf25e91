"""Which NVRTC libgpuarray asks Windows for: one named after the driver's version, not the toolkit's."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from gpubuild.recipe import DoctorContext, Supply

from ..options import LibGpuArrayOptions

_OLDEST_TO_OBTAIN = (11, 8)
# What it goes on to try, by the first release that does.
_FALLBACKS = {"0.7.6": ((9, 1),), "0.7.5": ((9, 0),), "0.7.0": ((8, 0), (7, 5), (7, 0))}


@dataclass(frozen=True)
class Lookup:
    asked: tuple[str, ...]
    on_path: tuple[Path, ...]
    # In the toolkit that CUDA_PATH names.
    elsewhere: tuple[Path, ...]

    def first_asked_of(self, files: tuple[Path, ...]) -> Path | None:
        return next((file for name in self.asked for file in files if file.name.lower() == name), None)


def look_up(driver: tuple[int, int], release: str, variables: Mapping[str, str]) -> Lookup:
    versions: list[tuple[int, int]] = [driver]
    override = variables.get("GPUARRAY_CUDA_VERSION", "")
    if _reads_override(release) and re.fullmatch(r"[0-9]{2}", override):
        versions = [(int(override[0]), int(override[1]))]
    for since, older in _FALLBACKS.items():
        versions += [each for each in older if Version(release) >= Version(since) and each < driver]
    toolkit = [
        Path(variables["CUDA_PATH"], name) for name in ("bin", "bin/x64") if variables.get("CUDA_PATH")
    ]
    folders = [Path(each.strip('"')) for each in variables.get("PATH", "").split(";") if each]
    return Lookup(
        tuple(f"nvrtc64_{major}{minor}.dll" for major, minor in versions), _dlls(folders), _dlls(toolkit)
    )


def remedy(lookup: Lookup, driver: tuple[int, int], release: str) -> str:
    if beside := lookup.first_asked_of(lookup.elsewhere):
        return f"add {beside.parent} to PATH"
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
                f"and likewise the cublas64_*.dll there, as {cublas}{path}\n"
                f"(GPUARRAY_CUDA_VERSION does nothing in pygpu {release})"
            )
    upgrade = "upgrade to pygpu 0.7.6 and Theano 1.0, and " * _reads_override(release)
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
    has_one = any(each.version and each.version <= driver and not each.faults for each in ctx.toolkits)
    if not _reads_override(release) and (has_one or driver >= _OLDEST_TO_OBTAIN):
        names = (lookup.asked[0], lookup.asked[0].replace("nvrtc", "cublas"))
        finding = replace(finding, remedy="").fixed_by(Supply("libgpuarray", names, ctx.repair.python))
    ctx.note(finding)
    return False


def _version_of(nvrtc: Path) -> tuple[int, int] | None:
    """Every 12.x is named nvrtc64_120_0.dll. Only the DLL of its built-in functions tells them apart."""
    names = "\n".join([nvrtc.name, *(file.name for file in nvrtc.parent.glob("*"))]).lower()
    own = re.match(r"nvrtc64_([0-9]+)([0-9])(_0)?\.dll", names)
    if not own:
        return None
    minors = re.findall(rf"nvrtc-builtins64_{own[1]}([0-9])\.dll", names) if int(own[1]) > 10 else []
    return int(own[1]), int(max([own[2], *minors]))


def _reads_override(release: str) -> bool:
    return Version(release) < Version("0.7.0")


def _dlls(folders: list[Path]) -> tuple[Path, ...]:
    files = [file for folder in folders for file in sorted(folder.glob("*"))]
    return tuple(file for file in files if fnmatch.fnmatch(file.name.lower(), "nvrtc64_*.dll"))
