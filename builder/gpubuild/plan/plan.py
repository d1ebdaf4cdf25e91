"""Makes the plan for building one package with one set of options.

plan/steps.py combines the plans of several packages into the steps of a command.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.request import Request
from gpubuild.inspect.compilers import AUTO, OBTAIN
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.machine import Machine, Survey
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.compiler import lacks_host_compiler, no_compiler
from gpubuild.plan.context import PlanContextImpl
from gpubuild.plan.dependencies import (
    missing_requirements,
    pinned_wheel,
    require_installed_numpy_fits,
    require_readable,
    require_source_allowed,
    with_preferences,
)
from gpubuild.plan.release import allowed_by, choose_release, version_range
from gpubuild.plan.toolkit import ToolkitChoice, choose_toolkit
from gpubuild.plan.variant import Variant
from gpubuild.platforms.base import GIB, Resources
from gpubuild.platforms.toolchain import Compiler
from gpubuild.project.model import Constraint
from gpubuild.recipe import Recipe, Release
from gpubuild.recipe.contexts import Selection


@dataclass(frozen=True)
class Source:
    # For a --source whose files state no version, this is empty until the plan is made.
    version: str
    # The hash of the archive or, for a checkout, of the file tree.
    sha256: str
    # The unpacked files. Set only for --source, which has to be unpacked before its version is known.
    tree: Path | None = None
    release: Release | None = None

    @classmethod
    def of(cls, release: Release) -> Source:
        return cls(release.version, release.sha256, release=release)


@dataclass(frozen=True)
class Plan:
    request: Request
    variant: Variant
    survey: Survey
    selection: Selection
    source: Source
    toolkit: ToolkitChoice
    missing_requirements: tuple[str, ...]
    jobs: int
    constraints: tuple[Constraint, ...] = ()
    # Whether the wheel is for other machines. If so, it must not depend on anything about this machine.
    portable: bool = False

    @property
    def recipe(self) -> Recipe:
        return self.variant.recipe

    @property
    def machine(self) -> Machine:
        return self.survey.machine

    @property
    def target(self) -> Target:
        return self.survey.machine.target

    @property
    def title(self) -> str:
        return f"{self.recipe.title} {self.variant.label}"

    @property
    def compiler(self) -> Compiler | None:
        """The C++ compiler, or None if the package compiles nothing or no compiler is downloaded yet."""
        return self.machine.compilers.default if self.recipe.compiles else None

    @property
    def rebuild_request(self) -> Request:
        return _rebuild_request(self.request, self.variant, self.selection, self.constraints)

    @property
    def supplement(self) -> Plan | None:
        """The plan for an additional source that the build takes some files from, or None if there is none.

        For example, a build from upstream's archive can take generated C files from conda-forge's package of
        the same release. `Selection.supplement` chooses the additional source.
        """
        if self.selection.supplement is None:
            return None
        variant = replace(self.variant, options=self.selection.supplement)
        for release in variant.releases:
            if same_version(release.version, self.source.version):
                return replace(self, variant=variant, source=Source.of(release), selection=Selection())
        return None

    @property
    def evicted_copies(self) -> tuple[Copy, ...]:
        """The package's copies in the user's site-packages, if --evict-user-site asks to move them away."""
        in_user_site = (copy for copy in self.survey.copies if copy.place == "user site")
        return tuple(in_user_site) if self.request.evict_user_site else ()

    @property
    def pinned_wheel(self) -> Constraint | None:
        return pinned_wheel(self.recipe, self.constraints)

    def recipe_context(self, toolkit: CudaToolkit, *, in_place: bool = True) -> PlanContextImpl:
        """Return the context for the recipe's `configure` and `local_files` hooks."""
        return PlanContextImpl(self.survey, self.variant, toolkit, in_place)

    def lacks_host_compiler(self, toolkit: CudaToolkit) -> bool:
        uses_nvcc = self.survey.needs.nvcc and "nvcc" not in toolkit.missing
        return uses_nvcc and lacks_host_compiler(toolkit.version, self.machine)

    def with_compiler(self, obtained: Compiler) -> Plan:
        machine = replace(self.machine, compilers=self.machine.compilers.with_obtained(obtained))
        return replace(self, survey=replace(self.survey, machine=machine))


