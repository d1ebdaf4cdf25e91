"""Describes one package in an environment: its installed copies, and gpubuild's last build of it, if any."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpubuild.core.findings import Finding
from gpubuild.core.request import Request, StrPath
from gpubuild.inspect.copies import Copy, usually_imported
from gpubuild.inspect.machine import Subject, Survey, survey_machine
from gpubuild.inspect.target import Target
from gpubuild.install.overlaps import find_overlap
from gpubuild.install.provenance import Installed, Provenance, find_installed, last_built
from gpubuild.plan.context import ContextImpl
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host
from gpubuild.recipe.base import Recipe


@dataclass(frozen=True)
class Package:
    # The variant has the options of the last build, or the defaults if there was no build.
    variant: Variant
    survey: Survey
    installed: Installed | None
    # The last build, even if its files have since been replaced.
    built: Provenance | None
    # Set if another distribution has files in the package's modules, in which case a build is refused.
    overlap: Finding | None

    @property
    def recipe(self) -> Recipe:
        return self.variant.recipe

    @property
    def imported_copy(self) -> Copy | None:
        return usually_imported(self.survey.copies)

    def repair(self, python: StrPath | None) -> Request:
        """Return the request that rebuilds or replaces the package. `python` is the user's --python value."""
        if self.built:
            return rebuild_request(self.recipe, self.built, python)
        return replace(
            self.recipe.replacement(ContextImpl(self.survey, None), self.imported_copy), python=python
        )


def rebuild_request(recipe: Recipe, built: Provenance, python: StrPath | None) -> Request:
    """Return the request that repeats a build. Options that the build did not record keep their defaults."""
    options = recipe.options.from_stored(built.settings).given()
    return built.request(
        recipe.name, {name: options[name] for name in options if name in built.settings}, python
    )


def find_packages(target: Target, recipes: Sequence[Recipe]) -> list[Package]:
    builds = [last_built(target, recipe.name, recipe.distribution) for recipe in recipes]
    variants = [_variant_of(recipe, built) for recipe, built in zip(recipes, builds, strict=True)]
    surveys = survey_machine(
        target, [Subject(variant.recipe.names, variant.toolkit_needs) for variant in variants]
    )
    return [describe_package(recipe, survey) for recipe, survey in zip(recipes, surveys, strict=True)]


def describe_package(recipe: Recipe, survey: Survey) -> Package:
    target = survey.machine.target
    installed = find_installed(target, recipe.distribution)
    built = installed.provenance if installed else last_built(target, recipe.name, recipe.distribution)
    return Package(_variant_of(recipe, built), survey, installed, built, find_overlap(target, recipe.names))


def _variant_of(recipe: Recipe, built: Provenance | None) -> Variant:
    options = recipe.options.from_stored(built.settings) if built else recipe.options()
    return Variant(recipe, options, host.system(), built.version if built else None)
