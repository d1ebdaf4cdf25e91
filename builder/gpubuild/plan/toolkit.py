"""Chooses an installed or downloadable CUDA toolkit that works with the driver, GPUs and host compiler."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpubuild.core import cuda
from gpubuild.core.codes import Code
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.findings import Finding, and_list
from gpubuild.core.parts import CUDNN_VERSIONS, PARTS, ToolkitNeeds
from gpubuild.core.request import Request
from gpubuild.inspect.compilers import AUTO, OBTAIN, Compilers
from gpubuild.inspect.machine import Survey
from gpubuild.inspect.toolkits import NO_TOOLKIT, OBTAINED, CudaToolkit
from gpubuild.plan.compiler import lacks_host_compiler, why_no_host_compiler

# The major version of CUDA to download on a machine that has no driver.
_MAJOR_WITH_NO_DRIVER = 12


@dataclass(frozen=True)
class Order:
    """A list of the toolkit parts to download for one CUDA version. Other modules call it a download order.

    Toolkit parts are components such as nvcc or cuBLAS. If `base` is an installed toolkit, only the parts
    that `base` lacks are downloaded. Otherwise a whole toolkit is downloaded.
    """

    version: CudaVersion
    needs: ToolkitNeeds
    base: CudaToolkit | None = None
    # Whether the parts must come from NVIDIA's wheels.
    in_wheels: bool = False


@dataclass(frozen=True)
class ToolkitChoice:
    # An installed toolkit that is usable as it is. It is used if no order can be downloaded.
    installed: CudaToolkit | None
    # The downloads to try, in order. There are several because a mirror or an offline folder may lack some.
    orders: tuple[Order, ...]
    # One line for each installed toolkit that was not chosen, with the reason.
    passed_over: tuple[str, ...]


@dataclass(frozen=True)
class Objection:
    """The reason why a toolkit or a CUDA version cannot be used."""

    code: str
    # A phrase that completes the sentence "the toolkit ...".
    reason: str
    evidence: str = ""
    other_fix: str = ""


def choose_toolkit(request: Request, survey: Survey, again: Request, *, optional: bool) -> ToolkitChoice:
    """Choose an installed toolkit, or the toolkits to download. Raise if none can work.

    A toolkit that works with an installed compiler is preferred to a toolkit for which a compiler must be
    downloaded. `again` is the request without --cuda and --cuda-root; the commands in remedies are made from
    it. If `optional` is true, the package can be built without a toolkit.
    """
    if not survey.needs:
        return ToolkitChoice(NO_TOOLKIT, (), ())
    try:
        return _choose(request, survey, again, optional)
    except UnsupportedError:
        if (request.compiler or AUTO) not in (AUTO, OBTAIN):
            raise
    # Try again as if no compiler were installed, in which case a matching compiler will be downloaded.
    machine = replace(survey.machine, compilers=Compilers())
    return _choose(request, replace(survey, machine=machine), again, optional)


def choice_for_bundle(request: Request, survey: Survey, here: ToolkitChoice) -> ToolkitChoice:
    """Return the toolkits that --download-only downloads for use on another machine.

    `here` is the toolkit choice for this machine. Whole toolkits are downloaded, because the other machine
    may have no toolkit at all. With --cuda-root, no toolkit is downloaded.
    """
    if not survey.needs or request.cuda_root:
        planned = here.installed or (here.orders[0].base if here.orders else None)
        return replace(here, installed=planned, orders=())
    in_use = [here.installed.version] if here.installed and here.installed.found_by == OBTAINED else []
    usual = [*in_use, *obtainable_versions(survey), *(order.version for order in here.orders)]
    versions = [request.cuda_version] if request.cuda_version else usual
    orders = whole_orders(dict.fromkeys(filter(None, versions)), survey.needs)
    if not orders:
        summary = (
            "gpubuild cannot download a CUDA toolkit for this request, so an offline build would have none"
        )
        raise UnsupportedError(
            Code.TOOLKIT_UNOBTAINABLE, summary, remedy="name the other machine's toolkit with --cuda-root"
        )
    return replace(here, installed=None, orders=tuple(orders))


def whole_orders(versions: Iterable[CudaVersion], needs: ToolkitNeeds) -> list[Order]:
    return [Order(version, parts) for version in versions if (parts := needs.obtainable(version))]


def _with_minimal_orders(orders: list[Order]) -> tuple[Order, ...]:
    """Return the download orders, followed by a smaller fallback for each order.

    If the package needs only one of several toolkit parts, such as NVRTC or nvcc, the fallback downloads only
    the first of those parts.
    """
    return tuple(
        dict.fromkeys([*orders, *(replace(order, needs=order.needs.at_least()) for order in orders)])
    )


def _orders_to_complete(toolkit: CudaToolkit, needs: ToolkitNeeds) -> list[Order]:
    """Return a list with one download order, for the toolkit parts that an installed toolkit lacks.

    Return an empty list if gpubuild cannot add any of the missing parts to that toolkit.
    """
    version = toolkit.version
    if not (version and version in cuda.NEWEST_HOST_COMPILER and toolkit.can_be_completed):
        return []
    parts = needs.obtainable(version, installed=set(needs.parts) - set(toolkit.missing))
    return [Order(version, needs, toolkit)] if parts and set(toolkit.missing) & set(parts.parts) else []


def _choose(request: Request, survey: Survey, rebuild: Request, optional: bool) -> ToolkitChoice:
    needs, is_jetson = survey.needs, survey.machine.system.is_jetson
    objections = {toolkit: _object_to(toolkit, request.cuda_version, survey) for toolkit in survey.toolkits}
    fitting = [toolkit for toolkit, objection in objections.items() if objection is None]
    # Prefer a toolkit that has nvcc, and then one that is not newer than the driver. A newer minor version
    # can run kernels, but the driver cannot compile its PTX.
    chosen = min(
        fitting,
        key=lambda toolkit: ("nvcc" in toolkit.missing, _is_ahead_of_driver(toolkit.version, survey)),
        default=None,
    )
    passed_over = tuple(
        f"{toolkit} ({toolkit.found_by}) {objection.reason if objection else 'works, but is a worse match'}"
        for toolkit, objection in objections.items()
        if toolkit is not chosen
    )
    if chosen:
        orders = _orders_to_complete(chosen, needs)
        if chosen.version in cuda.DOWNLOADABLE and chosen.version and not (orders or request.cuda_root):
            whole = whole_orders([chosen.version], needs)
            orders = [order for order in whole if set(chosen.missing) & set(order.needs.parts)]
        return ToolkitChoice(chosen, () if is_jetson else tuple(orders), passed_over)

    if request.cuda_root:
        *_, (toolkit, objection) = objections.items()
        assert objection
        name = (
            f"the CUDA {toolkit.version} toolkit in {toolkit.root}" if toolkit.version else str(toolkit.root)
        )
        if toolkit.version is None and toolkit.root.name in ("bin", "include", "lib", "lib64"):
            objection = replace(objection, other_fix=f"name its parent folder, {toolkit.root.parent}")
        raise _refusal(name, objection, survey, rebuild)
    if optional and not request.cuda:
        return ToolkitChoice(NO_TOOLKIT, (), passed_over)
    if is_jetson:
        lacks_cudnn = any("cudnn" in toolkit.missing for toolkit in survey.toolkits)
        raise UnsupportedError(
            Code.CUDA_HEADERS_MISSING,
            "no complete JetPack toolkit was found, and no other toolkit works on a Jetson",
            "\n".join(passed_over),
            f"sudo apt install {'nvidia-jetpack' if lacks_cudnn else 'nvidia-cuda-dev'}",
        )
    requested = request.cuda_version
    orders = [
        order
        for candidate in objections
        if not (
            _object_to(replace(candidate, faults=()), requested, survey)
            or _is_ahead_of_driver(candidate.version, survey)
        )
        for order in _orders_to_complete(candidate, needs)
    ][:1]
    if not requested:
        orders += whole_orders(obtainable_versions(survey), needs)
    elif needs.obtainable(requested) or not orders:
        orders += whole_orders(_requested_version(requested, survey, rebuild), needs)
    if not orders:
        raise _no_toolkit_error(survey, passed_over)
    return ToolkitChoice(None, _with_minimal_orders(orders), passed_over)


def toolkit_notes(version: CudaVersion | None, survey: Survey) -> list[Finding]:
    """Return a finding if no driver was found, or if this CUDA version is newer than the driver."""
    if version is None:
        return []
    if survey.machine.driver.version is None:
        needs_same_minor = survey.needs.writes_ptx or version.major < cuda.FIRST_WITH_MINOR_COMPATIBILITY
        driver = None if needs_same_minor else cuda.OLDEST_DRIVER.get(version.major)
        oldest_driver = f"driver {driver}" if driver else f"a driver for CUDA {version}"
        oldest_gpu = cuda.oldest_architecture(version)
        if cudnn := _cudnn_to_download(version, survey.needs):
            oldest_gpu = max(oldest_gpu, cuda.oldest_cudnn_architecture(cudnn))
        return [
            Finding(
                Code.NO_DRIVER_TO_FOLLOW,
                "info",
                f"this machine has no NVIDIA driver; what you build here will need {oldest_driver} or newer, "
                f"and a GPU of architecture sm_{oldest_gpu} or newer",
                "normally, the CUDA version follows (is chosen to match) the driver's version",
                remedy="to build for a different driver or GPU, choose the CUDA version with --cuda X.Y",
            )
        ]
    if _is_ahead_of_driver(version, survey):
        summary = f"CUDA {version} is newer than the driver ({survey.machine.driver.version})"
        evidence = (
            "compiled kernels will run, but the driver cannot load this toolkit's PTX (intermediate code)"
        )
        driver_cuda = survey.machine.driver.version
        action = f"use --cuda {driver_cuda}" if driver_cuda in cuda.DOWNLOADABLE else "update the driver"
        remedy = f"if you need PTX, {action}"
        return [Finding(Code.TOOLKIT_AHEAD_OF_DRIVER, "warning", summary, evidence, remedy)]
    return []


def _is_ahead_of_driver(version: CudaVersion | None, survey: Survey) -> bool:
    ceiling = survey.machine.driver.ceiling
    return bool(version and ceiling and version > ceiling)


def _object_to(toolkit: CudaToolkit, wanted: CudaVersion | None, survey: Survey) -> Objection | None:
    if toolkit.version is None:
        return Objection(Code.CUDA_HEADERS_MISSING, "is not a CUDA toolkit", "it has no include/cuda.h")
    if wanted and toolkit.version != wanted:
        return Objection(Code.CUDA_VERSION_MISMATCH, f"is not CUDA {wanted}")
    objection = object_to_version(toolkit.version, survey, has_nvcc="nvcc" not in toolkit.missing)
    if objection:
        return objection
    if toolkit.faults:
        return Objection(Code.CUDA_HEADERS_MISSING, " and ".join(toolkit.faults))
    if "cudnn" in toolkit.missing:
        return _object_to_downloaded_cudnn(toolkit.version, survey)
    return object_to_cudnn(toolkit.cudnn_version, survey)


def object_to_cudnn(cudnn: tuple[int, int] | None, survey: Survey, verb: str = "has") -> Objection | None:
    """Return the reason why this cuDNN release cannot be used with the machine's GPUs, or None if it can."""
    if cudnn is None:
        return None
    name, oldest = f"cuDNN {cudnn[0]}.{cudnn[1]}", cuda.oldest_cudnn_architecture(cudnn)
    for gpu in survey.machine.driver.gpus:
        if gpu.architecture < oldest:
            return Objection(
                Code.GPU_ARCH_UNSUPPORTED,
                f"{verb} {name}, which is too new for the {gpu.name}",
                f"{name} needs sm_{oldest} or newer, and that GPU is sm_{gpu.architecture}",
                f"install a cuDNN that supports sm_{gpu.architecture} into a toolkit, and use --cuda-root",
            )
    return None


