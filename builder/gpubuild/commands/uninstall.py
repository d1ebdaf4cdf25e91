"""Implements `uninstall`. The removal is recorded in the journal, so that `rollback` can undo it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from gpubuild.commands.session import begin
from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Rollback, StrPath
from gpubuild.core.results import UninstallResult
from gpubuild.inspect.conda import conda_records
from gpubuild.inspect.copies import copies_inside, find_copies
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.target import Target, find_target
from gpubuild.install import conda_pins
from gpubuild.install.dependents import dependents_of, toolkits_in_use
from gpubuild.install.journal import Heading
from gpubuild.install.provenance import find_installed, journalled_builds
from gpubuild.install.stage import Stage
from gpubuild.pipeline.install import changing, now
from gpubuild.platforms import host
from gpubuild.recipe.base import Recipe
from gpubuild.registry import Registry
from gpubuild.runtime import manifest


def uninstall(
    package: str,
    *,
    python: StrPath | None = None,
    dry_run: bool = False,
    break_system_packages: bool = False,
    reporter: Reporter | None = None,
) -> UninstallResult:
    """Remove every copy of a package from an environment. `rollback` undoes this.

    A toolkit or compiler that gpubuild downloaded for the package is removed too, unless another package uses
    it. The result's `removed` lists the removed paths, and `dependents` names the installed packages that
    need this package.

    Args:
        package: The name of the recipe whose package is to be removed.
        python: The target interpreter or environment folder. The default is the active environment.
        dry_run: Only report what would be removed.
        break_system_packages: Allow changes to a Python that the operating system manages.
        reporter: Receives progress, and the result so far.

    Raises:
        UnsupportedError: The package is not installed, or the environment cannot be changed.
    """
    from gpubuild.install.apply import Applied, ChangeSet, apply, require_removable

    with begin(UninstallResult(package=package), reporter) as session:
        recipe = session.registry.get(package)
        host.require_builds()
        target = find_target(python)
        session.monitor.say("target", str(target))
        with changing(session, target, break_system_packages, dry_run=dry_run):
            copies, toolkits = copies_inside(target, recipe.names), _unused_toolkits(target, recipe)
            if not (copies or toolkits or conda_pins.is_held(target, recipe.names)):
                raise _not_installed(recipe, target)
            removal = require_removable(target, recipe.names)
            dependents = _dependents(target, recipe, session.registry) if copies else ()
            session.result = replace(session.result, dependents=dependents)
            if dry_run:
                session.result = replace(session.result, removed=(*sorted(removal.paths), *toolkits))
            else:

                def record(applied: Applied) -> None:
                    session.result = replace(session.result, changed=True, removed=applied.displaced)

                title = (
                    f"{recipe.title} {next((copy.version for copy in copies if copy.version), '')}".strip()
                )
                heading = Heading(recipe.name, title, now(), (), {}, action="uninstall")
                with fs.temporary_folder() as scratch:
                    stage = Stage(target, scratch / "stage")
                    to_remove = dict.fromkeys([*toolkits, *conda_pins.release(stage, recipe.names)])
                    change = ChangeSet(heading, recipe.names, stage=stage, tool_folders=to_remove)
                    session.note(*apply(target, change, scratch, session.monitor, lambda: None, record))
        if dependents:
            summary = (
                f"{', '.join(dependents)} {'would' if dry_run else 'will'} not work without {recipe.title}"
            )
            remedy = "" if dry_run else f"to restore it: `{Rollback(recipe.name, python)}`"
            session.note(Finding(Code.DEPENDENTS_BROKEN, "warning", summary, remedy=remedy))
        for copy in find_copies(target, recipe.names):
            if copy.place != "environment":
                summary = f"a copy of {recipe.title} outside the environment was not removed"
                session.note(Finding(Code.OTHER_COPY, "info", summary, str(copy)))
    return session.result


def _unused_toolkits(target: Target, recipe: Recipe) -> list[Path]:
    """Return the folders of the downloaded toolkits and compilers that only this package uses."""
    installed = find_installed(target, recipe.distribution)
    builds = [*journalled_builds(target, recipe.name), installed.provenance if installed else None]
    used_by_package = {folder for built in builds if built for folder in built.folders_used(target)}
    to_remove = [installed.distribution.metadata] if installed else []
    return sorted(filter(manifest.is_in, used_by_package - toolkits_in_use(target, apart_from=to_remove)))


def _dependents(target: Target, recipe: Recipe, registry: Registry) -> tuple[str, ...]:
    visible, conda = visible_distributions(target), set(recipe.names.conda_packages)
    return tuple(
        sorted(
            {
                *dependents_of(target, recipe.distribution),
                *(
                    other.distribution
                    for other in registry.all()
                    if recipe.name in [need.name for need in other.needs] and other.distribution in visible
                ),
                *(
                    record.name
                    for record in conda_records(target.prefix)
                    if conda & set(record.depends_on()) and record.name not in conda
                ),
            }
        )
    )


def _not_installed(recipe: Recipe, target: Target) -> UnsupportedError:
    outside = "\n".join(
        f"gpubuild does not remove copies outside the environment: {copy}"
        for copy in find_copies(target, recipe.names)
    )
    remedy = "if you meant another environment, name it with --python"
    summary = f"{recipe.title} is not installed in {target.root}"
    return UnsupportedError(Code.NOT_INSTALLED_IN_THIS_ENV, summary, outside, remedy)
