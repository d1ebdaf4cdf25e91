"""Puts recipes after those that they need."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.request import Request, StrPath
from gpubuild.inspect.machine import Machine
from gpubuild.recipe.base import Recipe


def in_order(recipes: Sequence[Recipe]) -> list[Recipe]:
    """Otherwise they keep their order."""
    by_name = {recipe.name: recipe for recipe in recipes}
    try:
        graphlib.TopologicalSorter({recipe.name: recipe.needs for recipe in recipes}).prepare()
    except graphlib.CycleError as error:
        summary = "these recipes need one another: " + ", ".join(dict.fromkeys(error.args[1]))
        raise UnsupportedError(Code.RECIPE_BROKEN, summary, remedy="tell their makers") from None

    def after_its_needs(name: str) -> list[str]:
        needs = [each for each in by_name[name].needs if each in by_name]
        return [*(earlier for each in needs for earlier in after_its_needs(each)), name]

    return [by_name[name] for name in dict.fromkeys(n for name in by_name for n in after_its_needs(name))]


def lacking_recipes(with_needs: Sequence[Recipe], machine: Machine, python: StrPath | None) -> list[Finding]:
    """An error for each recipe that the first needs, and whose package is not installed."""
    recipe, *needed = with_needs
    return [
        Finding(
            Code.NOT_INSTALLED_IN_THIS_ENV,
            "error",
            f"{recipe.title} needs {each.title}, which is not installed",
        ).fixed_by(Request(each.name, python=python))
        for each in needed
        if each.distribution not in machine.distributions
    ]
