"""Undoes the last change, or what a crash left of one."""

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
from gpubuild.install import access, bystanders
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
    """Newest first. One whose state is lost counts, unless a later change was built over it."""
    changes = read_changes(target.root)
    return [c for c in reversed(changes) if c.state in UNFINISHED or (c.state is None and c is changes[-1])]


def changes_to_undo(target: Target, package: str | None) -> list[Change]:
    """After a crash, only the unfinished change: the one before it may be the one that worked."""
    remove_empty_folders(journal_folder(target.root), target.root)
    return unfinished_changes(target) or [_last_change(target, package)]


def recover(target: Target, change: Change, monitor: Monitor) -> Finding | None:
    """Before another change. One that cannot be undone is set aside, since the next replaces its files."""
    try:
        with access.installers_locked_out(target, monitor):
            undo(change, _entries_to_keep(target, change, bystanders.dependencies_to_keep(target, change)))
    except FilesInUseError:
        raise
    except UnsupportedError as obstacle:
        change.enter(State.ABANDONED)
        return Finding(
            Code.CHANGE_ABANDONED, "warning", f"{change} could not be undone", obstacle.finding.evidence
        )
    monitor.say("recovered", f"{change} was cut short, and has been undone")
    return None


def roll_back(
    target: Target,
    change: Change,
    names: PackageNames | None,
    set_aside: Callable[[Path, list[Path]], None] | None,
) -> set[str]:
    """Returns the dependencies that were kept.

    What others have changed since is an obstacle, unless there is a `set_aside` to tell where it went.
    """
    kept = bystanders.dependencies_to_keep(target, change)
    keep = _entries_to_keep(target, change, kept)
    if change.state not in (State.STAGING, State.UNDONE):
        require_backup(change, keep)
        require_undoable_now(change, keep)
        if theirs := _changed_by_others(target, change, keep, names):
            if set_aside is None:
                fix = Rollback(change.package if names else None, target.python, force=True)
                raise files_changed(change, theirs, f"{fix}\nwhich sets those files aside, and deletes none")
            _set_aside(target, change, theirs, set_aside)
    undo(change, keep)
    return kept


def _entries_to_keep(target: Target, change: Change, dependencies: set[str]) -> set[Entry]:
    """Those of the dependencies that stay, and of a toolkit that came with the change and serves another."""
    paths = {entry: change.root / entry.path for entry in change.entries}
    toolkits = {path for entry, path in paths.items() if path.parent == target.own_folder and not entry.old}
    shared = toolkits and toolkits & bystanders.toolkits_in_use(target, apart_from=paths.values())
    return {entry for entry, path in paths.items() if dependencies & set(entry.owners) or path in shared}


def _changed_by_others(
    target: Target, change: Change, keep: set[Entry], names: PackageNames | None
) -> list[Path]:
    """What stands where the backup would go; and, if ours is not whole, the rest of any other copy."""
    changed = changed_paths(change, keep)
    ours = [change.root / entry.path for entry in change.entries if entry.new and not entry.owners]
    is_whole = ours and not changed and all(map(fs.exists, ours))
    if names and change.state == State.COMMITTED and not is_whole:
        journalled = [change.root / entry.path for entry in change.entries]
        others = [copy for copy in copies_inside(target, names) if copy.location not in journalled]
        paths = plan_removal(target, others).paths
        changed += sorted(path for path in paths if not any(map(path.is_relative_to, journalled)))
    return changed


def _set_aside(
    target: Target, change: Change, paths: list[Path], tell: Callable[[Path, list[Path]], None]
) -> None:
    (parent := target.own_folder / "set-aside").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{change.package}-", dir=parent))
    tell(folder, paths)
    for path in paths:
        place = folder / path.relative_to(target.root if path.is_relative_to(target.root) else path.anchor)
        place.parent.mkdir(parents=True, exist_ok=True)
        move(path, place)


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
        "none was made, or each has been undone, or the backups were pruned",
        "if you meant another environment, name it with --python",
    )
