"""The plan of a build: all that will be done, decided before anything is downloaded or changed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.request import BuildRequest, command_line
from gpubuild.inspect.compilers import Compiler
from gpubuild.inspect.distributions import unmet
from gpubuild.inspect.machine import Machine
from gpubuild.inspect.resources import GIB, Resources
from gpubuild.plan.release import choose_release, patches_for
from gpubuild.plan.toolkit import ToolkitChoice, choose_toolkit, host_compiler_for
from gpubuild.recipe import Patch, Recipe, Release, Settings

# Measured on template-heavy C++: the largest unit takes up to 1.1 GB, and the others about half that.
_FIRST_JOB_MEMORY = int(1.2 * GIB)
_FURTHER_JOB_MEMORY = int(0.6 * GIB)


@dataclass(frozen=True)
class Source:
    version: str
    # Of the archive, or of the tree for a checkout.
    sha256: str
    # Set for --source, which has to be unpacked before its version is known.
    tree: Path | None = None
    release: Release | None = None


@dataclass(frozen=True)
class Plan:
    request: BuildRequest
    recipe: Recipe
    facts: Machine
    settings: Settings
    source: Source
    patches: tuple[Patch, ...]
    toolkit: ToolkitChoice
    missing_requirements: tuple[str, ...]
    jobs: int

    @property
    def title(self) -> str:
        return f"{self.recipe.title} {self.recipe.label(self.source.version, self.settings)}"

    @property
    def compiler(self) -> Compiler:
        return _require_compiler(self.facts)

    def host_compiler(self, version: CudaVersion | None) -> Compiler:
        for_nvcc = (
            host_compiler_for(version, self.facts.compilers) if version and self.facts.needs.nvcc else None
        )
        return for_nvcc or self.compiler


def make_plan(
    request: BuildRequest,
    recipe: Recipe,
    settings: Settings,
    facts: Machine,
    own_source: Source | None = None,
) -> Plan:
    if refusal := recipe.refusal(request, settings, facts):
        raise refusal
    source = own_source
    if source is None:
        release = choose_release(recipe, settings, request.version, facts.target)
        source = Source(release.version, release.sha256, release=release)
    _require_cpython(facts)
    if not request.download_only:
        _require_compiler(facts)
        _require_python_headers(facts)
    command = command_line(*build_words(request, recipe, settings), python=request.python)
    return Plan(
        request=request,
        recipe=recipe,
        facts=facts,
        settings=settings,
        source=source,
        patches=patches_for(recipe, source.version, settings),
        toolkit=choose_toolkit(request, facts, command),
        missing_requirements=_missing(recipe.requirements(source.version), request.constraints, facts),
        jobs=request.jobs or fit_jobs(facts.resources),
    )


def build_words(request: BuildRequest, recipe: Recipe, settings: Settings) -> list[str]:
    """The words after `gpubuild` that ask for the same package again, less the choice of toolkit."""
    chosen = {"--version": request.version, "--source": request.source, "--sha256": request.sha256}
    return [recipe.name, *recipe.flags(settings), *(w for flag, v in chosen.items() if v for w in (flag, v))]


def fit_jobs(resources: Resources) -> int:
    further = (resources.free_memory - _FIRST_JOB_MEMORY) // _FURTHER_JOB_MEMORY
    return max(1, min(resources.cores, 1 + further))


def _missing(requirements: Iterable[str], constraints: Iterable[str], facts: Machine) -> tuple[str, ...]:
    missing = [Requirement(text) for text in unmet(requirements, facts.distributions, facts.target)]
    for constraint in map(Requirement, constraints):
        for requirement in missing:
            if requirement.name == constraint.name:
                requirement.specifier &= constraint.specifier
    return tuple(map(str, missing))


def _require_compiler(facts: Machine) -> Compiler:
    if facts.compilers.default:
        return facts.compilers.default
    fixes = [
        "sudo apt install g++   (Fedora, RHEL: sudo dnf install gcc-c++)",
        "or point CXX at one that works",
    ]
    if facts.target.is_conda:
        fixes.insert(1, "or, without root: conda install -c conda-forge cxx-compiler")
    raise UnsupportedError(
        "host-compiler-missing", "there is no C++ compiler", facts.compilers.trouble, "\n".join(fixes)
    )


def _require_cpython(facts: Machine) -> None:
    target = facts.target
    if target.implementation != "cpython" or target.free_threaded:
        kind = "a free-threaded build" if target.free_threaded else target.implementation
        raise UnsupportedError(
            "python-unsupported",
            f"{target.python} is {kind}",
            remedy="make an environment with an ordinary CPython, and name it with --python",
        )


def _require_python_headers(facts: Machine) -> None:
    target = facts.target
    if not facts.has_python_headers:
        name = f"python{target.short_version}"
        raise UnsupportedError(
            "python-headers-missing",
            f"the headers of Python {target.short_version} are not installed",
            f"there is no Python.h in {target.include}",
            f"sudo apt install {name}-dev   (Fedora, RHEL: sudo dnf install {name}-devel)",
        )
