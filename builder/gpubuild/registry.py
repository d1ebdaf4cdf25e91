"""Finds the built-in recipes, and the plug-in recipes in the entry point group `gpubuild.recipes`."""

from __future__ import annotations

import functools
import importlib
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpubuild.core.codes import Code
from gpubuild.core.errors import GpubuildError, UnsupportedError, UsageError
from gpubuild.core.findings import Finding, spelling_hint
from gpubuild.core.flags import require_text
from gpubuild.core.request import Request

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from gpubuild.recipe import Recipe

GROUP = "gpubuild.recipes"
_COMMANDS = (
    "completion",
    "sync",
    "test",
    "status",
    "rollback",
    "uninstall",
    "doctor",
    "explain",
    "cache",
    "wheel",
    "run",
    "env",
)


class Registry:
    """The available recipes, each loaded on first use. A broken recipe does not affect the others."""

    def __init__(self) -> None:
        folders = Path(importlib.import_module(GROUP).__path__[0]).glob("*/recipe.py")
        self.built_in = sorted(path.parent.name.replace("_", "-") for path in folders)
        # A warning for each plug-in that the last call of `all` skipped.
        self.problems: list[Finding] = []
        self._loaded: dict[str, Recipe] = {}

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self._plug_ins

    @property
    def names(self) -> list[str]:
        return [*self.built_in, *self._plug_ins]

    def summary(self, name: str) -> str:
        """Return the recipe's one-line description for the list of commands, without loading the recipe."""
        if name in self.built_in:
            return importlib.import_module(_package_of(name)).__doc__ or ""
        provider = self._plug_ins[name].dist
        return f"From {provider.name if provider else 'a plug-in'}."

    def get(self, name: str) -> Recipe:
        require_text("package", name)
        if name not in self:
            raise UsageError(
                Code.UNKNOWN_PACKAGE, f"gpubuild has no recipe called {name}", "", self.hint(name, self.names)
            )
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def all(self) -> list[Recipe]:
        """Return every usable recipe, and record a warning in `problems` for each unusable plug-in."""
        recipes = []
        self.problems = [
            _as_warning(_broken_recipe_error(entry_point, "another recipe or a command already has its name"))
            for entry_point in self._clashing
        ]
        for name in self.names:
            try:
                recipes.append(self.get(name))
            except GpubuildError as error:
                self.problems.append(_as_warning(error))
        return recipes

    def with_needs(self, recipe: Recipe) -> list[Recipe]:
        """Return the recipe and all the recipes that it needs, directly or indirectly."""
        found = [recipe]
        for dependent in found:
            names = dict.fromkeys(need.name for need in dependent.needs)
            found += [needed for needed in map(self.get, names) if needed not in found]
        return found

    def hint(self, word: str, known: list[str]) -> str:
        """Return a hint that suggests which name in `known` the user meant by `word`.

        `word` may be a misspelled name, or the name of a module that a recipe's package provides.
        """
        owners = [recipe.name for recipe in self.all() if word in recipe.modules]
        return spelling_hint(owners[0] if owners else word, known)

    @functools.cached_property
    def _entry_points(self) -> list[EntryPoint]:
        import importlib.metadata

        entry_points = importlib.metadata.entry_points(group=GROUP)
        return sorted(entry_points, key=lambda entry_point: entry_point.name)

    @functools.cached_property
    def _plug_ins(self) -> dict[str, EntryPoint]:
        plug_ins: dict[str, EntryPoint] = {}
        for entry_point in self._entry_points:
            if entry_point.name not in (*self.built_in, *_COMMANDS):
                plug_ins.setdefault(entry_point.name, entry_point)
        return plug_ins

    @property
    def _clashing(self) -> list[EntryPoint]:
        return [entry for entry in self._entry_points if self._plug_ins.get(entry.name) is not entry]

    def _load(self, name: str) -> Recipe:
        if name in self.built_in:
            built_in: Recipe = importlib.import_module(f"{_package_of(name)}.recipe").RECIPE()
            return built_in
        entry_point = self._plug_ins[name]
        try:
            recipe: Recipe = entry_point.load()()
            problem = self._problem_with(recipe, name)
        except (Exception, SystemExit) as error:
            problem = f"{type(error).__name__}: {error}"
        if problem:
            raise _broken_recipe_error(entry_point, problem)
        return recipe

    def _problem_with(self, recipe: object, name: str) -> str | None:
        from gpubuild.recipe import Needs, Recipe

        if not isinstance(recipe, Recipe):
            return "it is not a subclass of gpubuild.recipe.Recipe"
        if recipe.name != name or not recipe.releases:
            return f"it must have the name {name} and at least one release"
        if taken := set(recipe.options.declared()) & {field.name for field in fields(Request)}:
            return f"its option {min(taken)} has the same name as one of gpubuild's own options"
        if not all(isinstance(need, Needs) for need in recipe.needs):
            return "each item in its `needs` must be a gpubuild.recipe.Needs, as in Needs(NAME)"
        toolkit = recipe.toolkit if isinstance(recipe.toolkit, tuple) else (recipe.toolkit,)
        tables = (
            recipe.releases,
            recipe.patches,
            recipe.known_defects,
            recipe.requires,
            recipe.build_requires,
        )
        conditions = [
            row.when for rows in (*tables, recipe.test_requires, recipe.needs, toolkit) for row in rows
        ]
        for option in (option for condition in conditions for option in condition.options):
            if not hasattr(recipe.options(), option):
                return f"a `When` tests {option}, which is not an option; write it as in When(gl=True)"
        return next(
            (f"it needs {need.name}, which has no recipe" for need in recipe.needs if need.name not in self),
            None,
        )


def _package_of(name: str) -> str:
    return f"{GROUP}.{name.replace('-', '_')}"


def _broken_recipe_error(entry_point: EntryPoint, problem: str) -> UnsupportedError:
    provider = entry_point.dist.name if entry_point.dist else entry_point.value
    return UnsupportedError(
        Code.RECIPE_BROKEN,
        f"the recipe {entry_point.name}, from {provider}, cannot be used",
        problem,
        f"upgrade or uninstall {provider}, in the environment that gpubuild is installed in",
    )


def _as_warning(error: GpubuildError) -> Finding:
    return replace(error.finding, severity="warning")