def _cudnn_to_download(version: CudaVersion, needs: ToolkitNeeds) -> tuple[int, int] | None:
    return CUDNN_VERSIONS.get(version.major) if "cudnn" in needs.parts else None


def _object_to_downloaded_cudnn(version: CudaVersion, survey: Survey) -> Objection | None:
    return object_to_cudnn(_cudnn_to_download(version, survey.needs), survey, "would get")


def _object_to_download(version: CudaVersion, survey: Survey) -> Objection | None:
    return object_to_version(version, survey) or _object_to_downloaded_cudnn(version, survey)


def object_to_version(
    version: CudaVersion, survey: Survey, *, has_nvcc: bool | None = None
) -> Objection | None:
    """Return the reason why this CUDA version does not work with the driver, GPUs or compiler, or None.

    `has_nvcc` says whether the toolkit includes nvcc. If it is None, the toolkit is assumed to include nvcc
    if gpubuild can download nvcc for this CUDA version.
    """
    driver, ceiling = survey.machine.driver, survey.machine.driver.ceiling
    if ceiling and survey.needs.writes_ptx and version > ceiling:
        reason = f"is too new for this driver ({ceiling})"
        return Objection(
            Code.DRIVER_OLDER_THAN_HEADERS,
            reason,
            "the driver could not load this toolkit's PTX (intermediate code)",
        )
    needs_same_minor = version.major < cuda.FIRST_WITH_MINOR_COMPATIBILITY
    if ceiling and (version > ceiling if needs_same_minor else version.major > ceiling.major):
        lacks = f"{survey.machine.system.driver_library} lacks {and_list(driver.lacks)}"
        return Objection(
            Code.DRIVER_OLDER_THAN_HEADERS,
            f"is too new for this driver ({ceiling})",
            lacks
            if driver.lacks
            else f"its kernels need a CUDA {version if needs_same_minor else version.major} driver",
        )
    for gpu in driver.gpus:
        if not cuda.knows_architecture(version, gpu.architecture):
            age = "new" if gpu.architecture < cuda.oldest_architecture(version) else "old"
            return Objection(
                Code.GPU_ARCH_UNSUPPORTED,
                f"is too {age} for the {gpu.name}",
                f"it does not compile for sm_{gpu.architecture}",
                "hide that GPU with CUDA_VISIBLE_DEVICES" if len(set(driver.gpus)) > 1 else "",
            )
    if has_nvcc is None:
        has_nvcc = version >= PARTS["nvcc"].downloadable_since
    machine = survey.machine
    if survey.needs.nvcc and has_nvcc and machine.compilers.default and lacks_host_compiler(version, machine):
        return Objection(
            *why_no_host_compiler(version, machine),
            "use --compiler auto, which downloads a compatible compiler",
        )
    return None


