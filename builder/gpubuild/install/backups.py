"""Limits the number of backups without losing a file that gpubuild did not install.

Rollback undoes changes newest first. Before it undoes a change, it checks that the files still have the
hashes that the change recorded. If a change in the middle of the journal were simply deleted, that check
would fail for the change before it.

So an old change is merged into the change before it. The earlier change keeps its backup and records the
later change's new hashes. One rollback then undoes both changes.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from gpubuild.core import shell
from gpubuild.core.codes import Code
from gpubuild.core.findings import Finding
from gpubuild.install.journal import Change, State, read_changes
from gpubuild.platforms import host

# The number of each package's newest changes that are never merged.
SEPARATE_CHANGES = 3


def merge_old_backups(root: Path) -> list[Finding]:
    """Merge each old change into the same package's previous change, and delete the old change's backup.

    A change is old if it is not among the package's newest `SEPARATE_CHANGES` changes. It is merged only if
    its backup holds nothing but files that the previous change installed.
    """
    findings = finish_pruning(root)
    committed = [change for change in read_changes(root) if change.state == State.COMMITTED]
    for package in {change.package for change in committed}:
        for change in [change for change in committed if change.package == package][:-SEPARATE_CHANGES]:
            if _merged_with_previous(change):
                change.enter(State.PRUNED)
                findings = finish_pruning(root)
    return findings


def delete_backups(root: Path, min_age: float | None = None) -> list[Finding]:
    """Delete the backups of finished changes, even backups of files that gpubuild did not install.

    If `min_age` is given, keep the backups that are younger than that number of seconds.
    """
    for change in read_changes(root):
        if change.state in (State.COMMITTED, State.ABANDONED) and (min_age is None or change.age > min_age):
            change.enter(State.PRUNED)
    return finish_pruning(root)


def finish_pruning(root: Path) -> list[Finding]:
    """Delete each change that is marked as pruned, after merging it into the previous change if possible.

    Return a warning if some files cannot be deleted. This is safe to repeat after a crash.
    """
    stuck = []
    for change in read_changes(root):
        if change.state == State.PRUNED:
            if merged := _merged_with_previous(change):
                merged.replace_plan()
            stuck += change.delete()
    if not stuck:
        return []
    summary, remedy = "an old backup holds files that only root can delete", f"sudo rm -r {shell.join(stuck)}"
    if host.system().is_windows:
        summary = "an old backup holds files that are in use, or that only an administrator can delete"
        remedy = f"close every program that uses this environment, and delete {shell.join(stuck)}"
    return [Finding(Code.BACKUP_NEEDS_ROOT, "warning", summary, "", remedy)]


def _merged_with_previous(change: Change) -> Change | None:
    """Return the package's previous change, extended so that undoing it also undoes `change`.

    Return None if there is no previous committed change, or if the two changes cannot be merged safely.
    """
    previous = _previous_change(change)
    if not (change.heading and previous and previous.heading and previous.state == State.COMMITTED):
        return None
    # A slot is named after the position of its entry, so the previous change's entries keep their order.
    entries = {Path(entry.path): entry for entry in previous.entries}
    for entry in change.entries:
        path = Path(entry.path)
        earlier = entries.get(path)
        if entry.old is not None and not (earlier and earlier.new == entry.old):
            return None
        if earlier:
            entries[path] = replace(earlier, new=entry.new)
        elif any(path.is_relative_to(other) or other.is_relative_to(path) for other in entries):
            # The hash of the outer folder would no longer describe what a rollback finds.
            return None
        else:
            entries[path] = entry
    heading = replace(change.heading, present=previous.heading.present)
    return replace(previous, heading=heading, entries=tuple(entries.values()))


def _previous_change(change: Change) -> Change | None:
    previous = None
    for other in read_changes(change.root):
        if other.folder == change.folder:
            break
        if other.package == change.package and other.state != State.PRUNED:
            previous = other
    return previous
