"""Selects the releases, patches and requirements of a recipe that apply to one build."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core.parts import ToolkitNeeds
from gpubuild.inspect.distributions import Distribution
from gpubuild.platforms.system import System
from gpubuild.recipe.base import Recipe
from gpubuild.recipe.options import Options
from gpubuild.recipe.rows import Needs, Patch, Release, Requires, When


class _Row(Protocol):
    @property
    def when(self) -> When: ...


Row = TypeVar("Row", bound=_Row)


@dataclass(frozen=True)
class Variant:
    """A recipe, together with the options, the system and the package version of one build.

    A recipe's patches and requirements can have a `when` condition. The properties of this class return only
    the entries whose condition is true for this build. If `version` is None, conditions on the version count
    as true.
    """

    recipe: Recipe
    options: Options
    system: System
    version: str | None = None

    @property
    def label(self) -> str:
        return f"{self.version} {self.options.describe()}".strip()

    @property
    def releases(self) -> tuple[Release, ...]:
        return self._applying(self.recipe.releases)

    @property
    def needs(self) -> tuple[Needs, ...]:
        first_by_name: dict[str, Needs] = {}
        for need in self._applying(self.recipe.needs):
            first_by_name.setdefault(need.name, need)
        return tuple(first_by_name.values())

    @property
    def patches(self) -> tuple[Patch, ...]:
        return self._applying(self.recipe.patches)

    @property
    def requires(self) -> tuple[str, ...]:
        return self._requirements(self.recipe.requires)

    @property
    def build_requires(self) -> tuple[str, ...]:
        return self._requirements(self.recipe.build_requires)

    @property
    def uses_numpy(self) -> bool:
        return "numpy" in map(_name, self.requires)

    @property
    def toolkit_needs(self) -> ToolkitNeeds:
        declared = self.recipe.toolkit
        rows = self._applying(declared if isinstance(declared, tuple) else (declared,))
        return ToolkitNeeds(
            parts=tuple(dict.fromkeys(part for row in rows for part in row.parts)),
            alternatives=tuple(part for row in rows if row.any_of for part in row.parts),
            writes_ptx=any(row.ptx for row in rows),
            wheels_only=self.system.is_windows,
        )

    def defects_without(self, applied_patches: Collection[str]) -> list[str]:
        """Return a description of each known defect that none of the `applied_patches` fixes."""
        defects = self._applying(self.recipe.known_defects)
        return [defect.description for defect in defects if defect.fixed_by not in applied_patches]

    def test_requires(self, installed: Mapping[str, Distribution]) -> tuple[str, ...]:
        """Return the test requirements, with run-time dependencies pinned to their installed versions."""
        pinned = set(map(_name, self.requires)) & set(installed)
        names = {text: _name(text) for text in self._requirements(self.recipe.test_requires)}
        return tuple(
            f"{name}=={installed[name].version}" if name in pinned else text for text, name in names.items()
        )

    def _requirements(self, rows: Iterable[Requires]) -> tuple[str, ...]:
        return tuple(row.requirement for row in self._applying(rows))

    def _applying(self, rows: Iterable[Row]) -> tuple[Row, ...]:
        return tuple(row for row in rows if row.when.holds(self.version, self.options, self.system))


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
