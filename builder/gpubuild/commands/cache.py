"""Lists and prunes the cache, and an environment's backups."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from gpubuild.commands.session import begin
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import StrPath
from gpubuild.core.results import CacheEntry, CacheResult
from gpubuild.inspect.target import find_target
from gpubuild.install import access
from gpubuild.install.backups import delete_backups
from gpubuild.install.journal import read_changes
from gpubuild.platforms import host
from gpubuild.runtime.cache import DAY, Cache


def cache_folder() -> Path:
    """Return the path of gpubuild's cache. The variable GPUBUILD_CACHE_DIR overrides the default."""
    return Cache.locate().root


def list_cache(*, reporter: Reporter | None = None) -> CacheResult:
    """List the cache. The result's `entries` give the kind, path, size and last use of each entry."""
    with begin(CacheResult(folder=cache_folder()), reporter) as session:
        session.result = replace(session.result, entries=tuple(Cache.locate().entries()))
    return session.result


def prune_cache(*, days: int = 30, reporter: Reporter | None = None) -> CacheResult:
    """Delete the cache entries that have not been used for `days` days. With 0, delete all entries.

    Installed packages do not depend on the cache, so they keep working. The result's `entries` list what was
    deleted.
    """
    with begin(CacheResult(folder=cache_folder()), reporter) as session:
        host.require_builds()
        session.result = replace(session.result, entries=tuple(Cache.locate().prune(days, session.monitor)))
    return session.result


def prune_backups(
    *, python: StrPath | None = None, days: int = 0, reporter: Reporter | None = None
) -> CacheResult:
    """Delete an environment's backups. `rollback` can then no longer undo the changes that made them.

    The result's `entries` list what was deleted.

    Args:
        python: The target interpreter or environment folder. The default is the active environment.
        days: Delete only the backups that are older than this many days. With 0, delete all backups.
        reporter: Receives progress, and the result so far.
    """
    with begin(CacheResult(), reporter) as session:
        host.require_builds()
        target = find_target(python)
        access.require_writable(target)
        with access.locked(target, session.monitor):
            before = [
                CacheEntry("backups", change.folder, change.size, time.time() - change.age)
                for change in read_changes(target.root)
            ]
            session.note(*delete_backups(target.root, min_age=days * DAY if days else None))
        session.result = replace(
            session.result,
            folder=target.root,
            entries=tuple(entry for entry in before if not entry.path.exists()),
        )
    return session.result
