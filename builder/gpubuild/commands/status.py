"""`gpubuild status`: what is installed, how it was built, and what has changed since. Changes nothing."""

from __future__ import annotations

from typing import Any

from gpubuild.cli.output import Console
from gpubuild.core.report import Report
from gpubuild.core.request import command_line
from gpubuild.doctor.drift import drift_findings
from gpubuild.inspect.machine import Machine, inspect_for_each
from gpubuild.inspect.target import find_target
from gpubuild.install import access
from gpubuild.install.journal import State, read_changes
from gpubuild.install.provenance import Provenance, find_installed, needs_here
from gpubuild.install.rollback import journal_findings
from gpubuild.recipe import Recipe
from gpubuild.registry import load_recipe, recipe_names


def show_status(python: str | None, console: Console, report: Report) -> None:
    target = find_target(python)
    console.show_row("target", str(target))
    report.fields.update(python=target.python, packages=[])
    with access.locked(target, console, shared=True):
        report.findings += journal_findings(target, python)
        recipes = list(map(load_recipe, recipe_names()))
        subjects = [(recipe.names, needs_here(target, recipe)) for recipe in recipes]
        for recipe, facts in zip(recipes, inspect_for_each(target, subjects), strict=True):
            report.findings += drift_findings(recipe, facts, python)
            report.fields["packages"].append(_describe(recipe, facts, console))
    report.settle_exit()


def _describe(recipe: Recipe, facts: Machine, console: Console) -> dict[str, Any]:
    installed = find_installed(facts.target, recipe)
    changes = [c for c in read_changes(facts.target.root) if c.package == recipe.name]
    backups = sum(change.state == State.COMMITTED for change in changes)
    if installed:
        rows = _how_built(recipe, installed.provenance)
        rows.append(f"{backups} {'change' if backups == 1 else 'changes'} can be rolled back")
    else:
        rows = ["not built by gpubuild" if facts.copies else "not installed"]
    rows += [copy.with_standing for copy in facts.copies]
    for number, row in enumerate(rows):
        console.show_row("" if number else recipe.name, row)
    return {
        "package": recipe.name,
        "version": next((copy.version for copy in facts.copies if copy.wins and copy.version), None),
        "build": installed.provenance.as_json() if installed else None,
        "backups": backups,
        "copies": [copy.as_json() for copy in facts.copies],
    }


def _how_built(recipe: Recipe, built: Provenance) -> list[str]:
    return [
        f"{recipe.label(built.version, built.settings)}, installed {built.time}",
        f"by {command_line(*built.words)}",
        f"with CUDA {built.cuda} in {built.cuda_root}" if built.cuda else "without CUDA",
        f"for Python {built.python} and NumPy {built.numpy}, by {built.compiler}",
        f"patches: {', '.join(built.patches) or 'none'}",
    ]