def _usable_versions(versions: Iterable[CudaVersion], survey: Survey) -> tuple[CudaVersion, ...]:
    return tuple(
        version
        for version in versions
        if survey.needs.obtainable(version) and not _object_to_download(version, survey)
    )


def obtainable_versions(survey: Survey) -> tuple[CudaVersion, ...]:
    """Return the downloadable CUDA versions that work on this machine, best first.

    The oldest downloadable version has no nvcc, so it is a last resort. It is offered only to a driver of the
    same major version, whatever the driver's minor version is.
    """
    *with_nvcc, oldest = cuda.DOWNLOADABLE
    if ceiling := survey.machine.driver.ceiling:
        newer = [version for version in with_nvcc if version <= ceiling]
        return _usable_versions([oldest] if ceiling.major == oldest.major else newer, survey)
    installed = [toolkit.version for toolkit in survey.toolkits if toolkit.version in with_nvcc]
    default = [version for version in cuda.DOWNLOADABLE if version.major == _MAJOR_WITH_NO_DRIVER]
    # If the package writes PTX, prefer the oldest version, because the most drivers can load its PTX.
    default.sort(reverse=not survey.needs.writes_ptx)
    return _usable_versions(dict.fromkeys([*filter(None, installed[:1]), *default]), survey)


def _requested_version(version: CudaVersion, survey: Survey, rebuild: Request) -> tuple[CudaVersion, ...]:
    """Return the version from --cuda, in a tuple. Raise if it cannot be downloaded or would not work here."""
    downloadable = [other for other in cuda.DOWNLOADABLE if survey.needs.obtainable(other)]
    known = ", ".join(map(str, downloadable))
    if version not in downloadable:
        error_type = UnsupportedError if version < downloadable[-1] else UsageError
        raise error_type(
            Code.TOOLKIT_UNOBTAINABLE,
            f"there is no complete CUDA {version} here, and gpubuild cannot download that version",
            f"it can download {known}",
            "choose one of those versions with --cuda\nor install that toolkit, and name it with --cuda-root",
        )
    if objection := _object_to_download(version, survey):
        raise _refusal(f"CUDA {version}", objection, survey, rebuild)
    return (version,)


