"""Defines the data that is read from a project's files: requirements, Python versions and index options."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

PYTHON = "python"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
# A part of a marker that asks whether an extra or a dependency group was chosen.
_CHOICE = re.compile(
    rf"\bextra\s*[=!]=\s*{_QUOTED}|{_QUOTED}\s+(?:not\s+)?in\s+(?:extras|dependency_groups)\b"
)
ALWAYS_TRUE = 'os_name != ""'


class Role(Enum):
    # The project needs the package.
    REQUIRED = auto()
    # The project may use the package, which is listed in an extra, a dependency group or a lock file.
    OPTIONAL = auto()
    # The line limits the package's version, but does not ask for the package.
    CONSTRAINT = auto()


@dataclass(frozen=True)
class Constraint:
    """One requirement line from a project's files. It names either a package or Python itself."""

    # The normalised name of the package. It is empty if the name cannot be told from the line.
    name: str
    specifier: SpecifierSet
    file: Path
    line: int
    role: Role = Role.REQUIRED
    marker: str = ""
    extras: tuple[str, ...] = ()
    # A git address, the URL of an archive, or an absolute path, to be used instead of the package index.
    source: str = ""
    # Each hash has the form ALGORITHM:DIGEST. The package's file must match one of them.
    hashes: tuple[str, ...] = ()
    # The URL of an index that the project specifies for this package only.
    index: str = ""
    # The extra or dependency group that the line belongs to.
    group: str = ""
    is_locked: bool = False
    is_conda: bool = False
    # Why the line cannot be used. This is an error only if gpubuild has to install the package.
    problem: str = ""
    # The text to show for the line, if `requirement` would look different from what the user wrote.
    text: str = ""

    @property
    def requirement(self) -> str:
        return f"{self.name}{self.specifier}"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def limits_anything(self) -> bool:
        return bool(self.specifier or self.source or self.hashes or self.index or self.problem)

    def __str__(self) -> str:
        requirement = f"{self.name} @ {self.source}" if self.source else self.requirement
        return f"{self.place}: {self.text or requirement}"

    def applies_to(self, python: str) -> bool:
        """Return whether this requirement line's environment marker is true on this machine.

        `python` is the Python version to assume, as X.Y.Z. Any condition on an extra or a dependency group
        counts as true. A line with no marker always applies.
        """
        return not self.marker or _holds(self.marker, python)


@dataclass(frozen=True)
class IndexOptions:
    """The pip options from a project's files: the index URLs, --no-index and related options."""

    # The index URLs, in order of priority. None stands for the indexes that the user has configured.
    indexes: tuple[str | None, ...] = (None,)
    no_index: bool = False
    find_links: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    only_binary: tuple[str, ...] = ()
    pre: bool = False
    require_hashes: bool = False
    # The file and line of each option, for messages.
    places: tuple[str, ...] = ()

    def with_main_index(self, url: str | None) -> IndexOptions:
        return replace(self, indexes=(url, *self.indexes[1:]))

    def with_extra_index(self, url: str | None) -> IndexOptions:
        return replace(self, indexes=(*self.indexes, url))

    def set_at(self, file: Path, line: int) -> IndexOptions:
        return replace(self, places=(*self.places, f"{file}:{line}"))


@dataclass
class Contents:
    """The requirement lines and index options that were read from a project's files, in reading order."""

    files: list[Path] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    index_options: IndexOptions = IndexOptions()

    def for_python(self, python: str, built: Collection[str] = ()) -> dict[str, list[Constraint]]:
        """Return the requirement lines that apply to Python version `python` (X.Y.Z), keyed by package name.

        Two extras or dependency groups may require incompatible versions of a package. In that case, gpubuild
        uses the group that also requires one of the distributions in `built`, which are the distributions
        that gpubuild builds.
        """
        applying = [line for line in dict.fromkeys(self.constraints) if line.applies_to(python)]
        groups = {"", *(line.group for line in applying if line.name in built)}
        return {name: _without_alternatives(lines, groups) for name, lines in by_name(applying).items()}


def by_name(constraints: Iterable[Constraint]) -> dict[str, list[Constraint]]:
    grouped: dict[str, list[Constraint]] = {}
    for constraint in constraints:
        grouped.setdefault(constraint.name, []).append(constraint)
    return grouped


def allowed_versions(constraints: Iterable[Constraint]) -> SpecifierSet:
    return SpecifierSet(
        ",".join(dict.fromkeys(str(line.specifier) for line in constraints if line.specifier))
    )


def allows_python(constraint: Constraint, version: str) -> bool:
    """Return whether the requirement line allows at least one patch release of Python `version` (X.Y).

    Any patch release is accepted, because gpubuild can choose only X.Y when it creates a venv.
    """
    return any(constraint.specifier.contains(f"{version}.{micro}") for micro in range(30))


def source_of(constraints: Sequence[Constraint]) -> Constraint | None:
    """Return the requirement line that gives a repository, URL or path to install the package from, or None.

    A line from a lock file is preferred, because it names the exact commit.
    """
    return min(
        (line for line in constraints if line.source), key=lambda line: not line.is_locked, default=None
    )


def depends_on_extras(marker: str) -> bool:
    return bool(_CHOICE.search(marker))


def _without_alternatives(lines: list[Constraint], groups: Collection[str]) -> list[Constraint]:
    declared = [line for line in lines if not line.is_locked]
    locked = [line for line in lines if line.is_locked]
    if locked:
        # The tool that wrote the lock file understood these lines, so the locked versions replace them.
        declared = [replace(line, problem="") if line.problem else line for line in declared]
    if len(declared) > 1 and allowed_versions(declared).is_unsatisfiable():
        chosen = [line for line in declared if line.group in groups]
        declared = chosen if allowed_versions(chosen) else declared
    if len(locked) > 1:
        allowed = allowed_versions(declared)
        locked = [line for line in locked if not (allowed & line.specifier).is_unsatisfiable()] or locked
    return [*declared, *locked]


@functools.lru_cache(maxsize=4096)
def _holds(marker: str, python: str) -> bool:
    values: Mapping[str, str] = {
        "python_version": ".".join(python.split(".")[:2]),
        "python_full_version": python,
        "implementation_version": python,
    }
    try:
        return Marker(_CHOICE.sub(ALWAYS_TRUE, marker)).evaluate(values)
    except (ValueError, KeyError):
        # A pin whose condition cannot be decided is kept.
        return True
