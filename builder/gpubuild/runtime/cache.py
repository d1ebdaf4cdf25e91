"""Manages gpubuild's cache folder.

Each entry is created atomically, and is checked for damage when it is used. Any entry can be deleted, because
gpubuild can make it again.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.results import CacheEntry
from gpubuild.platforms import host
from gpubuild.runtime import locks, manifest
from gpubuild.runtime.monitor import Monitor, Step

KINDS = ("downloads", "indexes", "tools", "toolkits", "wheels", "gpus", "checks", "logs")
_KEPT_LOG_FOLDERS = 20
# The locks that this process's threads hold or wait for.
_locks_in_this_process: list[Path] = []
DAY = 24 * 3600
# Releases before 0.3.0 resolved with pip too, and left its cache in indexes/pip.
_PIP_CACHE_FOLDERS = {"http", "http-v2", "selfcheck", "wheels"}


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def locate(cls) -> Cache:
        if chosen := os.environ.get("GPUBUILD_CACHE_DIR"):
            return cls(Path(os.path.abspath(os.path.expanduser(chosen))))
        if host.system().is_windows:
            # Microsoft Store Python redirects the files that it writes under AppData, but not the programs
            # that it starts, so it could not run a compiler from there.
            return cls(Path.home() / ".cache/gpubuild")
        import platformdirs

        return cls(platformdirs.user_cache_path("gpubuild", appauthor=False))

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def gpus(self) -> Path:
        return self.root / "gpus"

    @property
    def checks(self) -> Path:
        return self.root / "checks"

    @property
    def indexes(self) -> Path:
        """The cache folder that gpubuild gives to uv, so that the user's own uv cache is not changed."""
        return self.root / "indexes"

    @contextlib.contextmanager
    def in_use(self, monitor: Monitor, *, alone: bool = False) -> Iterator[None]:
        """Lock the whole cache until the `with` block ends.

        The lock is shared by default, so several builds can run at the same time. Pruning passes `alone=True`
        to get an exclusive lock.
        """
        try:
            for folder in (*KINDS, "locks"):
                (self.root / folder).mkdir(parents=True, exist_ok=True)
            if not host.may_write(self.root / "locks"):
                raise PermissionError(f"{self.root / 'locks'} is read-only")
        except OSError as error:
            raise UnsupportedError(
                Code.CACHE_NOT_WRITABLE,
                f"gpubuild cannot write to its cache in {self.root}",
                str(error),
                "set GPUBUILD_CACHE_DIR to a folder that you can write to",
            ) from error
        with locks.flocked(
            self.root / "locks",
            lambda: monitor.say("waiting", f"for another gpubuild process to finish with {self.root}"),
            shared=not alone,
        ):
            yield

    def new_log_folder(self, label: str) -> Path:
        logs = self.root / "logs"
        for old in fs.children(logs)[:-_KEPT_LOG_FOLDERS]:
            with contextlib.suppress(OSError):
                if time.time() - old.stat().st_mtime > DAY and _is_own("logs", old):
                    fs.remove(old)
        for number in itertools.count(os.getpid()):
            folder = logs / f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-{number}"
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                break
        return folder

    @contextlib.contextmanager
    def locked(self, name: str, step: Step) -> Iterator[None]:
        lock_file = self.root / "locks" / name
        # The lock file's modification time records when the entry was last used. In a shared cache, the file
        # may belong to another user.
        with contextlib.suppress(PermissionError):
            lock_file.touch()

        def on_wait() -> None:
            if _locks_in_this_process.count(lock_file) == 1:
                step.announce(f"waiting for another gpubuild process to make {name}")

        _locks_in_this_process.append(lock_file)
        try:
            with locks.flocked(lock_file, on_wait):
                yield
        finally:
            _locks_in_this_process.remove(lock_file)

    @contextlib.contextmanager
    def entry(
        self, kind: str, name: str, fill: Callable[[Path], None], step: Step, *, refill: bool = False
    ) -> Iterator[Path]:
        """Yield a cache entry's folder, and keep it locked for the block.

        If the entry is missing or damaged, or `refill` is true, first call `fill` with an empty folder to
        create the entry.
        """
        folder = self.root / kind / name
        with self.locked(name, step):
            # Never replace a folder of the user's. A folder whose name ends in a hash must be gpubuild's own,
            # even if it has lost its manifest.
            if fs.exists(folder) and not (manifest.is_in(folder) or re.search(r"-[0-9a-f]{8,}$", name)):
                raise UnsupportedError(
                    Code.CACHE_NOT_WRITABLE,
                    f"{folder} already exists, and gpubuild did not create it",
                    remedy="move it somewhere else\n"
                    "or set GPUBUILD_CACHE_DIR to a folder that only gpubuild uses",
                )
            if folder.exists() and not refill and not manifest.is_intact(folder, thorough=kind == "wheels"):
                step.announce(f"the cached {name} is damaged, and will be recreated")
                refill = True
            if refill or not folder.exists():
                partial = folder.with_name(f".{name}.partial")
                fs.remove(partial)
                partial.mkdir()
                try:
                    fill(partial)
                    manifest.write(partial)
                    if folder.exists():
                        host.rename(folder, partial / ".replaced")
                        fs.remove(partial / ".replaced")
                    host.rename(partial, folder)
                finally:
                    fs.remove(partial)
            yield folder

    def has(self, kind: str, name: str) -> bool:
        return manifest.is_in(self.root / kind / name)

    def names(self, kind: str, start: str) -> list[str]:
        return [path.name for path in fs.children(self.root / kind, re.escape(start)) if manifest.is_in(path)]

    def entries(self) -> list[CacheEntry]:
        entries = []
        for kind in KINDS:
            for path in self._own_entries(kind):
                # Another run may replace an entry while it is being measured.
                with contextlib.suppress(FileNotFoundError):
                    entries.append(CacheEntry(kind, path, fs.size(path), self._last_use(path)))
        return entries

    def prune(self, days: int, monitor: Monitor) -> list[CacheEntry]:
        """Remove the entries that have not been used for `days` days, or all entries if `days` is 0.

        Also remove the partial entries that killed runs left behind. Return the entries that were removed.
        """
        with self.in_use(monitor, alone=True):
            stale = [
                entry for entry in self.entries() if not days or entry.last_use < time.time() - days * DAY
            ]
            for entry in stale:
                # Rename the entry first, so that an interrupted removal leaves nothing that looks like an
                # entry. The loop over the locks below then deletes it.
                (self.root / "locks" / entry.path.name).touch()
                fs.remove(partial := entry.path.with_name(f".{entry.path.name}.partial"))
                host.rename(entry.path, partial)
                # Releases before 0.3.0 wrote a second metadata file, named "checked".
                for note in ("checked", "sha256") if entry.kind == "downloads" else ():
                    fs.remove(entry.path.with_name(f".{entry.path.name}.{note}"))
            # Every partial entry that gpubuild creates has a lock file with the same name.
            for lock in fs.children(self.root / "locks"):
                candidates = [self.root / kind / f".{lock.name}.partial" for kind in KINDS]
                partials = [path for path in candidates if fs.exists(path)]
                for partial in partials:
                    fs.remove(partial)
                if partials and not any(fs.exists(self.root / kind / lock.name) for kind in KINDS):
                    fs.remove(lock)
        return stale

    def _own_entries(self, kind: str) -> list[Path]:
        """Return the paths in the cache's `kind` subfolder that gpubuild created.

        Any other path is left out, because GPUBUILD_CACHE_DIR may name a folder in which the user already has
        a subfolder such as "downloads" or "logs".
        """
        return [path for path in fs.children(self.root / kind) if _is_own(kind, path)]

    def _last_use(self, path: Path) -> float:
        return max(
            file.lstat().st_mtime for file in (path, self.root / "locks" / path.name) if fs.exists(file)
        )


def _is_own(kind: str, path: Path) -> bool:
    name = path.name
    if name.startswith(".") or path.is_symlink():
        return False
    if kind == "downloads":
        is_solution = re.fullmatch(r"conda-solution-[0-9a-f]{12}\.json", name)
        return bool(is_solution) or (path.is_file() and path.with_name(f".{name}.sha256").is_file())
    if kind in ("gpus", "checks"):
        return bool(re.fullmatch(r"[0-9a-f]{20}", name)) and path.is_file()
    inside = {child.name for child in fs.children(path)}
    if kind == "indexes":
        return (name == "uv" and "CACHEDIR.TAG" in inside) or (
            name == "pip" and path.is_dir() and inside <= _PIP_CACHE_FOLDERS
        )
    if kind == "logs":
        is_named = path.is_dir() and re.fullmatch(r"[0-9]{8}-[0-9]{6}-.+-[0-9]+", name)
        return bool(is_named) and all(re.fullmatch(r"[0-9]{2,}-[a-z0-9-]+\.log", log) for log in inside)
    return manifest.is_in(path)