def _refusal(name: str, objection: Objection, survey: Survey, rebuild: Request) -> UnsupportedError:
    fixes = [
        str(replace(rebuild, cuda=str(version)))
        for version in obtainable_versions(survey)[:1]
        if not survey.machine.system.is_jetson
    ]
    fixes += filter(None, [objection.other_fix])
    remedy = "\nor ".join(fixes) or "use --cuda-root to name a complete toolkit that works on this machine"
    return UnsupportedError(objection.code, f"{name} {objection.reason}", objection.evidence, remedy)


def _incomplete_toolkit_error(
    toolkit: CudaToolkit, survey: Survey, passed_over: tuple[str, ...]
) -> UnsupportedError:
    """Return the error for an installed toolkit that matches the driver but is incomplete.

    The error says that gpubuild cannot download the missing toolkit parts.
    """
    assert toolkit.version
    parts = and_list(name for name in toolkit.missing if name not in survey.needs.alternatives[1:])
    objection = _object_to_downloaded_cudnn(toolkit.version, survey)
    return UnsupportedError(
        Code.TOOLKIT_UNOBTAINABLE,
        f"{toolkit} lacks {parts}, which gpubuild cannot download for this machine",
        "\n".join([*passed_over, *([objection.evidence] if objection else [])]),
        f"install NVIDIA's {parts} for CUDA {toolkit.version}",
    )


