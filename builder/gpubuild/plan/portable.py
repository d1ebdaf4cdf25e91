"""Plans a portable wheel, and decides its version and requirements.

A portable wheel is a wheel that pip can install on other machines.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from gpubuild.core.codes import Code
from gpubuild.core.cuda import CUDNN_OLDEST_ARCHITECTURE, DOWNLOADABLE, CudaVersion, oldest_architecture
from gpubuild.core.errors import GpubuildError, UnsupportedError
from gpubuild.core.parts import has_wheels
from gpubuild.core.request import Request
from gpubuild.inspect.compilers import OBTAIN, Compilers
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.machine import Machine, Survey
from gpubuild.inspect.target import Target
from gpubuild.plan.dependencies import require_pin_matches
from gpubuild.plan.plan import Plan, Source, make_plan
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host
from gpubuild.platforms.system import System
from gpubuild.project.model import Constraint
from gpubuild.recipe.contexts import Selection

# This NVIDIA wheel is not needed at run time. It has one header, which only the extension's source includes.
_BUILD_ONLY_WHEEL = "profiler-api"


def bare_machine(variant: Variant, target: Target) -> Survey:
    """Return a survey of an imaginary machine that has no driver, toolkit, compiler or packages.

    A portable wheel is planned for that machine, so that the wheel does not depend on the real machine. Raise
    if the package cannot work without nvcc.
    """
    recipe = variant.recipe
    needs = variant.toolkit_needs
    if needs.nvcc and "nvcc" not in needs.alternatives:
        raise UnsupportedError(
            Code.WHEEL_NOT_PORTABLE,
            f"this {recipe.title} needs nvcc, but a wheel cannot include the C++ compiler that nvcc uses",
            "a wheel built with the default options can still use an nvcc that is installed on the machine",
            "leave out the option that asks for nvcc",
        )
    needs = needs.only(set(needs.parts) - {"nvcc"})
    machine = Machine(variant.system, target, {}, Driver(), Compilers(), host.resources())
    return Survey(machine, needs, ())


def portable_plan(
    request: Request,
    variant: Variant,
    survey: Survey,
    selection: Selection,
    own_source: Source | None = None,
    sibling_requirements: Iterable[str] = (),
    constraints: Sequence[Constraint] = (),
) -> Plan:
    """Return the plan for a portable wheel.

    Unlike the plan from `make_plan`, this plan takes CUDA only from NVIDIA's wheels, which pip installs as
    dependencies.
    """
    recipe, system = variant.recipe, variant.system
    if survey.needs and request.cuda_version:
        _require_wheels(request.cuda_version, system, survey.needs.writes_ptx)
    request = replace(request, compiler=OBTAIN)
    # Preferred versions only help with later installs into an environment. A portable wheel is built with
    # the newest version of each dependency.
    selection = replace(selection, preferred_requirements=())
    try:
        plan = make_plan(request, variant, survey, selection, own_source, sibling_requirements, constraints)
    except GpubuildError as error:
        pythons = recipe.releases[0].python
        remedies: dict[str, str] = {
            Code.PYTHON_UNSUPPORTED: f"choose another --python-version; the newest release needs {pythons}",
            Code.TOOLKIT_UNOBTAINABLE: "choose one of those versions with --cuda",
        }
        error.finding = replace(error.finding, remedy=remedies.get(error.finding.code, error.finding.remedy))
        raise
    # Keep no fallback orders, because the wheel's version must not depend on what a mirror happens to have.
    orders = [order for order in plan.toolkit.orders if has_wheels(order.version, system.machine)][:1]
    if plan.pinned_wheel:
        cuda = str(orders[0].version) if orders else None
        require_pin_matches(plan.pinned_wheel, Request(request.package, cuda=cuda), variant)
    in_wheels = tuple(replace(order, in_wheels=True) for order in orders)
    return replace(plan, toolkit=replace(plan.toolkit, orders=in_wheels), portable=True)


def _require_wheels(version: CudaVersion, system: System, writes_ptx: bool) -> None:
    """Raise an error if NVIDIA has no wheels of this CUDA version, because a portable wheel needs them."""
    if has_wheels(version, system.machine):
        return
    available = sorted(other for other in DOWNLOADABLE if has_wheels(other, system.machine))
    same_major = [other for other in available if other.major == version.major]
    fixes = ["run gpubuild on the machine that has that CUDA"]
    # A driver cannot load PTX from a later minor version.
    if same_major and not writes_ptx:
        fixes.insert(0, f"use --cuda {same_major[0]}, whose wheel runs on any CUDA {version.major} driver")
    raise UnsupportedError(
        Code.TOOLKIT_UNOBTAINABLE,
        f"NVIDIA publishes no CUDA {version} wheels for {system.label}, so no portable wheel can be built",
        f"it publishes {', '.join(map(str, available))}",
        "\nor ".join(fixes),
    )


def local_version(plan: Plan, cuda: CudaVersion | None, nvidia_wheels: bool) -> str:
    """Return the wheel's version, such as 2026.1+cu129.gl.

    Installers prefer that version to plain 2026.1, and the requirement `==2026.1` accepts it.
    """
    tags = [f"cu{cuda.major}{cuda.minor}" if cuda else "nocuda", *plan.variant.options.local_version()]
    if not nvidia_wheels:
        tags.append("system")
    return f"{Version(plan.source.version).public}+{'.'.join(tags)}"


def nvidia_requirements(plan: Plan, pins: Iterable[str]) -> list[str]:
    """Return the requirements on NVIDIA's wheels that a portable wheel declares.

    `pins` are the exact versions that the wheel was built with. Each requirement allows any version with the
    same major number, so that the wheel can be installed beside a PyTorch that pins another minor version.

    Two requirements are stricter. If the package gives PTX to the driver, NVRTC must not be newer than its
    pinned minor version. cuDNN must still support every GPU that works with the pinned versions.
    """
    ranges = []
    for pin in map(Requirement, pins):
        version = min(Version(part.version.removesuffix(".*")) for part in pin.specifier)
        end = str(version.major + 1)
        if "nvrtc" in pin.name and plan.survey.needs.writes_ptx:
            end = f"{version.major}.{version.minor + 1}"
        elif "cudnn" in pin.name:
            end = _first_cudnn_to_drop_a_gpu(version, plan.toolkit.orders[0].version) or end
        if _BUILD_ONLY_WHEEL not in pin.name:
            ranges.append(f"{pin.name}>={version.major},<{end}")
    return ranges


def _first_cudnn_to_drop_a_gpu(pinned: Version, cuda: CudaVersion) -> str | None:
    for (major, minor), oldest in sorted(CUDNN_OLDEST_ARCHITECTURE.items()):
        if major == pinned.major and minor > pinned.minor and oldest > oldest_architecture(cuda):
            return f"{major}.{minor}"
    return None
