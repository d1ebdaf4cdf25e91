"""Obtains a CUDA toolkit without root: NVIDIA's wheels for CUDA 13, and conda-forge's packages for
CUDA 12, whose wheels have no nvcc."""

from __future__ import annotations

import functools
import hashlib
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.distributions import applies, parse_requirements
from gpubuild.inspect.toolkits import OBTAINED, CudaToolkit, describe_toolkit
from gpubuild.obtain.conda_forge import RATTLER
from gpubuild.obtain.download import NotOffered
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.plan.plan import Plan
from gpubuild.runtime.monitor import Step
from gpubuild.runtime.wheels import flat_scheme, metadata_values, unpack_wheel

_FIRST_MAJOR_IN_WHEELS = 13


def obtain_toolkit(plan: Plan, fetcher: Fetcher, step: Step) -> CudaToolkit:
    """The first of the plan's versions that is on offer, as a folder in the cache."""
    parts = repr((plan.survey.needs.wheel_extras, plan.survey.needs.conda_packages))
    suffix = f"{plan.machine.system.machine}-{hashlib.sha256(parts.encode()).hexdigest()[:8]}"
    refusals = []
    for version in plan.toolkit.to_obtain:
        fill = functools.partial(_fill, version, plan, fetcher, step)
        try:
            with fetcher.cache.entry("toolkits", f"cuda-{version}-{suffix}", fill, step) as folder:
                toolkit = describe_toolkit(folder, OBTAINED, plan.survey.needs)
        except NotOffered as refusal:
            step.log(str(refusal))
            refusals.append(str(refusal))
            continue
        if toolkit.faults:
            raise UnsupportedError(
                "cuda-headers-missing",
                f"the obtained CUDA {version} toolkit {' and '.join(toolkit.faults)}",
                f"it is in {folder}",
                "choose another with --cuda, or set GPUBUILD_CACHE_DIR to a folder where programs may run",
            )
        step.summary = f"CUDA {version} is ready"
        return toolkit
    raise _unobtainable(plan, refusals, fetcher.downloader.remedy)


def gather_toolkit(plan: Plan, versions: tuple[CudaVersion, ...], fetcher: Fetcher, step: Step) -> None:
    """Download all that `obtain_toolkit` needs, for a machine with no network."""
    refusals = []
    for version in versions:
        try:
            _download(version, plan, fetcher, step)
        except NotOffered as refusal:
            refusals.append(str(refusal))
            continue
        if version.major < _FIRST_MAJOR_IN_WHEELS:
            fetcher.downloader.package(RATTLER, step)
        return
    raise _unobtainable(plan, refusals, fetcher.downloader.remedy)


def _unobtainable(plan: Plan, refusals: list[str], remedy: str) -> UnsupportedError:
    return UnsupportedError(
        "toolkit-unobtainable",
        "no installed CUDA toolkit fits, and none could be obtained",
        "\n".join([*plan.toolkit.passed_over, *refusals[:2]]),
        f"choose another version with --cuda, or an installed toolkit with --cuda-root\nor {remedy}",
    )


def _download(version: CudaVersion, plan: Plan, fetcher: Fetcher, step: Step) -> list[Path]:
    if version.major < _FIRST_MAJOR_IN_WHEELS:
        specs = [f"cuda-version={version}", *plan.survey.needs.conda_packages]
        # The rest of the solution is conda's C++ run-time library, and the system's own serves.
        return fetcher.conda_forge.download(
            specs, lambda name: name.startswith(("cuda-", "libcu", "libnv")), step
        )

    # Left to a resolver, nvcc's wheel pulls in newer parts that it cannot work with. This one pins the set.
    wheel = fetcher.downloader.package(f"cuda-toolkit=={version}.*", step)
    pins = {
        f"{requirement.name}{requirement.specifier}"
        for requirement in parse_requirements(metadata_values(wheel, "Requires-Dist"))
        if any(applies(requirement, fetcher.target, extra) for extra in plan.survey.needs.wheel_extras)
    }
    return [fetcher.downloader.package(pin, step) for pin in sorted(pins)]


def _fill(version: CudaVersion, plan: Plan, fetcher: Fetcher, step: Step, folder: Path) -> None:
    files = _download(version, plan, fetcher, step)
    if version.major < _FIRST_MAJOR_IN_WHEELS:
        fetcher.conda_forge.extract(files, folder, step)
        return
    unpacked = folder / "wheels"
    for done, wheel in enumerate(files):
        step.progress(f"unpacking {wheel.name}", done, len(files))
        unpack_wheel(wheel, flat_scheme(unpacked), fetcher.target.python)
    for part in fs.children(unpacked / f"site/nvidia/cu{version.major}"):
        part.rename(folder / part.name)
    # The dist-info folders stay, for the licences in them.
    (unpacked / "site").rename(folder / "licences")
    fs.remove(unpacked)
