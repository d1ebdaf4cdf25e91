"""The planner: decides, for every package of a command, whether to keep it or how to build it.

It downloads nothing and changes nothing. Install, --dry-run, --download-only, `sync`, `wheel` and `explain`
all use the steps that it returns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from packaging.requirements import Requirement

from gpubuild.core.codes import Code
from gpubuild.core.errors import ConflictError, GpubuildError, UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.request import Request
from gpubuild.inspect.machine import Survey
from gpubuild.plan.context import SelectContextImpl
from gpubuild.plan.dependencies import within_constraints
from gpubuild.plan.plan import Plan, Source, make_plan
from gpubuild.plan.portable import portable_plan
from gpubuild.plan.toolkit import Order, choice_for_bundle, choose_toolkit
from gpubuild.plan.view import expected_toolkit
from gpubuild.plan.wanted import Wanted
from gpubuild.project.model import Constraint
from gpubuild.recipe.contexts import Selection


class Goal(Enum):
    # Build for the target environment.
    INSTALL = auto()
    # Gather the files for the same build on a machine that has no network.
    BUNDLE = auto()
    # Build a wheel for any machine.
    PORTABLE = auto()


@dataclass(frozen=True)
class InstalledCheck:
    """The result of checking whether the installed copy already matches a plan."""

    is_up_to_date: bool = False
    # Findings to report about the installed copy.
    notes: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Facts:
    """What the planner needs to know about one package on this machine."""

    survey: Survey
    constraints: tuple[Constraint, ...] = ()
    # The unpacked --source.
    own_source: Source | None = None
    # Whether gpubuild's last build is installed, and nothing that it depends on has changed.
    is_intact: bool = False
    # Checks the installed copy against a plan. This is the only fact that depends on a plan, so it is a
    # function. It reads the environment, and may import the installed copy.
    check_installed: Callable[[Plan], InstalledCheck] = lambda plan: InstalledCheck()


class SharedCuda(NamedTuple):
    """A condition on a build: the named dependency must have been built with this CUDA version."""

    dependency: str
    version: str | None


@dataclass(frozen=True)
class Candidate:
    """One possible way to build a package. It consists of a plan and one particular toolkit."""

    plan: Plan
    # Whether the environment already has what the plan would install.
    is_installed: bool = False
    notes: tuple[Finding, ...] = ()
    # Whether to build without a host compiler for nvcc, so that NVRTC compiles all kernels.
    skips_host_compiler: bool = False
    # If set, the candidate is valid only once the dependency has been built with that CUDA version.
    shared_cuda: SharedCuda | None = None

    @property
    def order(self) -> Order | None:
        """The toolkit parts that this build must download, or None if it downloads no toolkit parts."""
        return next(iter(self.plan.toolkit.orders), None)

    @property
    def cuda(self) -> str | None:
        return str(expected_toolkit(self.plan).version or "") or None

    @property
    def downloads_host_compiler(self) -> bool:
        return not self.skips_host_compiler and self.plan.lacks_host_compiler(expected_toolkit(self.plan))


@dataclass(frozen=True)
class Keep:
    """A step that changes nothing, because the installed copy already matches the request."""

    wanted: Wanted
    candidate: Candidate


@dataclass(frozen=True)
class Build:
    """A step that builds a package. It lists several ways to build, and the first one that works is used."""

    wanted: Wanted
    candidates: tuple[Candidate, ...]
    # Why each of the recipe's other selections cannot work on this machine.
    refusals: tuple[Finding, ...] = ()


Step = Keep | Build


def plan_builds(
    packages: Sequence[Wanted], facts: Mapping[str, Facts], goal: Goal = Goal.INSTALL
) -> list[Step]:
    """Return a step for each package, in order. Raise GpubuildError if any of them cannot be built."""
    planner = _Planner(packages, facts, goal)
    for package in packages:
        if package.needed_by:
            # Check the requested package first. Its error is more useful than an error about its dependency.
            planner.require_plannable(package.needed_by)
        if planner.needs_a_step(package):
            planner.add_step(package)
    return list(planner.steps.values())


def plans_for(
    package: Wanted, facts: Facts, goal: Goal = Goal.INSTALL, sibling_requirements: Sequence[str] = ()
) -> tuple[list[Plan], list[GpubuildError]]:
    """Return the plans that can work for the package, and an error for each plan that cannot.

    One plan is tried for each `Selection` (a way to build the package) that the recipe offers. If no plan can
    work, raise the first error.
    """
    recipe, request = package.recipe, package.request
    machine = within_constraints(facts.survey.machine, recipe, facts.constraints)
    survey = replace(facts.survey, machine=machine)
    previous = recipe.options.from_stored(package.last_build.settings) if package.last_build else None
    make_one_plan = portable_plan if goal is Goal.PORTABLE else make_plan
    inputs = (facts.own_source, sibling_requirements, facts.constraints)
    plans, refusals = [], []
    for selection in recipe.select(SelectContextImpl(survey, package.variant.options, request, previous)):
        # A portable wheel's content must not depend on what a mirror happens to have.
        if selection.is_temporary and goal is Goal.PORTABLE:
            continue
        variant = replace(package.variant, options=selection.options or package.variant.options)
        try:
            plans.append(
                make_one_plan(request, variant, survey.for_needs(variant.toolkit_needs), selection, *inputs)
            )
        except GpubuildError as error:
            refusals.append(error)
    if not plans:
        raise refusals[0]
    return plans, refusals


def plan_toolkit_only(package: Wanted, survey: Survey) -> Build:
    """Return a step that only provides CUDA's libraries, for a copy that gpubuild did not build."""
    request, version = package.request, package.recipe.releases[0].version
    toolkit = choose_toolkit(request, survey, request, optional=False)
    variant = replace(package.variant, version=version)
    plan = Plan(request, variant, survey, Selection(), Source(version, ""), toolkit, (), jobs=1)
    return Build(package, tuple(_one_for_each_toolkit(plan)))


