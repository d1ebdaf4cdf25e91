"""Undoes the last change, or what a crash left of one."""

from __future__ import annotations

import tempfile
from pathlib import Path

from gpubuild.cli.output import Console
from gpubuild.core import fs
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding, first_few
from gpubuild.core.report import Report
from gpubuild.core.request import command_line
from gpubuild.inspect.copies import PackageNames, copies_inside
from gpubuild.inspect.distributions import fits, visible_distributions
from gpubuild.inspect.target import Target
from gpubuild.install import access, bystanders, swap
from gpubuild.install.advice import notebook_advice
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
from gpubuild.install.transaction import changed_paths, files_changed, prune, require_backup, undo
from gpubuild.registry import load_recipe, recipe_names


def unfinished_changes(target: Target) -> list[Change]:
    """Newest first. One whose state is lost counts, unless a later change was built over it."""
    changes = read_changes(target.root)
    return [c for c in reversed(changes) if c.state in UNFINISHED or (c.state is None and c is changes[-1])]


def journal_findings(target: Target, python: str | None) -> list[Finding]:
    unfinished = unfinished_changes(target)
    findings = [
        Finding(
            "unfinished-change",
            "error",
            f"{'the rollback of ' * (change.state in (State.UNDOING, State.UNDONE))}{change} was cut short",
            f"its journal is {change.folder}",
            command_line("rollback", python=python),
        )
        for change in unfinished
    ]
    return findings + [
        Finding(
            "journal-damaged",
            "warning",
            f"{change} can no longer be undone",
            "neither copy of its plan can be read",
            command_line("cache", "prune", "--backups", python=python) + "   (deletes every backup)",
        )
        for change in read_changes(target.root)
        if change.heading is None and change.state == State.COMMITTED
    ]


def recover(target: Target, console: Console, report: Report) -> None:
    """Before a build. A change that cannot be undone is set aside, since the build replaces its files."""
    for change in unfinished_changes(target):
        try:
            with access.installers_locked_out(target, console):
                undo(
                    change, _entries_to_keep(target, change, bystanders.dependencies_to_keep(target, change))
                )
            console.say("recovered", f"{change} was cut short, and has been undone")
            report.fields["changed"] = True
            report.aftermath = "An unfinished change was undone. Nothing else was changed."
        except UnsupportedError as obstacle:
            change.enter(State.ABANDONED)
            summary = f"{change} could not be undone"
            report.findings.append(Finding("change-abandoned", "warning", summary, obstacle.finding.evidence))


def roll_back(
    target: Target, package: str | None, console: Console, report: Report, *, force: bool = False
) -> None:
    """After a crash, only the unfinished change is undone: the one before it may be the one that worked."""
    access.require_writable(target)
    with access.locked(target, console), access.installers_locked_out(target, console):
        remove_empty_folders(journal_folder(target.root), target.root)
        for change in unfinished_changes(target) or [_last_change(target, package)]:
            _undo_with_care(target, change, force, report)
            console.show(f"undid {change}")


def _undo_with_care(target: Target, change: Change, force: bool, report: Report) -> None:
    kept = bystanders.dependencies_to_keep(target, change)
    keep = _entries_to_keep(target, change, kept)
    names = load_recipe(str(change.package)).names if change.package in recipe_names() else None
    users = bystanders.dependents(target, names.distribution) if names else {}
    try:
        if change.state not in (State.STAGING, State.UNDONE):
            require_backup(change, keep)
            if theirs := _changed_by_others(target, change, keep, names):
                _set_aside(target, change, theirs, force, report)
        undo(change, keep)
    finally:
        _note_progress(change, report)

    if kept:
        summary = f"kept {', '.join(sorted(kept))}, which other packages need, or someone has changed since"
        report.findings.append(Finding("dependencies-kept", "info", summary))
    restored = names and visible_distributions(target).get(names.distribution)
    if broken := sorted(
        name for name, wanted in users.items() if not (restored and fits(restored.version, wanted))
    ):
        summary = f"{', '.join(broken)} will not work without the {change.package} that was removed"
        remedy = command_line(str(change.package), python=target.python)
        report.findings.append(Finding("dependents-broken", "warning", summary, remedy=remedy))
    if lacking := bystanders.lacking_for(target, [change.root / e.path for e in change.entries if e.old]):
        report.findings.append(
            Finding(
                "restored-copy-incomplete",
                "warning",
                f"the restored {change.package} may not work: what it was installed with has changed since",
                "it needs " + first_few(lacking, "; "),
                f"install it again with {'conda' if target.is_conda else 'pip'}, which brings those back\n"
                f"or build it again: {command_line(str(change.package), python=target.python)}",
            )
        )
    report.findings += notebook_advice(change.package or "package")


