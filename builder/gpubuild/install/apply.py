"""Makes one change to an environment. A change is an install or an uninstall.

An install also removes every old copy of the package.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.findings import Finding
from gpubuild.inspect.copies import Copy, PackageNames, copies_inside
from gpubuild.inspect.target import Target
from gpubuild.install import access
from gpubuild.install.backups import merge_old_backups
from gpubuild.install.journal import Heading
from gpubuild.install.moves import plan_moves
from gpubuild.install.overlaps import require_no_overlap
from gpubuild.install.removal import Removal, plan_removal
from gpubuild.install.stage import Stage
from gpubuild.install.transaction import transact
from gpubuild.runtime.monitor import Monitor


@dataclass(frozen=True)
class ChangeSet:
    heading: Heading
    # Every copy with these names is removed from the environment, as are the `evicted` copies outside it.
    names: PackageNames
    evicted: tuple[Copy, ...] = ()
    # The files to install.
    stage: Stage | None = None
    # Maps each toolkit's or compiler's destination to its source in the cache. None removes the destination.
    tool_folders: Mapping[Path, Path | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Applied:
    copies: tuple[Copy, ...]
    # The paths that were moved to the backup.
    displaced: tuple[Path, ...]


def require_removable(target: Target, names: PackageNames, evicted: Sequence[Copy] = ()) -> Removal:
    """Return the paths that `apply` would remove. Raise an error if `apply` would refuse to remove them.

    Call this before a build, so that the user does not wait for a build that cannot be installed.
    """
    require_no_overlap(target, names)
    removal = plan_removal(target, [*copies_inside(target, names), *evicted])
    access.require_writable(target, *{path.parent for path in (*removal.paths, *removal.edits)})
    access.require_unloaded(removal.paths)
    return removal


def apply(
    target: Target,
    change: ChangeSet,
    scratch: Path,
    monitor: Monitor,
    check: Callable[[], None],
    done: Callable[[Applied], None],
) -> list[Finding]:
    """Apply the change in one transaction, and return any warnings from deleting old backups.

    `check` is called once the files are in place. If `check` raises, the change is undone. Otherwise the
    change is committed, and `done` is called.
    """
    with access.installers_locked_out(target, monitor):
        # Look for copies again, because pip takes no lock and may have run during the build.
        require_no_overlap(target, change.names)
        copies = [*copies_inside(target, change.names), *change.evicted]
        moves = plan_moves(
            change.stage or Stage(target, scratch / "nothing"), change.names, copies, change.tool_folders
        )
        access.require_writable(target, *{move.path.parent for move in moves})
        applied = Applied(tuple(copies), tuple(move.path for move in moves if fs.exists(move.path)))
        transact(target.root, change.heading, moves, check, lambda: done(applied))
    return merge_old_backups(target.root)
