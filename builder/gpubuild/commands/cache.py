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
    return Cache.locate().root


def list_cache(*, reporter: Reporter | None = None) -> CacheResult:
    with begin(CacheResult(folder=cache_folder()), reporter) as session:
        session.result = replace(session.result, entries=tuple(Cache.locate().entries()))
    return session.result


def prune_cache(*, days: int = 30, reporter: Reporter | None = None) -> CacheResult:
    """Remove the entries that have not been used for that long; with 0, all. No install depends on them."""
    with begin(CacheResult(folder=cache_folder()), reporter) as session:
        host.require_builds()
        session.result = replace(session.result, entries=tuple(Cache.locate().prune(days, session.monitor)))
    return session.result


def prune_backups(
    *, python: StrPath | None = None, days: int = 0, reporter: Reporter | None = None
) -> CacheResult:
    """Delete the environment's backups that are older than that. Those changes can no longer be undone."""
    with begin(CacheResult(), reporter) as session:
        host.require_builds()
        target = find_target(python)
        access.require_writable(target)
        with access.locked(target, session.monitor):
            before = [
                CacheEntry("backups", c.folder, c.size, time.time() - c.age)
                for c in read_changes(target.root)
            ]
            session.note(*delete_backups(target.root, min_age=days * DAY if days else None))
        session.result = replace(
            session.result,
            folder=target.root,
            entries=tuple(each for each in before if not each.path.exists()),
        )
    return session.result