def _entries_to_keep(target: Target, change: Change, dependencies: set[str]) -> set[Entry]:
    """Those of the dependencies that stay, and of a toolkit that came with the change and serves another."""
    paths = {entry: change.root / entry.path for entry in change.entries}
    new_toolkits = {
        path for entry, path in paths.items() if path.parent == target.own_folder and not entry.old
    }
    shared = new_toolkits and new_toolkits & bystanders.toolkits_in_use(target, apart_from=paths.values())
    return {entry for entry, path in paths.items() if dependencies & set(entry.owners) or path in shared}


def _changed_by_others(
    target: Target, change: Change, keep: set[Entry], names: PackageNames | None
) -> list[Path]:
    """What stands where the backup would go; and, if ours has been replaced, the rest of the other copy."""
    changed = changed_paths(change, keep)
    ours = [change.root / entry.path for entry in change.entries if entry.new and not entry.owners]
    if names and change.state == State.COMMITTED and (changed or not all(map(fs.exists, ours))):
        journalled = [change.root / entry.path for entry in change.entries]
        others = [copy for copy in copies_inside(target, names) if copy.location not in journalled]
        paths = plan_removal(target, others).paths
        changed += sorted(path for path in paths if not any(map(path.is_relative_to, journalled)))
    return changed


def _set_aside(target: Target, change: Change, paths: list[Path], force: bool, report: Report) -> None:
    if not force:
        package = [change.package] if change.package in recipe_names() else []
        command = command_line("rollback", *filter(None, package), "--force", python=target.python)
        raise files_changed(change, paths, f"{command}\nwhich sets those files aside, and deletes none")
    (parent := target.own_folder / "set-aside").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{change.package}-", dir=parent))
    summary = f"the files that had changed are kept in {folder}"
    report.findings.append(Finding("files-set-aside", "warning", summary, first_few(list(map(str, paths)))))
    report.fields["changed"], report.aftermath = True, "The rollback is unfinished. Run it again."
    for path in paths:
        place = folder / path.relative_to(target.root if path.is_relative_to(target.root) else path.anchor)
        place.parent.mkdir(parents=True, exist_ok=True)
        swap.move(path, place)


def delete_backups(target: Target, min_age: float | None, console: Console, report: Report) -> None:
    access.require_writable(target)
    with access.locked(target, console):
        sizes = {change.folder: change.size for change in read_changes(target.root)}
        report.findings += prune(target.root, keep=0, min_age=min_age)
    removed = [folder for folder in sizes if not folder.exists()]
    report.fields.update(removed=removed, freed=sum(map(sizes.__getitem__, removed)))
    console.show(f"deleted {len(removed)} backups in {target.root}")


def _note_progress(change: Change, report: Report) -> None:
    if not change.folder.exists():
        report.fields.update(changed=True, package=change.package)
        report.aftermath = "The rollback is complete."
    elif change.state in (State.UNDOING, State.UNDONE):
        report.aftermath = "The rollback is unfinished. Run it again."


def _last_change(target: Target, package: str | None) -> Change:
    for change in reversed(read_changes(target.root)):
        if change.state == State.PRUNED:
            change.delete()
        elif change.state == State.COMMITTED and (
            change.heading is None or package in (None, change.heading.package)
        ):
            return change
    raise UnsupportedError(
        "nothing-to-roll-back",
        f"there is no change {f'of {package} ' if package else ''}to undo in {target.root}",
        "none was made, or each has been undone, or the backups were pruned",
        "if you meant another environment, name it with --python",
    )
