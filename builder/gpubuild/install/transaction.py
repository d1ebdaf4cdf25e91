"""Makes a change, or undoes a change. Rollback and crash recovery use the same code."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import fs, scope
from gpubuild.core.codes import Code
from gpubuild.core.errors import SHORTER_PATHS, UnsupportedError
from gpubuild.core.findings import first_few
from gpubuild.install.access import require_unloaded
from gpubuild.install.journal import Change, Entry, Heading, State, journal_folder, new_change
from gpubuild.install.swap import Swap
from gpubuild.platforms import host


@dataclass(frozen=True)
class Move:
    path: Path
    # The new content for the path, or None to remove the path.
    source: Path | None
    owners: tuple[str, ...] = ()
    from_cache: bool = False


def transact(
    root: Path, heading: Heading, moves: Sequence[Move], check: Callable[[], None], done: Callable[[], None]
) -> None:
    """Make every file move in order, and then call `check`. Undo the moves on any error or interrupt.

    `done` is called as soon as the change is committed. Ctrl-C is delayed until `done` has returned.
    """
    entries = {move: _entry(root, move) for move in moves}
    entries = {move: entry for move, entry in entries.items() if entry.old != entry.new}
    change = new_change(root, heading, tuple(entries.values()))
    require_unloaded(move.path for move in entries)
    _require_short_paths(change, list(entries))
    try:
        change.begin()
        # Files from the cache may have been created with a stricter umask. Give them the read permissions of
        # the new journal folder.
        readable = change.folder.stat().st_mode & 0o055
        for move, swap in zip(entries, change.swaps, strict=True):
            if move.source:
                swap.stage(move.source, readable if move.from_cache else 0)
        if changed := [
            f"{swap.path} has been changed" for swap in change.swaps if fs.digest(swap.path) != swap.old
        ]:
            summary = "files have changed while gpubuild was installing"
            raise UnsupportedError(Code.FILES_CHANGED, summary, first_few(changed), "run the build again")
        with scope.current().uninterrupted():
            change.enter(State.SWAPPING)
            _set_all([(swap, swap.new) for swap in change.swaps])
        check()
        with scope.current().uninterrupted():
            change.enter(State.COMMITTED)
            done()
    except BaseException:
        if change.state != State.COMMITTED:
            undo(change)
        raise


def undo(change: Change, keep: Collection[Entry] = ()) -> None:
    """Restore the old content of every path except the entries in `keep`, and delete the change's journal."""
    with scope.current().uninterrupted():
        if change.state not in (State.STAGING, State.UNDONE, State.PRUNED):
            require_backup(change, keep)
            require_undoable_now(change, keep)
            if changed := changed_paths(change, keep):
                raise files_changed(change, changed)
            change.enter(State.UNDOING)
            _set_all([(swap, swap.old) for swap in reversed(_swaps_without(change, keep))])
            change.enter(State.UNDONE)
        change.delete()


def require_undoable_now(change: Change, keep: Collection[Entry]) -> None:
    swaps = [swap for swap in _swaps_without(change, keep) if host.loaded_files(swap.path)]
    require_unloaded(swap.path for swap in swaps if fs.digest(swap.path) != swap.old)


def require_backup(change: Change, keep: Collection[Entry]) -> None:
    remedy = "run the build again, which replaces whatever is installed"
    if change.heading is None:
        raise UnsupportedError(
            Code.JOURNAL_DAMAGED,
            "the record of the last change is damaged, so it cannot be undone",
            f"the record in {change.folder} cannot be read; the backed-up files are still in that folder",
            remedy,
        )
    if lost := [swap for swap in _swaps_without(change, keep) if not swap.can_set_to(swap.old)]:
        evidence = first_few([f"the backup of {swap.path} is missing or damaged" for swap in lost])
        raise UnsupportedError(
            Code.FILES_CHANGED,
            f"{change} can no longer be undone",
            f"{evidence}\nwhat is left of the backup is in {change.folder}",
            "keep this install\nor reinstall the earlier package the way you first installed it\n"
            f"or {remedy}",
        )


def changed_paths(change: Change, keep: Collection[Entry] = ()) -> list[Path]:
    interrupted = change.state != State.COMMITTED
    return [swap.path for swap in _swaps_without(change, keep) if swap.is_changed(interrupted=interrupted)]


def files_changed(change: Change, paths: Sequence[Path], remedy: str = "") -> UnsupportedError:
    evidence = first_few([f"{path} has been changed" for path in paths])
    return UnsupportedError(
        Code.FILES_CHANGED,
        f"files have changed since {change}",
        f"{evidence}\nthe backup is in {change.folder}",
        remedy,
    )


def _swaps_without(change: Change, keep: Collection[Entry]) -> list[Swap]:
    return [swap for entry, swap in zip(change.entries, change.swaps, strict=True) if entry not in keep]


def _entry(root: Path, move: Move) -> Entry:
    path = move.path
    # Keep the slots beside the path if it cannot be renamed into the journal. That is the case on another
    # mount, and for a folder that this user cannot write to (such as root's), which can be renamed only
    # within its parent.
    beside = _mount_of(path.parent) != _mount_of(journal_folder(root)) or any(
        fs.is_folder(child) and not os.access(child, os.W_OK) for _, child in fs.walk(path)
    )
    return Entry(
        path=str(path.relative_to(root) if path.is_relative_to(root) else path),
        old=fs.digest(path),
        new=fs.digest(move.source) if move.source else None,
        beside=beside,
        owners=move.owners,
    )


def _require_short_paths(change: Change, moves: Sequence[Move]) -> None:
    """Raise if the path of any moved file would be longer than the system allows.

    The file's path in its backup slot is checked too, because that path is usually longer than the installed
    path and the file must still be readable there.
    """
    if (limit := host.longest_path()) is None:
        return
    for move, swap in zip(moves, change.swaps, strict=True):
        names = [name for top in (move.path, move.source) if top for name, _ in fs.walk(top)]
        longest = max(swap.partial, swap.path, key=lambda path: len(str(path))) / max(names, key=len)
        if len(str(longest)) > limit:
            summary = "the environment's path is too long for the files that must be installed in it"
            evidence = f"{longest}\nhas {len(str(longest))} characters, and this system allows {limit}"
            raise UnsupportedError(Code.PATH_TOO_LONG, summary, evidence, SHORTER_PATHS)


def _mount_of(folder: Path) -> object:
    return host.mount_of(next(path for path in (folder, *folder.parents) if path.exists()))


def _set_all(wanted: Sequence[tuple[Swap, str | None]]) -> None:
    for swap, content in wanted:
        swap.set_to(content)
    for folder in {folder for swap, _ in wanted for folder in (swap.path.parent, swap.stem.parent)}:
        with contextlib.suppress(FileNotFoundError):
            host.flush(folder)
