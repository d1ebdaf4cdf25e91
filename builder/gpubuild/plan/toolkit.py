"""Chooses a CUDA toolkit that suits the driver, the GPUs and the host compiler, or the one to obtain."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpubuild.core import cuda
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.findings import Finding
from gpubuild.core.request import Request
from gpubuild.inspect.compilers import Compilers
from gpubuild.inspect.machine import Survey
from gpubuild.inspect.toolkits import NO_TOOLKIT, CudaToolkit
from gpubuild.platforms.toolchain import Compiler

_MAJOR_WITH_NO_DRIVER = 12


@dataclass(frozen=True)
class ToolkitChoice:
    installed: CudaToolkit | None
    # With none installed that fits: versions to try in order, since a mirror may lack some.
    to_obtain: tuple[CudaVersion, ...]
    # Each other candidate, and why it lost.
    passed_over: tuple[str, ...]


@dataclass(frozen=True)
class Objection:
    code: str
    # Completes "the toolkit ...".
    reason: str
    evidence: str = ""
    other_fix: str = ""


def choose_toolkit(request: Request, survey: Survey, again: Request, *, optional: bool) -> ToolkitChoice:
    """`again` is the request less --cuda and --cuda-root, for remedies to build on."""
    if not survey.needs:
        return ToolkitChoice(NO_TOOLKIT, (), ())
    objections = {toolkit: _object_to(toolkit, request.cuda_version, survey) for toolkit in survey.toolkits}
    fitting = [toolkit for toolkit, objection in objections.items() if objection is None]
    # A newer minor version than the driver's runs kernels, but the driver cannot compile its PTX.
    chosen = min(fitting, key=lambda toolkit: _is_ahead_of_driver(toolkit.version, survey), default=None)
    passed_over = tuple(
        f"{toolkit} ({toolkit.found_by}) {objection.reason if objection else 'fits too, but comes later'}"
        for toolkit, objection in objections.items()
        if toolkit is not chosen
    )
    if chosen:
        return ToolkitChoice(chosen, (), passed_over)

    if request.cuda_root:
        ((toolkit, objection),) = objections.items()
        assert objection
        name = (
            f"the CUDA {toolkit.version} toolkit in {toolkit.root}" if toolkit.version else str(toolkit.root)
        )
        if toolkit.version is None and toolkit.root.name in ("bin", "include", "lib", "lib64"):
            objection = replace(objection, other_fix=f"name the folder above it, {toolkit.root.parent}")
        raise _refusal(name, objection, survey, again)
    if optional and not request.cuda:
        return ToolkitChoice(NO_TOOLKIT, (), passed_over)
    if survey.machine.system.is_jetson:
        raise UnsupportedError(
            "cuda-headers-missing",
            "no complete JetPack toolkit was found, and no other works on a Jetson",
            "\n".join(passed_over),
            "sudo apt install nvidia-cuda-dev",
        )
    to_obtain = (
        _asked_for(request.cuda_version, survey, again)
        if request.cuda_version
        else obtainable_versions(survey)
    )
    if not to_obtain:
        raise _nothing_fits(survey, passed_over)
    return ToolkitChoice(None, to_obtain, passed_over)


def host_compiler_for(version: CudaVersion, compilers: Compilers) -> Compiler | None:
    """The compiler for nvcc's -ccbin: the default one, unless that is too new for it."""
    return next((c for c in compilers.all if cuda.accepts_compiler(version, c.family, c.major)), None)


def toolkit_notes(version: CudaVersion | None, survey: Survey) -> list[Finding]:
    if version is None:
        return []
    if survey.machine.driver.version is None:
        exact = survey.needs.writes_ptx or version.major < cuda.FIRST_WITH_MINOR_COMPATIBILITY
        driver = None if exact else cuda.OLDEST_DRIVER.get(version.major)
        needs = f"driver {driver}" if driver else f"a driver for CUDA {version}"
        return [
            Finding(
                "no-driver-to-follow",
                "info",
                f"with no driver to follow, this build needs {needs} or newer, "
                f"and a GPU of sm_{cuda.oldest_architecture(version)} or newer",
                remedy="to suit other machines, choose the toolkit with --cuda X.Y",
            )
        ]
    if _is_ahead_of_driver(version, survey):
        summary = f"CUDA {version} is newer than the driver ({survey.machine.driver.version})"
        evidence = "kernels will run, but the driver cannot load PTX that this toolkit writes"
        remedy = f"if you need PTX, use --cuda {survey.machine.driver.version}"
        return [Finding("toolkit-ahead-of-driver", "warning", summary, evidence, remedy)]
    return []


def _is_ahead_of_driver(version: CudaVersion | None, survey: Survey) -> bool:
    ceiling = survey.machine.driver.ceiling
    return bool(version and ceiling and version > ceiling)


def _object_to(toolkit: CudaToolkit, wanted: CudaVersion | None, survey: Survey) -> Objection | None:
    if toolkit.version is None:
        return Objection("cuda-headers-missing", "is not a CUDA toolkit", "it has no include/cuda.h")
    if wanted and toolkit.version != wanted:
        return Objection("cuda-version-mismatch", f"is not CUDA {wanted}")
    objection = object_to_version(toolkit.version, survey)
    if objection is None and toolkit.faults:
        return Objection("cuda-headers-missing", " and ".join(toolkit.faults))
    return objection


