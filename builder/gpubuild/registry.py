"""Finds the recipes."""

from __future__ import annotations

import importlib
from pathlib import Path

from gpubuild.core.errors import UsageError
from gpubuild.core.findings import spelling_hint
from gpubuild.recipe import Patch, Recipe


def patch_path(recipe: Recipe, patch: Patch) -> Path:
    return _folder_of("gpubuild.patches") / recipe.name / patch.file


def recipe_names() -> list[str]:
    folders = [path.parent.name for path in _folder_of("gpubuild.recipes").glob("*/recipe.py")]
    return sorted(folder.replace("_", "-") for folder in folders)


def recipe_folder(name: str) -> Path:
    return _folder_of(_package_of(name))


def recipe_summary(name: str) -> str:
    """The subpackage's docstring, which costs `--help` none of the recipe's imports."""
    return importlib.import_module(_package_of(name)).__doc__ or ""


def load_recipe(name: str) -> Recipe:
    if name not in recipe_names():
        raise UsageError(
            "unknown-package", f"gpubuild has no package {name}", "", name_hint(name, recipe_names())
        )
    recipe: Recipe = importlib.import_module(f"{_package_of(name)}.recipe").RECIPE
    return recipe


def name_hint(word: str, known: list[str]) -> str:
    """A package may be better known by the name that it is imported by."""
    owners = [name for name in recipe_names() if word in load_recipe(name).names.modules]
    return spelling_hint(owners[0] if owners else word, known)


def _package_of(name: str) -> str:
    return "gpubuild.recipes." + name.replace("-", "_")


def _folder_of(package: str) -> Path:
    return Path(str(importlib.import_module(package).__file__)).parent
