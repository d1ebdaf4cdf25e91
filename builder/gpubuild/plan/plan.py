"""The plan for one package with one set of options. plan/steps.py combines plans into a command's steps."""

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
    require_release_is_meant,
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
    # Empty until the plan is made, for a --source that does not tell.
    version: str
    # Of the archive, or of the tree for a checkout.
    sha256: str
    # Set for --source, which has to be unpacked before its version is known.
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
    # Whether the wheel is for other machines, so that nothing of this one may shape it.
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
        """None for a package that compiles nothing, and until one has been obtained."""
        return self.machine.compilers.default if self.recipe.compiles else None

    @property
    def rebuild_request(self) -> Request:
        return _rebuild_request(self.request, self.variant, self.selection, self.constraints)

    @property
    def supplement(self) -> Plan | None:
        """The plan for the selection's `supplement`, if the recipe has such a source of this release."""
        if self.selection.supplement is None:
            return None
        variant = replace(self.variant, options=self.selection.supplement)
        for release in variant.releases:
            if same_version(release.version, self.source.version):
                return replace(self, variant=variant, source=Source.of(release), selection=Selection())
        return None

    @property
    def evicted_copies(self) -> tuple[Copy, ...]:
        """The copies in the user site that --evict-user-site moves aside."""
        in_user_site = (copy for copy in self.survey.copies if copy.place == "user site")
        return tuple(in_user_site) if self.request.evict_user_site else ()

    @property
    def pinned_wheel(self) -> Constraint | None:
        return pinned_wheel(self.recipe, self.constraints)

    def recipe_context(self, toolkit: CudaToolkit, *, in_place: bool = True) -> PlanContextImpl:
        """Return what the recipe's `configure` and `local_files` hooks are given."""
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
    source, wanted = own_source, selection.version or request.version
    dependencies = [canonicalize_name(Requirement(text).name) for text in variant.requires]
    require_readable([recipe.distribution, *dependencies], constraints)
    if source is None:
        release = choose_release(variant, replace(request, version=wanted), machine.target, constraints)
        require_release_is_meant(recipe, release, constraints)
        source = Source.of(release)
    else:
        source = replace(source, version=_version_of_own(source, wanted, recipe))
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
    again = _rebuild_request(request, variant, selection, constraints)
    missing = missing_requirements(variant, machine, constraints, sibling_requirements)
    return Plan(
        request=request,
        variant=variant,
        survey=survey,
        selection=selection,
        source=source,
        toolkit=_choose_toolkit(request, variant, survey, again, optional=bool(selection.without_toolkit)),
        missing_requirements=with_preferences(missing, selection.preferred_requirements),
        jobs=request.jobs or fit_jobs(machine.resources, recipe.job_memory),
        constraints=tuple(constraints),
    )


def _choose_toolkit(
    request: Request, variant: Variant, survey: Survey, again: Request, *, optional: bool
) -> ToolkitChoice:
    """Choose the toolkit. If none fits, add to the remedy each option whose removal would let one fit."""
    try:
        return choose_toolkit(request, survey, again, optional=optional)
    except UnsupportedError as error:
        fixes = [error.finding.remedy]
        for name, lesser_survey in _surveys_with_one_option_off(variant, survey):
            with contextlib.suppress(UnsupportedError):
                choose_toolkit(request, lesser_survey, again, optional=optional)
                options = {**again.options, name: False}
                fixes.append(
                    str(replace(again, options=options, cuda=request.cuda, cuda_root=request.cuda_root))
                )
        error.finding = replace(error.finding, remedy="\nor ".join(fixes))
        raise


def _surveys_with_one_option_off(variant: Variant, survey: Survey) -> Iterator[tuple[str, Survey]]:
    """Yield each enabled switch that needs parts of CUDA, with the survey as it would be without them."""
    for name in variant.options.public():
        if getattr(variant.options, name) is True:
            lesser = replace(variant, options=replace(variant.options, **{name: False}))
            lesser_survey = survey.for_needs(lesser.toolkit_needs)
            if lesser_survey.needs != survey.needs:
                yield name, lesser_survey


def fit_jobs(resources: Resources, memory: tuple[float, float]) -> int:
    first, each_other = memory
    return max(1, min(resources.cores, 1 + int((resources.free_memory / GIB - first) // each_other)))


def _rebuild_request(
    request: Request, variant: Variant, selection: Selection, constraints: Sequence[Constraint]
) -> Request:
    """Return the request for the same package in the same environment, without the choice of toolkit."""
    is_held = any(each.name == variant.recipe.distribution for each in constraints)
    return Request(
        request.package,
        variant.options.given(),
        version=variant.version if is_held else selection.version or request.version,
        source=request.source,
        sha256=request.sha256,
        python=request.python,
        create=request.create,
        python_version=request.python_version,
        compiler=None if request.compiler == AUTO else request.compiler,
    )


def _version_of_own(source: Source, wanted: str | None, recipe: Recipe) -> str:
    version = source.version or wanted
    if not version or not same_version(version, version):
        raise UsageError(
            Code.BAD_USAGE, "--source does not tell which release it holds", remedy="add --version V"
        )
    versions = version_range(wanted) if wanted else None
    if wanted and not (version in versions if versions else same_version(wanted, version)):
        summary = f"--source holds {recipe.title} {version}, not {wanted}"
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
            f"{target.python} is for {target.platform}, and CUDA is for 64-bit x86 programs",
            remedy=f"{request.elsewhere()}\nor name a 64-bit Python with --python",
        )
    if target.implementation != "cpython" or target.free_threaded:
        kind = "a free-threaded build" if target.free_threaded else target.implementation
        raise UnsupportedError(
            Code.PYTHON_UNSUPPORTED,
            f"{target.python} is {kind}",
            remedy=f"{request.elsewhere()}\nor name an ordinary CPython with --python",
        )
