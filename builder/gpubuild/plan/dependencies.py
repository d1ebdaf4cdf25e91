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
    change = f"change that line{f' to {change_to}' if change_to else ''}; if it is in a lock, lock again"
    return ConflictError(summary, "\n".join(map(str, lines)), "\nor ".join(filter(None, [change, other_fix])))


def require_readable(names: Collection[str], constraints: Sequence[Constraint]) -> None:
    """Raise if a line about one of these packages could not be read."""
    for line in constraints:
        if line.problem and line.name in names:
            summary = f"{line.place} is about {line.name}, and gpubuild cannot follow it"
            raise UsageError(
                Code.BAD_CONFIGURATION, summary, f"{line.text}\n{line.problem}", "correct that line"
            )


def require_release_is_meant(recipe: Recipe, release: Release, constraints: Sequence[Constraint]) -> None:
    """Raise unless the project's hashes and indexes allow the release's own source archive."""
    own = [line for line in constraints if line.name == recipe.distribution]
    with_hashes = [line for line in own if line.hashes]
    if pinned_wheel(recipe, own):
        return
    if wrong := [line for line in with_hashes if f"sha256:{release.sha256}" not in line.hashes]:
        raise UnsupportedError(
            Code.HASH_MISMATCH,
            f"the project's hashes do not include that of the source of {recipe.title} {release.version}",
            f"{wrong[0]}\nthe source archive has sha256:{release.sha256}",
            "if you mean that release, add its hash to the line\nor build your own archive with --source",
        )
    if private := [line for line in own if line.index and not with_hashes]:
        summary = f"the project takes {recipe.title} from an index of its own, which may have a changed copy"
        raise conflict(summary, private, "download that copy's source, and build it with --source")


def pinned_wheel(recipe: Recipe, constraints: Sequence[Constraint]) -> Constraint | None:
    """A constraint that only one portable wheel meets, as a lock records it."""
    own = (each for each in constraints if each.name == recipe.distribution)
    return next((c for c in own if any("+" in p.version and p.operator != "!=" for p in c.specifier)), None)


def require_pin_suits(pin: Constraint, request: Request, variant: Variant) -> None:
    """The words of a pinned wheel's version must be what the request asks for."""
    cuda = request.cuda_version
    asked = [f"cu{cuda.major}{cuda.minor}"] if cuda else []
    asked += set(variant.options.local_version()) - set(variant.recipe.options().local_version())
    words = re.split("[.,]", pin.requirement.partition("+")[2])
    if request.force or request.cuda_root or request.compiler or request.source or set(asked) - set(words):
        summary = (
            f"the project pins a portable wheel of {variant.recipe.title}, and the options ask for another"
        )
        raise conflict(summary, [pin], "leave out those options")


def within_constraints(machine: Machine, recipe: Recipe, constraints: Sequence[Constraint]) -> Machine:
    """The machine, less the installed versions that the project does not allow. They count as missing."""
    outdated = {
        each.name
        for each in constraints
        if each.name in machine.distributions
        and each.name not in (recipe.distribution, *(need.name for need in recipe.needs))
        and not fits(machine.distributions[each.name].version, Requirement(each.requirement))
    }
    kept = {name: found for name, found in machine.distributions.items() if name not in outdated}
    return replace(machine, distributions=kept)


def require_installed_numpy_fits(variant: Variant, machine: Machine, request: Request) -> None:
    """Raise if the package needs another NumPy. Replacing it could break any other extension module."""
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
                f"or, if nothing here needs NumPy {numpy.version}: {installer} install '{requirement}'",
            )


def with_preferences(missing: Sequence[str], preferred: Sequence[str]) -> tuple[str, ...]:
    """Narrow each missing requirement to the preferred versions, if it allows any of them."""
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
    """Return the requirements to install, narrowed to suit the project and the other packages."""
    missing = [Requirement(text) for text in unmet(variant.requires, machine.distributions, machine.target)]
    for requirement in missing:
        name = canonicalize_name(requirement.name)
        if stated := [each for each in constraints if each.name == name]:
            _narrow(requirement, variant.recipe, stated, machine)
        for other in map(Requirement, sibling_requirements):
            if other.name == name:
                requirement.specifier &= other.specifier
    return tuple(map(str, missing))


def _narrow(requirement: Requirement, recipe: Recipe, stated: Sequence[Constraint], machine: Machine) -> None:
    """To what the project allows, and what breaks no other installed package."""
    name, allowed = stated[0].name, allowed_versions(stated)
    if allowed.is_unsatisfiable():
        raise conflict(f"the constraints on {name} contradict each other", stated)
    users = {
        f"the installed {found.name} {found.version}": each.specifier
        for found in machine.distributions.values()
        if found.name != recipe.distribution
        for each in found.requirements()
        if canonicalize_name(each.name) == name and applies(each, machine.target)
    }
    for user, needed in {recipe.title: requirement.specifier, **users}.items():
        allowed &= needed
        if allowed.is_unsatisfiable():
            other_fix = "" if user == recipe.title else f"first replace {user} with one that suits it"
            summary = f"{user} needs {name}{needed}, which the project rules out"
            raise conflict(summary, stated, other_fix, change_to=f"{name}{needed}")
    requirement.specifier = allowed