def _no_toolkit_error(survey: Survey, passed_over: tuple[str, ...]) -> UnsupportedError:
    ceiling = survey.machine.driver.ceiling or max(
        version for version in cuda.DOWNLOADABLE if version.major == _MAJOR_WITH_NO_DRIVER
    )
    allowed = [
        version for version in cuda.DOWNLOADABLE if version <= ceiling and survey.needs.obtainable(version)
    ]
    if not allowed:
        for toolkit in survey.toolkits:
            if toolkit.missing and toolkit.version and not object_to_version(toolkit.version, survey):
                return _incomplete_toolkit_error(toolkit, survey, passed_over)
        return UnsupportedError(
            Code.TOOLKIT_UNOBTAINABLE,
            f"no installed toolkit matches this driver ({ceiling}), "
            "and gpubuild cannot download such an old toolkit",
            "\n".join(passed_over),
            f"install NVIDIA's CUDA {ceiling} toolkit\n"
            f"or upgrade the driver to {cuda.OLDEST_DRIVER[12]} or newer",
        )
    objection = _object_to_download(allowed[0], survey)
    assert objection
    fixes = [
        objection.other_fix,
        *(f"use --cuda {version}" for version in _usable_versions(cuda.DOWNLOADABLE, survey)[-1:]),
    ]
    return UnsupportedError(
        objection.code,
        f"no toolkit works on this machine: CUDA {allowed[0]} {objection.reason}",
        "\n".join(filter(None, [objection.evidence, *passed_over])),
        "\nor ".join(filter(None, fixes))
        or "install a driver and a toolkit that support the GPU, and use --cuda-root",
    )
