"""The plan of a wheel for other machines, and what such a wheel declares."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import GpubuildError, UnsupportedError
from gpubuild.core.request import Request
from gpubuild.inspect.compilers import OBTAIN, Compilers
from gpubuild.inspect.constraints import Constraint
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.machine import Machine, Survey
from gpubuild.inspect.target import Target
from gpubuild.plan.dependencies import require_pin_suits
from gpubuild.plan.plan import Plan, Source, make_plan
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host
from gpubuild.platforms.system import System
from gpubuild.recipe.base import Recipe

# Its wheel has one header, which only the extension's own source includes.
_ONLY_TO_BUILD = "profiler-api"


def portable_plan(
    request: Request,
    recipe: Recipe,
    system: System,
    target: Target,
    source: Source | None,
    constraints: Sequence[Constraint],
) -> Plan:
    """For a machine that has nothing: all is obtained, and CUDA from the wheels that pip would install."""
    variant = Variant(recipe, recipe.options.of(request), system)
    needs = variant.toolkit_needs
    if needs.nvcc and "nvcc" not in needs.alternatives:
        raise UnsupportedError(
            "wheel-not-portable",
            f"this {recipe.title} needs nvcc, and a wheel cannot bring nvcc's C++ compiler",
            remedy="leave out the option that asks for nvcc; a machine that has one can still use it",
        )
    needs = needs.only(set(needs.parts) - {"nvcc"})
    machine = Machine(system, target, {}, Driver(), Compilers(), host.resources())
    request, survey = replace(request, compiler=OBTAIN), Survey(machine, needs, ())
    try:
        plan = make_plan(request, variant, survey, source, constraints=constraints)
    except GpubuildError as error:
        pythons = recipe.releases[0].python
        remedies = {
            "python-unsupported": f"choose another --python-version; the newest release takes {pythons}",
            "toolkit-unobtainable": "choose one of those with --cuda",
        }
        error.finding = replace(error.finding, remedy=remedies.get(error.finding.code, error.finding.remedy))
        raise
    if plan.pinned_wheel:
        cuda = str(plan.toolkit.orders[0].version) if plan.toolkit.orders else None
        require_pin_suits(plan.pinned_wheel, Request(request.package, cuda=cuda), variant)
    # Only the first: the wheel's version must not depend on what a mirror happens to have.
    orders = tuple(replace(each, in_wheels=True) for each in plan.toolkit.orders[:1])
    return replace(plan, toolkit=replace(plan.toolkit, orders=orders), portable=True)


def local_version(plan: Plan, cuda: CudaVersion | None, nvidia_wheels: bool) -> str:
    """Such as 2026.1+cu129.gl. Installers prefer it to 2026.1, and `==2026.1` accepts it."""
    words = [f"cu{cuda.major}{cuda.minor}" if cuda else "nocuda", *plan.variant.options.local_version()]
    return f"{Version(plan.source.version).public}+{'.'.join(words if nvidia_wheels else [*words, 'system'])}"


def nvidia_requirements(plan: Plan, pins: Iterable[str]) -> list[str]:
    """Each allows its whole major version, and so whichever minor one PyTorch pins.

    A package that hands PTX to the driver takes no NVRTC newer than the one that was asked for.
    """
    ranges = []
    for pin in map(Requirement, pins):
        version = min(Version(each.version.removesuffix(".*")) for each in pin.specifier)
        is_capped = plan.survey.needs.writes_ptx and "nvrtc" in pin.name
        end = f"{version.major}.{version.minor + 1}" if is_capped else version.major + 1
        if _ONLY_TO_BUILD not in pin.name:
            ranges.append(f"{pin.name}>={version.major},<{end}")
    return ranges
