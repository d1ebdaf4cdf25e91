"""Undoes gpubuild's last change to an environment."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from gpubuild.commands.session import begin
from gpubuild.core.codes import Code
from gpubuild.core.errors import GpubuildError
from gpubuild.core.findings import Finding, first_few
from gpubuild.core.flags import require_text
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, Rollback, StrPath
from gpubuild.core.results import RollbackResult
from gpubuild.inspect.distributions import fits, visible_distributions
from gpubuild.inspect.target import Target, find_target
from gpubuild.install import access
from gpubuild.install.dependents import dependents_of, missing_dependencies
from gpubuild.install.journal import Change, State, read_changes
from gpubuild.install.rollback import changes_to_undo, roll_back
from gpubuild.pipeline.advice import notebook_advice
from gpubuild.pipeline.results import Session
from gpubuild.platforms import host
from gpubuild.recipe.base import Recipe
from gpubuild.registry import Registry


def rollback(
    package: str | None = None,
    *,
    python: StrPath | None = None,
    force: bool = False,
    reporter: Reporter | None = None,
) -> RollbackResult:
    """Undo gpubuild's last install or uninstall in an environment, and restore the earlier files.

    If a crash left a change unfinished, only that change is undone. The result's `undone` describes each
    change that was undone.

    Args:
        package: Undo the last change to this package, instead of the last change to any package.
        python: The target interpreter or environment folder. The default is the active environment.
        force: Continue even if files were modified after the change. The modified files are moved to a folder
            that a finding names.
        reporter: Receives progress, and the result so far.

    Raises:
        GpubuildError: There is nothing to undo, or the change cannot be undone safely.
    """
    with begin(RollbackResult(package=package), reporter) as session:
        rollback_in(session, Rollback(package, python, force))
    return session.result


def rollback_in(session: Session[RollbackResult], request: Rollback) -> None:
    """Do a rollback as part of another command, and record the outcome in that command's `session`."""
    require_text("package", request.package)
    host.require_builds()
    target = find_target(request.python)
    # Require a recipe only if the journal does not know the package. This way, a plug-in's change can
    # still be undone after the plug-in is removed.
    if request.package and request.package not in [change.package for change in read_changes(target.root)]:
        session.registry.get(request.package)
    session.monitor.say("target", str(target))
    access.require_writable(target)
    with access.locked(target, session.monitor), access.installers_locked_out(target, session.monitor):
        for change in changes_to_undo(target, request.package):
            _undo(session, target, change, request.force)


def _undo(session: Session[RollbackResult], target: Target, change: Change, force: bool) -> None:
    def set_aside(folder: Path, paths: list[Path]) -> None:
        summary = f"the files that had changed are kept in {folder}"
        session.note(Finding(Code.FILES_SET_ASIDE, "warning", summary, first_few(list(map(str, paths)))))
        session.result = replace(session.result, changed=True, unfinished=True)

    recipe = _recipe_of(change, session.registry)
    dependents = dependents_of(target, recipe.distribution) if recipe else {}
    try:
        kept = roll_back(target, change, recipe.names if recipe else None, set_aside if force else None)
    finally:
        if not change.folder.exists():
            undone = (*session.result.undone, str(change))
            session.result = replace(
                session.result, changed=True, unfinished=False, package=change.package, undone=undone
            )
        elif change.state in (State.UNDOING, State.UNDONE):
            session.result = replace(session.result, unfinished=True)
    if kept:
        summary = (
            f"kept {', '.join(sorted(kept))}: each is needed by another package, or changed after the install"
        )
        session.note(Finding(Code.DEPENDENCIES_KEPT, "info", summary))
    if recipe:
        session.note(*_consequences(target, change, recipe, dependents))
    session.note(*notebook_advice(change.package or "package"))


def _recipe_of(change: Change, registry: Registry) -> Recipe | None:
    try:
        return registry.get(change.package) if change.package else None
    except GpubuildError:
        return None


def _consequences(
    target: Target, change: Change, recipe: Recipe, dependents: Mapping[str, Requirement]
) -> Iterator[Finding]:
    """Warn if the rollback broke other packages, or restored a copy whose dependencies are missing."""
    rebuild, restored = (
        Request(recipe.name, python=target.python),
        visible_distributions(target).get(recipe.distribution),
    )
    if broken := sorted(
        name
        for name, requirement in dependents.items()
        if not (restored and fits(restored.version, requirement))
    ):
        summary = f"{', '.join(broken)} will not work without the {recipe.title} that was removed"
        yield Finding(Code.DEPENDENTS_BROKEN, "warning", summary).fixed_by(rebuild)
    if lacking := missing_dependencies(
        target, [change.root / entry.path for entry in change.entries if entry.old]
    ):
        yield Finding(
            Code.RESTORED_COPY_INCOMPLETE,
            "warning",
            f"the restored {recipe.title} may not work, because packages that it needs are missing or have "
            "the wrong version",
            "needed: " + first_few(lacking, "; "),
            f"install those packages with {'conda' if target.is_conda else 'pip'}\n"
            f"or build {recipe.title} again: `{rebuild}`",
        )
