"""Chooses the Python version for --create, by checking which versions have wheels for a project's pins."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging import tags
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from gpubuild.core.errors import ConflictError
from gpubuild.plan.release import PYTHONS, python_to_create, why_unsupported
from gpubuild.plan.wanted import Wanted
from gpubuild.project.model import PYTHON, Constraint, Contents, Role, allowed_versions, allows_python

CHANGE_THE_LINES = (
    "change those lines; if they are in a lock file, change the project's requirements and regenerate it"
)
_UNSUPPORTED_PYTHONS = ("2.7", "3.4", "3.5", "3.6")


@dataclass(frozen=True)
class Offer:
    """One wheel or source archive that a package index offers."""

    version: Version
    # The wheel's tags, or an empty set for a source archive.
    wheel_tags: frozenset[tags.Tag]
    requires_python: str

    def allows(self, python: str) -> bool:
        return _allows(self.requires_python, python)

    def is_wheel_for(self, python: str) -> bool:
        return not self.wheel_tags.isdisjoint(_tags_for(python)) and self.allows(python)


def advice_on_pin(lines: Sequence[Constraint], offers: Sequence[Offer], python: str) -> str | None:
    """Return a message that names the pin with no wheel for Python X.Y, and the version to pin instead.

    Return None if the pinned version has a wheel, or if the package is normally built from source.
    """
    versions = set(allowed_versions(lines).filter({offer.version for offer in offers}))
    matching = [offer for offer in offers if offer.version in versions]
    if not offers or any(offer.is_wheel_for(python) for offer in matching):
        return None
    is_compiled = any(tag.platform in _platforms() for offer in matching for tag in offer.wheel_tags)
    if not is_compiled and any(not offer.wheel_tags and offer.allows(python) for offer in matching):
        return None
    exact = [line for line in lines if any(part.operator == "==" for part in line.specifier)]
    shown = " and ".join(map(str, exact or [line for line in lines if line.specifier] or lines[:1]))
    problem = f"has no wheel for Python {python}" if matching else "matches no release"
    usable = {
        offer.version for offer in offers if offer.is_wheel_for(python) and not offer.version.is_prerelease
    }
    if not usable:
        return f"{shown} {problem}, and no other release has a wheel"
    pinned = max(versions, default=None) or _first_version_in(lines)
    nearest = min((version for version in usable if version > pinned), default=max(usable))
    return f"{shown} {problem}; change it to {lines[0].name}=={nearest}"


def names_to_look_up(packages: Sequence[Wanted], contents: Contents) -> set[str]:
    """Return the packages whose wheels affect the choice of Python."""
    used = {line.name for line in contents.constraints if line.role is not Role.CONSTRAINT}
    limited = {line.name for line in contents.constraints if line.specifier}
    not_from_index = {line.name for line in contents.constraints if line.source or line.index or line.problem}
    built = {package.recipe.distribution for package in packages}
    return (used | (limited & _dependencies_of(packages))) - not_from_index - built - {PYTHON, "pip", ""}


def python_for_project(
    packages: Sequence[Wanted], contents: Contents, offers: Mapping[str, Sequence[Offer]]
) -> str:
    """Return the Python version that --create should use for a project.

    The version must be one that the `packages` support and that the project allows. Among those versions, the
    best is the one for which most of the project's pinned packages have a wheel. If several are equally good,
    the newest is chosen.

    Raise an error if the project allows none of the supported versions, or if a pinned dependency of the
    `packages` has no wheel. The error lists every requirement line that the user must change.

    If no Python supports the pinned releases of the `packages` themselves, those pins are ignored here,
    because the planner reports them later.
    """
    built, needed = {package.recipe.distribution for package in packages}, _dependencies_of(packages)
    asked = packages[-1].request.python_version
    lines_for = {
        python: contents.for_python(f"{python}.0", built) for python in ([asked] if asked else PYTHONS)
    }
    candidates = [
        python for python, lines in lines_for.items() if not why_unsupported(packages, python, lines)
    ]
    # If no Python supports the pinned releases, continue anyway. The planner will name the responsible pin.
    candidates = candidates or [python_to_create(packages, "")]

    @functools.cache
    def objections(python: str) -> tuple[list[str], list[str], list[str]]:
        """Return three lists of messages about the requirement lines that do not work with this Python.

        The first list is about limits on the Python version itself. The second is about dependencies of the
        packages that gpubuild builds. The third is about the project's other packages.
        """
        lines = lines_for[python]
        direct = [line for line in lines.get(PYTHON, ()) if not (asked or allows_python(line, python))]
        # Skip conda's C libraries. They are not installed from the index, where unrelated packages may have
        # the same names.
        names = [
            name
            for name in lines
            if name in offers and (name in needed or not _is_conda_only(lines[name], offers[name]))
        ]
        advice = {name: advice_on_pin(lines[name], offers[name], python) for name in names}
        return (
            [f"{line} does not allow Python {python}; change it to allow {python}" for line in direct],
            [text for name, text in advice.items() if text and name in needed],
            [text for name, text in advice.items() if text and name not in needed],
        )

    python_lines = [line for line in contents.constraints if line.name == PYTHON]
    if all(objections(python)[0] for python in candidates) and any(
        allows_python(line, old) for line in python_lines for old in _UNSUPPORTED_PYTHONS
    ):
        # The project was written for a Python that is too old, so prefer the oldest supported version.
        candidates.reverse()
    best = min(candidates, key=lambda python: tuple(map(len, objections(python))))
    direct, by_dependency, by_others = objections(best)
    if direct or by_dependency:
        summary = (
            f"the project's pins cannot work with Python {asked}"
            if asked
            else (
                f"no Python that gpubuild supports works with the project's pins; Python {best} comes closest"
            )
        )
        remedy = CHANGE_THE_LINES + (f"\nor add --python-version {best}" if not by_dependency else "")
        raise ConflictError(summary, "\n".join([*direct, *by_dependency, *by_others]), remedy)
    return best


def _is_conda_only(lines: Sequence[Constraint], offers: Sequence[Offer]) -> bool:
    allowed = allowed_versions(lines)
    return all(line.is_conda for line in lines) and not any(
        allowed.filter({offer.version for offer in offers})
    )


def _dependencies_of(packages: Sequence[Wanted]) -> set[str]:
    return {
        canonicalize_name(Requirement(text).name) for package in packages for text in package.variant.requires
    }


def _first_version_in(lines: Sequence[Constraint]) -> Version:
    versions = [
        part.version.removesuffix(".*") for line in lines for part in line.specifier if part.operator != "==="
    ]
    return Version(versions[0] if versions else "0")


@functools.lru_cache(maxsize=1024)
def _allows(requires_python: str, python: str) -> bool:
    try:
        return SpecifierSet(requires_python).contains(f"{python}.99")
    except InvalidSpecifier:
        return True


@functools.cache
def _platforms() -> frozenset[str]:
    return frozenset(tags.platform_tags())


@functools.cache
def _tags_for(python: str) -> frozenset[tags.Tag]:
    version, name = tuple(map(int, python.split("."))), "cp" + python.replace(".", "")
    abi = name + ("m" if version < (3, 8) else "")
    return frozenset([*tags.cpython_tags(version, [abi]), *tags.compatible_tags(version, name)])
