"""Undoes the last change, or a change that a crash left unfinished."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import FilesInUseError, UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.request import Rollback
from gpubuild.inspect.copies import PackageNames, copies_inside
from gpubuild.inspect.target import Target
from gpubuild.install import access, dependents
from gpubuild.install.backups import finish_pruning
from gpubuild.install.journal import (
    UNFINISHED,
    Change,
    Entry,
    State,
    journal_folder,
    read_changes,
    remove_empty_folders,
)
from gpubuild.install.removal import plan_removal
from gpubuild.install.swap import move
from gpubuild.install.transaction import (
    changed_paths,
    files_changed,
    require_backup,
    require_undoable_now,
    undo,
)
from gpubuild.runtime.monitor import Monitor


def unfinished_changes(target: Target) -> list[Change]:
    """Return the unfinished changes, newest first.

    A change whose state file is lost counts as unfinished, unless a later change was made after it.
    """
    changes = read_changes(target.root)
    return [
        change
        for change in reversed(changes)
        if change.state in UNFINISHED or (change.state is None and change is changes[-1])
    ]


def changes_to_undo(target: Target, package: str | None) -> list[Change]:
    """Return the changes that a rollback should undo.

    If a crash left unfinished changes, only those changes are returned, so that the last working install is
    kept. Otherwise the last finished change is returned.
    """
    remove_empty_folders(journal_folder(target.root), target.root)
    return unfinished_changes(target) or [_last_change(target, package)]


def recover(target: Target, change: Change, monitor: Monitor) -> Finding | None:
    """Undo an unfinished change, in preparation for a new change.

    If the unfinished change cannot be undone, mark it as abandoned and return a warning. This is not an
    error, because the new change replaces the same files.
    """
    try:
        with access.installers_locked_out(target, monitor):
            undo(change, _entries_to_keep(target, change, dependents.dependencies_to_keep(target, change)))
    except FilesInUseError:
        raise
    except UnsupportedError as error:
        change.enter(State.ABANDONED)
        return Finding(
            Code.CHANGE_ABANDONED, "warning", f"{change} could not be undone", error.finding.evidence
        )
    monitor.say("recovered", f"{change} was interrupted, and has been undone")
    return None


def roll_back(
    target: Target,
    change: Change,
    names: PackageNames | None,
    set_aside: Callable[[Path, list[Path]], None] | None,
) -> set[str]:
    """Undo a change, and return the names of the dependencies that were kept.

    If someone else has changed files since the change was made, raise an error. With `set_aside`, move the
    changed files to a new folder instead, and call `set_aside` with the folder and the files' original paths.
    """
    kept = dependents.dependencies_to_keep(target, change)
    keep = _entries_to_keep(target, change, kept)
    if change.state not in (State.STAGING, State.UNDONE):
        require_backup(change, keep)
        require_undoable_now(change, keep)
        if changed_files := _changed_by_others(target, change, keep, names):
            if set_aside is None:
                fix = Rollback(change.package if names else None, target.python, force=True)
                remedy = f"{fix}\nthis moves the changed files to another folder, and deletes nothing"
                raise files_changed(change, changed_files, remedy)
            _set_aside(target, change, changed_files, set_aside)
    undo(change, keep)
    return kept


def _entries_to_keep(target: Target, change: Change, dependencies: set[str]) -> set[Entry]:
    """Return the journal entries whose paths a rollback must leave in place.

    A path stays if it belongs to one of `dependencies`. It also stays if it is a toolkit or a compiler that
    this change added and another package uses.
    """
    paths = {entry: change.root / entry.path for entry in change.entries}
    toolkits = {path for entry, path in paths.items() if path.parent == target.own_folder and not entry.old}
    shared = toolkits and toolkits & dependents.toolkits_in_use(target, apart_from=paths.values())
    return {entry for entry, path in paths.items() if dependencies & set(entry.owners) or path in shared}


def _changed_by_others(
    target: Target, change: Change, keep: set[Entry], names: PackageNames | None
) -> list[Path]:
    """Return the paths that block a rollback, because another program has changed them since the install.

    These are the changed paths that the rollback would overwrite. If gpubuild's copy of the package has been
    changed or removed, the files of any other copy in the environment are returned too.
    """
    changed = changed_paths(change, keep)
    ours = [change.root / entry.path for entry in change.entries if entry.new and not entry.owners]
    is_intact = ours and not changed and all(map(fs.exists, ours))
    if names and change.state == State.COMMITTED and not is_intact:
        journalled = [change.root / entry.path for entry in change.entries]
        others = [copy for copy in copies_inside(target, names) if copy.location not in journalled]
        paths = plan_removal(target, others).paths
        changed += sorted(path for path in paths if not any(map(path.is_relative_to, journalled)))
    return changed


def _set_aside(
    target: Target, change: Change, paths: list[Path], report: Callable[[Path, list[Path]], None]
) -> None:
    (parent := target.own_folder / "set-aside").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{change.package}-", dir=parent))
    report(folder, paths)
    for path in paths:
        destination = folder / path.relative_to(
            target.root if path.is_relative_to(target.root) else path.anchor
        )
        destination.parent.mkdir(parents=True, exist_ok=True)
        move(path, destination)


def _last_change(target: Target, package: str | None) -> Change:
    finish_pruning(target.root)
    for change in reversed(read_changes(target.root)):
        if change.state == State.COMMITTED and (
            change.heading is None or package in (None, change.heading.package)
        ):
            return change
    raise UnsupportedError(
        Code.NOTHING_TO_ROLL_BACK,
        f"there is no change {f'of {package} ' if package else ''}to undo in {target.root}",
        "gpubuild made no change, or every change has been undone, or the backups were pruned",
        "if you meant another environment, name it with --python",
    )
