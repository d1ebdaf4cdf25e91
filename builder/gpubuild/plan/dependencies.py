"""Decides which dependencies have to be added or replaced, within the project's constraints."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core.codes import Code
from gpubuild.core.errors import ConflictError, UnsupportedError, UsageError
from gpubuild.core.request import Request
from gpubuild.inspect.distributions import applies, fits, unmet
from gpubuild.inspect.machine import Machine
from gpubuild.plan.variant import Variant
from gpubuild.project.model import Constraint, allowed_versions
from gpubuild.recipe.base import Recipe
from gpubuild.recipe.rows import Release


def conflict(
    summary: str, lines: Iterable[object], other_fix: str = "", change_to: str = ""
) -> UnsupportedError:
    """Return the error for a conflict with the project's requirement `lines`.

    The error's remedy tells the user to change the requirement line, and offers `other_fix` as an
    alternative.
    """
    new_line = f" to {change_to}" if change_to else ""
    change = f"change that line{new_line}; if it is in a lock file, regenerate the file"
    return ConflictError(summary, "\n".join(map(str, lines)), "\nor ".join(filter(None, [change, other_fix])))


def require_readable(names: Collection[str], constraints: Sequence[Constraint]) -> None:
    """Raise if gpubuild could not parse a requirement line of the project about any of the named packages."""
    for line in constraints:
        if line.problem and line.name in names:
            summary = f"gpubuild cannot understand the requirement for {line.name} at {line.place}"
            raise UsageError(
                Code.BAD_CONFIGURATION, summary, f"{line.text}\n{line.problem}", "correct that line"
            )


def require_source_allowed(recipe: Recipe, release: Release, constraints: Sequence[Constraint]) -> None:
    """Raise if the project does not allow building from the release's official source archive.

    The archive is not allowed if the project lists only other hashes for the package. It is also not allowed
    if the project lists no hashes and takes the package from a custom index.
    """
    lines = [line for line in constraints if line.name == recipe.distribution]
    with_hashes = [line for line in lines if line.hashes]
    if pinned_wheel(recipe, lines):
        return
    if mismatched := [line for line in with_hashes if f"sha256:{release.sha256}" not in line.hashes]:
        raise UnsupportedError(
            Code.HASH_MISMATCH,
            f"the project's hashes do not match the source archive of {recipe.title} {release.version}",
            f"{mismatched[0]}\nthe source archive has sha256:{release.sha256}",
            "if you want that release, add its hash to the line\nor build your own archive with --source",
        )
    if private := [line for line in lines if line.index and not with_hashes]:
        summary = f"the project takes {recipe.title} from its own index, whose copy may be modified"
        raise conflict(summary, private, "download that copy's source, and build it with --source")


def pinned_wheel(recipe: Recipe, constraints: Sequence[Constraint]) -> Constraint | None:
    """Return the requirement line that pins the package to a portable wheel, or None.

    Such a requirement line has a version with a local label, as in `NAME==1.0+cu129`.
    """
    lines = (constraint for constraint in constraints if constraint.name == recipe.distribution)
    return next(
        (
            line
            for line in lines
            if any("+" in part.version and part.operator != "!=" for part in line.specifier)
        ),
        None,
    )


def require_pin_matches(pin: Constraint, request: Request, variant: Variant) -> None:
    """Raise if the request asks for a build that differs from the pinned portable wheel.

    The wheel's local version, such as cu129.gl, must contain the requested CUDA version and options.
    """
    cuda = request.cuda_version
    requested_tags = [f"cu{cuda.major}{cuda.minor}"] if cuda else []
    requested_tags += set(variant.options.local_version()) - set(variant.recipe.options().local_version())
    pinned_tags = re.split("[.,]", pin.requirement.partition("+")[2])
    if (
        request.force
        or request.cuda_root
        or request.compiler
        or request.source
        or set(requested_tags) - set(pinned_tags)
    ):
        summary = (
            f"the project pins a portable wheel of {variant.recipe.title} that your options do not match"
        )
        raise conflict(summary, [pin], "leave out those options")


def within_constraints(machine: Machine, recipe: Recipe, constraints: Sequence[Constraint]) -> Machine:
    """Return a copy of `machine` that omits each installed distribution whose version the project forbids.

    The planner then treats those distributions as missing, and installs an allowed version. The recipe's
    package, and the packages in `recipe.needs`, are never omitted.
    """
    outdated = {
        line.name
        for line in constraints
        if line.name in machine.distributions
        and line.name not in (recipe.distribution, *(need.name for need in recipe.needs))
        and not fits(machine.distributions[line.name].version, Requirement(line.requirement))
    }
    kept = {
        name: distribution for name, distribution in machine.distributions.items() if name not in outdated
    }
    return replace(machine, distributions=kept)


def require_installed_numpy_fits(variant: Variant, machine: Machine, request: Request) -> None:
    """Raise if the package does not support the installed NumPy version.

    gpubuild does not replace NumPy to match a package, because that could break other compiled extensions.
    """
    numpy = machine.distributions.get("numpy")
    for requirement in map(Requirement, variant.requires):
        if numpy and requirement.name == "numpy" and not fits(numpy.version, requirement):
            package = f"{variant.recipe.title} {variant.version}"
            installer = "conda" if machine.target.is_conda else "pip"
            raise UnsupportedError(
                Code.NUMPY_MISMATCH,
                f"{package} does not work with NumPy {numpy.version}, and gpubuild never changes your NumPy",
                f"it needs {requirement}",
                f"{request.elsewhere()}\n"
                f"or, if nothing here needs NumPy {numpy.version}: `{installer} install '{requirement}'`",
            )


def with_preferences(missing: Sequence[str], preferred: Sequence[str]) -> tuple[str, ...]:
    """Return the `missing` requirements, each narrowed to the `preferred` versions of the same package.

    A requirement is left unchanged if it allows none of the preferred versions.
    """
    requirements = [Requirement(text) for text in missing]
    for requirement, preference in itertools.product(requirements, map(Requirement, preferred)):
        narrowed = requirement.specifier & preference.specifier
        if requirement.name == preference.name and not narrowed.is_unsatisfiable():
            requirement.specifier = narrowed
    return tuple(map(str, requirements))


def missing_requirements(
    variant: Variant,
    machine: Machine,
    constraints: Sequence[Constraint],
    sibling_requirements: Iterable[str] = (),
) -> tuple[str, ...]:
    """Return the package's requirements that the environment does not meet.

    Each requirement is narrowed to the versions that the project's `constraints` allow, and that
    `sibling_requirements` (the requirements of the command's other packages) allow.
    """
    missing = [Requirement(text) for text in unmet(variant.requires, machine.distributions, machine.target)]
    for requirement in missing:
        name = canonicalize_name(requirement.name)
        if lines := [line for line in constraints if line.name == name]:
            _narrow(requirement, variant.recipe, lines, machine)
        for other in map(Requirement, sibling_requirements):
            if other.name == name:
                requirement.specifier &= other.specifier
    return tuple(map(str, missing))


def _narrow(requirement: Requirement, recipe: Recipe, lines: Sequence[Constraint], machine: Machine) -> None:
    """Narrow `requirement` in place to the versions that the project and the installed packages allow."""
    name, allowed = lines[0].name, allowed_versions(lines)
    if allowed.is_unsatisfiable():
        raise conflict(f"the constraints on {name} contradict each other", lines)
    dependents = {
        f"the installed {distribution.name} {distribution.version}": dependency.specifier
        for distribution in machine.distributions.values()
        if distribution.name != recipe.distribution
        for dependency in distribution.requirements()
        if canonicalize_name(dependency.name) == name and applies(dependency, machine.target)
    }
    for dependent, needed in {recipe.title: requirement.specifier, **dependents}.items():
        allowed &= needed
        if allowed.is_unsatisfiable():
            other_fix = (
                ""
                if dependent == recipe.title
                else f"first replace {dependent} with a version that works with that line"
            )
            summary = f"{dependent} needs {name}{needed}, which the project does not allow"
            raise conflict(summary, lines, other_fix, change_to=f"{name}{needed}")
    requirement.specifier = allowed