def make_plan(
    request: Request,
    variant: Variant,
    survey: Survey,
    selection: Selection,
    own_source: Source | None = None,
    sibling_requirements: Iterable[str] = (),
    constraints: Sequence[Constraint] = (),
) -> Plan:
    """Choose the release, the toolkit and the dependencies. Raise GpubuildError if nothing fits."""
    recipe, machine = variant.recipe, survey.machine
    source, requested_version = own_source, selection.version or request.version
    dependencies = [canonicalize_name(Requirement(text).name) for text in variant.requires]
    require_readable([recipe.distribution, *dependencies], constraints)
    if source is None:
        release = choose_release(
            variant, replace(request, version=requested_version), machine.target, constraints
        )
        require_source_allowed(recipe, release, constraints)
        source = Source.of(release)
    else:
        source = replace(source, version=_version_of_source(source, requested_version, recipe))
        allowed_by(constraints, variant, [source.version], None)
    variant = replace(variant, version=source.version)
    _require_cpython(machine, request)
    if (
        recipe.compiles
        and machine.compilers.default is None
        and (request.compiler or AUTO) not in (AUTO, OBTAIN)
    ):
        raise no_compiler(machine)
    require_installed_numpy_fits(variant, machine, request)
    rebuild = _rebuild_request(request, variant, selection, constraints)
    missing = missing_requirements(variant, machine, constraints, sibling_requirements)
    return Plan(
        request=request,
        variant=variant,
        survey=survey,
        selection=selection,
        source=source,
        toolkit=_choose_toolkit(request, variant, survey, rebuild, optional=bool(selection.without_toolkit)),
        missing_requirements=with_preferences(missing, selection.preferred_requirements),
        jobs=request.jobs or fit_jobs(machine.resources, recipe.job_memory),
        constraints=tuple(constraints),
    )


def _choose_toolkit(
    request: Request, variant: Variant, survey: Survey, rebuild: Request, *, optional: bool
) -> ToolkitChoice:
    """Return the toolkit choice for the package. Raise if no toolkit can work.

    If a toolkit would work with one of the package's options disabled, the error also suggests that command.
    """
    try:
        return choose_toolkit(request, survey, rebuild, optional=optional)
    except UnsupportedError as error:
        fixes = [error.finding.remedy]
        for name, reduced_survey in _surveys_with_one_option_off(variant, survey):
            with contextlib.suppress(UnsupportedError):
                choose_toolkit(request, reduced_survey, rebuild, optional=optional)
                options = {**rebuild.options, name: False}
                fixes.append(
                    str(replace(rebuild, options=options, cuda=request.cuda, cuda_root=request.cuda_root))
                )
        error.finding = replace(error.finding, remedy="\nor ".join(fixes))
        raise


def _surveys_with_one_option_off(variant: Variant, survey: Survey) -> Iterator[tuple[str, Survey]]:
    """Yield (option name, survey) for each enabled option that makes the package need more of the toolkit.

    The survey describes the machine as it would be assessed with that option disabled.
    """
    for name in variant.options.public():
        if getattr(variant.options, name) is True:
            reduced = replace(variant, options=replace(variant.options, **{name: False}))
            reduced_survey = survey.for_needs(reduced.toolkit_needs)
            if reduced_survey.needs != survey.needs:
                yield name, reduced_survey


def fit_jobs(resources: Resources, memory: tuple[float, float]) -> int:
    """Return how many compile jobs the cores and the free memory allow.

    `memory` holds the GiB that the first job needs, and the GiB that each further job needs.
    """
    first_job, further_job = memory
    return max(1, min(resources.cores, 1 + int((resources.free_memory / GIB - first_job) // further_job)))


def _rebuild_request(
    request: Request, variant: Variant, selection: Selection, constraints: Sequence[Constraint]
) -> Request:
    """Return a request for the same package in the same environment, without --cuda or --cuda-root."""
    is_pinned = any(line.name == variant.recipe.distribution for line in constraints)
    return Request(
        request.package,
        variant.options.given(),
        version=variant.version if is_pinned else selection.version or request.version,
        source=request.source,
        sha256=request.sha256,
        python=request.python,
        create=request.create,
        python_version=request.python_version,
        compiler=None if request.compiler == AUTO else request.compiler,
    )


def _version_of_source(source: Source, wanted: str | None, recipe: Recipe) -> str:
    """Return the version of a --source. Raise if the version is unknown or contradicts --version."""
    version = source.version or wanted
    if not version or not same_version(version, version):
        raise UsageError(
            Code.BAD_USAGE, "gpubuild cannot tell which release --source contains", remedy="add --version V"
        )
    versions = version_range(wanted) if wanted else None
    if wanted and not (version in versions if versions else same_version(wanted, version)):
        summary = f"--source contains {recipe.title} {version}, not {wanted}"
        raise UsageError(Code.BAD_USAGE, summary, remedy="leave out --version")
    return version


def same_version(one: str, other: str) -> bool:
    try:
        return Version(one) == Version(other)
    except InvalidVersion:
        return False


def _require_cpython(machine: Machine, request: Request) -> None:
    target = machine.target
    if target.platform in ("win32", "win-arm64"):
        raise UnsupportedError(
            Code.PYTHON_UNSUPPORTED,
            f"{target.python} is for {target.platform}, but CUDA needs a 64-bit x86 Python",
            remedy=f"{request.elsewhere()}\nor name a 64-bit Python with --python",
        )
    if target.implementation != "cpython" or target.free_threaded:
        kind = "a free-threaded build" if target.free_threaded else target.implementation
        raise UnsupportedError(
            Code.PYTHON_UNSUPPORTED,
            f"{target.python} is {kind}, which gpubuild does not support",
            remedy=f"{request.elsewhere()}\nor name an ordinary CPython with --python",
        )
