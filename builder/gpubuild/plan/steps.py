"""The planner: decides, for every package of a command, whether to keep it or how to build it.

It downloads nothing and changes nothing. Install, --dry-run, --download-only, `sync`, `wheel` and `explain`
all use the steps that it returns.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from packaging.requirements import Requirement

from gpubuild.core.codes import Code
from gpubuild.core.errors import ConflictError, GpubuildError, UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.request import Request
from gpubuild.inspect.constraints import Constraint
from gpubuild.inspect.machine import Survey
from gpubuild.plan.context import SelectContextImpl
from gpubuild.plan.dependencies import within_constraints
from gpubuild.plan.plan import Plan, Source, make_plan
from gpubuild.plan.portable import portable_plan
from gpubuild.plan.toolkit import Order, choice_for_bundle, choose_toolkit
from gpubuild.plan.view import expected_toolkit
from gpubuild.plan.wanted import Wanted
from gpubuild.recipe.contexts import Selection


class Goal(Enum):
    # Build for the target environment.
    INSTALL = auto()
    # Gather the files for the same build on a machine that has no network.
    BUNDLE = auto()
    # Build a wheel for any machine.
    PORTABLE = auto()


@dataclass(frozen=True)
class Facts:
    """What the planner needs to know about one package on this machine."""

    survey: Survey
    constraints: tuple[Constraint, ...] = ()
    # The unpacked --source.
    own_source: Source | None = None
    # Whether gpubuild's last build is installed, and nothing that it depends on has changed.
    is_sound: bool = False
    # Given a plan, returns None unless the installed copy meets it. Then it returns the notes for the user.
    installed_meets: Callable[[Plan], tuple[Finding, ...] | None] = lambda plan: None


@dataclass(frozen=True)
class Candidate:
    """One way to build a package: a plan with exactly one toolkit."""

    plan: Plan
    # Whether the environment already has what the plan would install.
    is_installed: bool = False
    notes: tuple[Finding, ...] = ()
    # Whether to go on without a host compiler for nvcc, so that NVRTC compiles all kernels.
    skips_host_compiler: bool = False
    # A package that is built first, and the CUDA version that its build must have used.
    follows: tuple[str, str | None] | None = None

    @property
    def order(self) -> Order | None:
        """The parts of CUDA to download."""
        return next(iter(self.plan.toolkit.orders), None)

    @property
    def cuda(self) -> str | None:
        return str(expected_toolkit(self.plan).version or "") or None

    @property
    def downloads_host_compiler(self) -> bool:
        return not self.skips_host_compiler and self.plan.lacks_host_compiler(expected_toolkit(self.plan))


@dataclass(frozen=True)
class Keep:
    """The installed copy is what was requested."""

    wanted: Wanted
    candidate: Candidate


@dataclass(frozen=True)
class Build:
    """Build the first candidate whose inputs are available."""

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
            # A reason why the requested package cannot work comes before any about what it needs.
            planner.plans_with(planner.packages[package.needed_by], cuda=None)
        if planner.needs_a_step(package):
            planner.add_step(package)
    return list(planner.steps.values())


def plans_for(
    package: Wanted, facts: Facts, goal: Goal = Goal.INSTALL, sibling_requirements: Sequence[str] = ()
) -> tuple[list[Plan], list[GpubuildError]]:
    """Return a plan for each of the recipe's selections that can work, and why the others cannot."""
    recipe, request = package.recipe, package.request
    machine = within_constraints(facts.survey.machine, recipe, facts.constraints)
    survey = replace(facts.survey, machine=machine)
    previous = recipe.options.from_stored(package.last_build.settings) if package.last_build else None
    make = portable_plan if goal is Goal.PORTABLE else make_plan
    inputs = (facts.own_source, sibling_requirements, facts.constraints)
    plans, refusals = [], []
    for selection in recipe.select(SelectContextImpl(survey, package.variant.options, request, previous)):
        # A portable wheel's content must not depend on what a mirror happens to have.
        if selection.is_temporary and goal is Goal.PORTABLE:
            continue
        variant = replace(package.variant, options=selection.options or package.variant.options)
        try:
            plans.append(make(request, variant, survey.for_needs(variant.toolkit_needs), selection, *inputs))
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
    def __init__(self, packages: Sequence[Wanted], facts: Mapping[str, Facts], goal: Goal) -> None:
        self.packages = {package.recipe.name: package for package in packages}
        self.steps: dict[str, Step] = {}
        self._facts, self._goal = facts, goal

    def needs_a_step(self, package: Wanted) -> bool:
        """A package that is only needed is left alone if it is sound, and has the CUDA that was asked for."""
        request, facts, last = package.request, self._facts[package.recipe.name], package.last_build
        if package.needed_by is None or self._goal is not Goal.INSTALL:
            return True
        if not request.install:
            self._require_installed(package)
            return False
        if not (last and facts.is_sound):
            return True
        if request.cuda_root:
            given = facts.survey.toolkits[-1].version if facts.survey.toolkits else None
            return last.cuda.partition(".")[0] != str(given.major if given else "")
        return bool(request.cuda) and str(request.cuda_version) != last.cuda

    def add_step(self, package: Wanted) -> None:
        leader, versions = self._cuda_to_share(package)
        candidates: list[Candidate] = []
        refusals: list[GpubuildError] = []
        for version in versions:
            try:
                plans, refused = self.plans_with(package, version)
            except GpubuildError as error:
                plans, refused = [], [error]
            refusals += refused
            follows = (leader, version) if leader else None
            candidates += [replace(found, follows=follows) for found in self._candidates(plans)]
        if not candidates:
            raise refusals[0]
        if leader:
            self._limit_to_versions(leader, {candidate.follows for candidate in candidates})

        first, is_only_choice = candidates[0], len({candidate.follows for candidate in candidates}) == 1
        if first.is_installed and is_only_choice and not package.request.wheel_dir:
            self.steps[package.recipe.name] = Keep(package, first)
        else:
            findings = tuple(error.finding for error in refusals)
            self.steps[package.recipe.name] = Build(package, tuple(candidates), findings)

    def plans_with(self, package: Wanted, cuda: str | None) -> tuple[list[Plan], list[GpubuildError]]:
        """Return `plans_for` the package, with this CUDA version unless it has asked for its own."""
        with_cuda = replace(package, request=replace(package.request, cuda=package.request.cuda or cuda))
        facts = self._facts[package.recipe.name]
        return plans_for(with_cuda, facts, self._goal, self._sibling_requirements(package))

    def _candidates(self, plans: Sequence[Plan]) -> list[Candidate]:
        """Return the candidates for these plans, best first. The list ends at one that is installed."""
        candidates: list[Candidate] = []
        for plan in plans:
            notes = self._facts[plan.recipe.name].installed_meets(plan)
            if notes is not None:
                toolkit = replace(
                    plan.toolkit, orders=() if plan.toolkit.installed else plan.toolkit.orders[:1]
                )
                installed = Candidate(replace(plan, toolkit=toolkit), is_installed=True, notes=notes)
                return [*(candidates if plan.selection.is_temporary else []), installed]
            if self._goal is Goal.INSTALL and plan.request.install:
                _require_no_pinned_wheel(plan)
                plan = self._without_requirements_added_earlier(plan)
            if self._goal is Goal.BUNDLE:
                plan = replace(plan, toolkit=choice_for_bundle(plan.request, plan.survey, plan.toolkit))
            candidates += _one_for_each_toolkit(plan)
        return candidates

    def _cuda_to_share(self, package: Wanted) -> tuple[str | None, list[str | None]]:
        """Return the package whose build decides this package's CUDA, and the versions that it may use."""
        if package.request.cuda or package.request.cuda_root:
            return None, [None]
        for need in package.variant.needs:
            step, needed = self.steps.get(need.name), self.packages.get(need.name)
            if isinstance(step, Build) and (need.shares_cuda or step.wanted.needed_by):
                return need.name, list(dict.fromkeys(candidate.cuda for candidate in step.candidates))
            if need.shares_cuda and needed and needed.last_build:
                return None, [needed.last_build.cuda or None]
        return None, [None]

    def _limit_to_versions(self, leader: str, usable: set[tuple[str, str | None] | None]) -> None:
        """Drop the leader's candidates whose CUDA version the package that follows it cannot use."""
        step = self.steps[leader]
        assert isinstance(step, Build)
        kept = tuple(candidate for candidate in step.candidates if (leader, candidate.cuda) in usable)
        self.steps[leader] = replace(step, candidates=kept)

    def _sibling_requirements(self, package: Wanted) -> list[str]:
        """Return what the command's other packages require. A dependency that is added must suit them too."""
        others = [other.variant for other in self.packages.values() if other is not package]
        return [
            text for other in others for text in replace(other, version=other.releases[0].version).requires
        ]

    def _without_requirements_added_earlier(self, plan: Plan) -> Plan:
        earlier = [step.candidates[0].plan for step in self.steps.values() if isinstance(step, Build)]
        added = {
            Requirement(text).name for p in earlier if p.request.install for text in p.missing_requirements
        }
        missing = tuple(text for text in plan.missing_requirements if Requirement(text).name not in added)
        return replace(plan, missing_requirements=missing)

    def _require_installed(self, needed: Wanted) -> None:
        """With --no-install, nothing may be built into the environment first."""
        if needed.recipe.distribution not in self._facts[needed.recipe.name].survey.machine.distributions:
            dependent = self.packages[str(needed.needed_by)].recipe
            summary = f"{dependent.title} needs {needed.recipe.title}, which is not installed"
            fix = Request(needed.recipe.name, python=needed.request.python)
            raise UnsupportedError(Code.NOT_INSTALLED_IN_THIS_ENV, summary, fix=fix)


def _one_for_each_toolkit(plan: Plan) -> Iterator[Candidate]:
    """Yield a candidate for each toolkit that could be downloaded, and then for the installed toolkit."""
    choice = plan.toolkit
    choices = [replace(choice, installed=None, orders=(order,)) for order in choice.orders]
    choices += [replace(choice, orders=())] if choice.installed else []
    for toolkit in choices:
        candidate = Candidate(replace(plan, toolkit=toolkit))
        yield candidate
        other_compilers = set(plan.survey.needs.alternatives) - {
            "nvcc",
            *expected_toolkit(candidate.plan).missing,
        }
        if candidate.downloads_host_compiler and other_compilers:
            yield replace(candidate, skips_host_compiler=True)


def _require_no_pinned_wheel(plan: Plan) -> None:
    if pin := plan.pinned_wheel:
        raise ConflictError(
            f"the project pins a portable wheel of {plan.recipe.title}, which a build here would not be",
            str(pin),
            "install it as the project's other packages are, as with `uv sync` or `pip install -r`",
        )