class _Planner:
    """Collects the steps of a command. A package must be added after the packages that it depends on."""

    def __init__(self, packages: Sequence[Wanted], facts: Mapping[str, Facts], goal: Goal) -> None:
        self.packages = {package.recipe.name: package for package in packages}
        self.steps: dict[str, Step] = {}
        self._facts, self._goal = facts, goal

    def needs_a_step(self, package: Wanted) -> bool:
        """Return whether the planner must add a step for the package.

        A package that the user requested always gets a step. A dependency gets no step if gpubuild has
        already installed it with the requested CUDA version, and its files are intact. With --no-install, a
        dependency never gets a step, so it must already be installed.
        """
        request, facts, last = package.request, self._facts[package.recipe.name], package.last_build
        if package.needed_by is None or self._goal is not Goal.INSTALL:
            return True
        if not request.install:
            self._require_installed(package)
            return False
        if not (last and facts.is_intact):
            return True
        if request.cuda_root:
            given = facts.survey.toolkits[-1].version if facts.survey.toolkits else None
            return last.cuda.partition(".")[0] != str(given.major if given else "")
        return bool(request.cuda) and str(request.cuda_version) != last.cuda

    def require_plannable(self, name: str) -> None:
        self._plans_with(self.packages[name], cuda=None)

    def add_step(self, package: Wanted) -> None:
        """Add the step that keeps or builds the package. Raise if the package cannot be built.

        A dependency's CUDA version is not final until the dependency is built. So the package gets candidates
        for each CUDA version that the dependency may use. If the package cannot use one of those versions,
        the dependency's candidates with that version are removed.
        """
        candidates: list[Candidate] = []
        refusals: list[GpubuildError] = []
        for version, shared in self._cuda_choices(package):
            try:
                plans, refused = self._plans_with(package, version)
            except GpubuildError as error:
                plans, refused = [], [error]
            refusals += refused
            candidates += [replace(candidate, shared_cuda=shared) for candidate in self._candidates(plans)]
        if not candidates:
            raise refusals[0]
        usable = {candidate.shared_cuda for candidate in candidates if candidate.shared_cuda}
        if usable:
            self._limit_dependency_to(usable)

        first = candidates[0]
        if first.is_installed and len(usable) <= 1 and not package.request.wheel_dir:
            self.steps[package.recipe.name] = Keep(package, first)
        else:
            findings = tuple(error.finding for error in refusals)
            self.steps[package.recipe.name] = Build(package, tuple(candidates), findings)

    def _plans_with(self, package: Wanted, cuda: str | None) -> tuple[list[Plan], list[GpubuildError]]:
        """Call `plans_for` with CUDA version `cuda`, unless the package's request names a CUDA version."""
        with_cuda = replace(package, request=replace(package.request, cuda=package.request.cuda or cuda))
        facts = self._facts[package.recipe.name]
        return plans_for(with_cuda, facts, self._goal, self._sibling_requirements(package))

    def _candidates(self, plans: Sequence[Plan]) -> list[Candidate]:
        """Return the possible ways to build the package from these plans, best first.

        If the installed copy already matches one of the plans, normally only that plan is used, so that
        nothing is rebuilt. But if that plan was only a temporary fallback (`Selection.is_temporary`), the
        better plans are tried first.
        """
        candidates: list[Candidate] = []
        for plan in plans:
            check = self._facts[plan.recipe.name].check_installed(plan)
            if check.is_up_to_date:
                toolkit = replace(
                    plan.toolkit, orders=() if plan.toolkit.installed else plan.toolkit.orders[:1]
                )
                installed = Candidate(replace(plan, toolkit=toolkit), is_installed=True, notes=check.notes)
                return [*(candidates if plan.selection.is_temporary else []), installed]
            if self._goal is Goal.INSTALL and plan.request.install:
                _require_no_pinned_wheel(plan)
                plan = self._without_requirements_added_earlier(plan)
            if self._goal is Goal.BUNDLE:
                plan = replace(plan, toolkit=choice_for_bundle(plan.request, plan.survey, plan.toolkit))
            candidates += _one_for_each_toolkit(plan)
        return candidates

    def _cuda_choices(self, package: Wanted) -> list[tuple[str | None, SharedCuda | None]]:
        """Return the CUDA versions for which the package must be planned, as (version, condition) pairs.

        The version is None if the package's own request decides. Otherwise the package uses the same CUDA as
        one of its dependencies. The condition names that dependency, or is None if the dependency is already
        built.
        """
        if package.request.cuda or package.request.cuda_root:
            return [(None, None)]
        for need in package.variant.needs:
            step, needed = self.steps.get(need.name), self.packages.get(need.name)
            if isinstance(step, Build) and (need.shares_cuda or step.wanted.needed_by):
                versions = dict.fromkeys(candidate.cuda for candidate in step.candidates)
                return [(version, SharedCuda(need.name, version)) for version in versions]
            if need.shares_cuda and needed and needed.last_build:
                return [(needed.last_build.cuda or None, None)]
        return [(None, None)]

    def _limit_dependency_to(self, usable: set[SharedCuda]) -> None:
        """Remove the dependency's candidates whose CUDA version is not in `usable`."""
        name = next(iter(usable)).dependency
        step = self.steps[name]
        assert isinstance(step, Build)
        kept = tuple(candidate for candidate in step.candidates if SharedCuda(name, candidate.cuda) in usable)
        self.steps[name] = replace(step, candidates=kept)

    def _sibling_requirements(self, package: Wanted) -> list[str]:
        """Return the requirements of all the other packages in this command.

        A dependency that is installed for `package` must meet these requirements too.
        """
        others = [other.variant for other in self.packages.values() if other is not package]
        return [
            text for other in others for text in replace(other, version=other.releases[0].version).requires
        ]

    def _without_requirements_added_earlier(self, plan: Plan) -> Plan:
        earlier = [step.candidates[0].plan for step in self.steps.values() if isinstance(step, Build)]
        added = {
            Requirement(text).name
            for other in earlier
            if other.request.install
            for text in other.missing_requirements
        }
        missing = tuple(text for text in plan.missing_requirements if Requirement(text).name not in added)
        return replace(plan, missing_requirements=missing)

    def _require_installed(self, needed: Wanted) -> None:
        """Raise if a needed package is not installed, because --no-install forbids installing it."""
        if needed.recipe.distribution not in self._facts[needed.recipe.name].survey.machine.distributions:
            dependent = self.packages[str(needed.needed_by)].recipe
            summary = f"{dependent.title} needs {needed.recipe.title}, which is not installed"
            fix = Request(needed.recipe.name, python=needed.request.python)
            raise UnsupportedError(Code.NOT_INSTALLED_IN_THIS_ENV, summary, fix=fix)


def _one_for_each_toolkit(plan: Plan) -> Iterator[Candidate]:
    """Yield one way to build the package for each usable toolkit. The installed toolkit comes last.

    Some toolkits need a downloaded C++ compiler for nvcc. If the package can use NVRTC instead of nvcc, each
    such toolkit is yielded a second time without that compiler, in case the compiler's download fails.
    """
    choice = plan.toolkit
    choices = [replace(choice, installed=None, orders=(order,)) for order in choice.orders]
    if choice.installed:
        choices.append(replace(choice, orders=()))
    for toolkit in choices:
        candidate = Candidate(replace(plan, toolkit=toolkit))
        yield candidate
        other_kernel_compilers = set(plan.survey.needs.alternatives) - {
            "nvcc",
            *expected_toolkit(candidate.plan).missing,
        }
        if candidate.downloads_host_compiler and other_kernel_compilers:
            yield replace(candidate, skips_host_compiler=True)


def _require_no_pinned_wheel(plan: Plan) -> None:
    if pin := plan.pinned_wheel:
        raise ConflictError(
            f"the project pins a portable wheel of {plan.recipe.title}, which a local build would not match",
            str(pin),
            "install the wheel with the project's other packages, such as with `uv sync` or `pip install -r`",
        )