def object_to_version(version: CudaVersion, survey: Survey) -> Objection | None:
    driver, ceiling = survey.machine.driver, survey.machine.driver.ceiling
    if ceiling and survey.needs.writes_ptx and version > ceiling:
        reason = f"is too new for this driver ({ceiling})"
        return Objection(
            "driver-older-than-headers", reason, "the driver could not load the PTX that it writes"
        )
    needs_its_own_minor = version.major < cuda.FIRST_WITH_MINOR_COMPATIBILITY
    if ceiling and (version > ceiling if needs_its_own_minor else version.major > ceiling.major):
        lacks = f"{survey.machine.system.driver_library} lacks {' and '.join(driver.lacks)}"
        return Objection(
            "driver-older-than-headers",
            f"is too new for this driver ({ceiling})",
            lacks
            if driver.lacks
            else f"its kernels need a CUDA {version if needs_its_own_minor else version.major} driver",
        )
    for gpu in driver.gpus:
        if not cuda.knows_architecture(version, gpu.architecture):
            too = "new" if gpu.architecture < cuda.oldest_architecture(version) else "old"
            return Objection(
                "gpu-arch-unsupported",
                f"is too {too} for the {gpu.name}",
                f"it does not compile for sm_{gpu.architecture}",
                "hide that GPU with CUDA_VISIBLE_DEVICES" if len(set(driver.gpus)) > 1 else "",
            )
    compiler = survey.machine.compilers.default
    if survey.needs.nvcc and compiler and host_compiler_for(version, survey.machine.compilers) is None:
        newest = max(major for major in range(compiler.major) if cuda.accepts_compiler(version, "gcc", major))
        return Objection(
            "host-compiler-too-new",
            f"does not accept {compiler}",
            "no older compiler is installed",
            f"install g++-{newest} (sudo apt install g++-{newest}), which gpubuild then finds",
        )
    return None


def _suitable(versions: Iterable[CudaVersion], survey: Survey) -> tuple[CudaVersion, ...]:
    return tuple(version for version in versions if object_to_version(version, survey) is None)


def obtainable_versions(survey: Survey) -> tuple[CudaVersion, ...]:
    if survey.machine.driver.ceiling:
        return _suitable((v for v in cuda.OBTAINABLE if not _is_ahead_of_driver(v, survey)), survey)
    installed = [toolkit.version for toolkit in survey.toolkits if toolkit.version in cuda.OBTAINABLE]
    default = [version for version in cuda.OBTAINABLE if version.major == _MAJOR_WITH_NO_DRIVER]
    # The oldest PTX suits the most drivers.
    default.sort(reverse=not survey.needs.writes_ptx)
    return _suitable(dict.fromkeys([*filter(None, installed[:1]), *default]), survey)


def _asked_for(version: CudaVersion, survey: Survey, again: Request) -> tuple[CudaVersion, ...]:
    known = ", ".join(map(str, cuda.OBTAINABLE))
    if version not in cuda.OBTAINABLE:
        error = UnsupportedError if version < cuda.OBTAINABLE[-1] else UsageError
        raise error(
            "toolkit-unobtainable",
            f"there is no complete CUDA {version} here, and gpubuild cannot obtain one",
            f"it can obtain {known}",
            "choose one of those, or install that toolkit and name it with --cuda-root",
        )
    if objection := object_to_version(version, survey):
        raise _refusal(f"CUDA {version}", objection, survey, again)
    return (version,)


def _refusal(name: str, objection: Objection, survey: Survey, again: Request) -> UnsupportedError:
    fixes = [
        str(replace(again, cuda=str(version)))
        for version in obtainable_versions(survey)[:1]
        if not survey.machine.system.is_jetson
    ]
    fixes += filter(None, [objection.other_fix])
    remedy = "\nor ".join(fixes) or "name a complete toolkit that suits this machine with --cuda-root"
    return UnsupportedError(objection.code, f"{name} {objection.reason}", objection.evidence, remedy)


def _nothing_fits(survey: Survey, passed_over: tuple[str, ...]) -> UnsupportedError:
    ceiling = survey.machine.driver.ceiling or max(
        v for v in cuda.OBTAINABLE if v.major == _MAJOR_WITH_NO_DRIVER
    )
    allowed = [version for version in cuda.OBTAINABLE if version <= ceiling]
    if not allowed:
        return UnsupportedError(
            "toolkit-unobtainable",
            f"no installed toolkit suits this driver ({ceiling}), and none that old can be obtained",
            "\n".join(passed_over),
            f"install NVIDIA's CUDA {ceiling} toolkit, or a driver of {cuda.OLDEST_DRIVER[12]} or newer",
        )
    objection = object_to_version(allowed[0], survey)
    assert objection
    fixes = [objection.other_fix, *(f"use --cuda {v}" for v in _suitable(cuda.OBTAINABLE, survey)[-1:])]
    return UnsupportedError(
        objection.code,
        f"no toolkit suits this machine: CUDA {allowed[0]} {objection.reason}",
        "\n".join(filter(None, [objection.evidence, *passed_over])),
        "\nor ".join(filter(None, fixes))
        or "install a driver and a toolkit that suit the GPU, and use --cuda-root",
    )
