"""Switches one path between its old and its new content, in a way that is safe to repeat after a crash.

A swap keeps no log. It finds out which steps are already done by hashing the files on disk.

Content that is taken out of the path is moved to a storage location called a slot. A complete copy of both
the old and the new content therefore exists at every moment.
"""

from __future__ import annotations

import errno
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import fs
from gpubuild.platforms import host


@dataclass(frozen=True)
class Swap:
    path: Path
    # The hashes of the old and the new content. None means that the path does not exist.
    old: str | None
    new: str | None
    # The common prefix of the paths of this swap's slots.
    stem: Path

    @property
    def slots(self) -> tuple[Path, Path]:
        return Path(f"{self.stem}-a"), Path(f"{self.stem}-b")

    @property
    def partial(self) -> Path:
        """The temporary path to which content is copied. The copy is renamed when it is complete."""
        return Path(f"{self.stem}-partial")

    def stage(self, source: Path, grant: int = 0) -> None:
        """Copy the new content from `source` into storage, and add the permission bits in `grant`."""
        self._copy(source, self.slots[0], hard_link=host.shares_files, grant=grant)

    def is_changed(self, *, interrupted: bool) -> bool:
        """Return whether someone else has put content at the path, which `set_to` would destroy."""
        current = fs.digest(self.path)
        return current not in (self.old, self.new, None) and not (interrupted and self._is_partly_removed())

    def can_set_to(self, wanted: str | None) -> bool:
        return not wanted or fs.digest(self.path) == wanted or bool(self._slot_holding(wanted))

    def set_to(self, wanted: str | None) -> None:
        current = fs.digest(self.path)
        if current == wanted:
            return
        source = self._slot_holding(wanted) if wanted else None
        if source and current in (self.old, self.new) and current and host.exchange(source, self.path):
            return
        if current:
            self._put_aside(current)
        if source:
            # The parent may be missing, because uninstallers remove the folders that they empty.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not _try_rename(source, self.path):
                self._copy(source, self.path)

    def _put_aside(self, current: str) -> None:
        if current in (self.old, self.new) and not self._slot_holding(current):
            free = next(slot for slot in self.slots if fs.digest(slot) not in {self.old, self.new} - {None})
            fs.remove(free)
            if _try_rename(self.path, free):
                return
            self._copy(self.path, free)
        fs.remove(self.path)

    def _copy(self, source: Path, destination: Path, *, hard_link: bool = False, grant: int = 0) -> None:
        fs.remove(self.partial)
        fs.copy(source, self.partial, hard_link=hard_link, grant=grant)
        for _, path in fs.walk(self.partial):
            if not path.is_symlink():
                host.flush(path)
        host.rename(self.partial, destination)
        host.flush(destination.parent)

    def _slot_holding(self, content: str) -> Path | None:
        return next((slot for slot in self.slots if fs.digest(slot) == content), None)

    def _is_partly_removed(self) -> bool:
        """Return whether the path is a folder that was backed up, and then only partly removed."""
        remaining = fs.listing(self.path).items()
        copies = [self._slot_holding(content) for content in (self.old, self.new) if content]
        return any(remaining <= fs.listing(copy).items() for copy in copies if copy)


def move(source: Path, destination: Path) -> None:
    if not _try_rename(source, destination):
        fs.copy(source, destination)
        fs.remove(source)


def _try_rename(source: Path, destination: Path) -> bool:
    """Rename a path, and return True. Return False if the system requires a copy instead.

    A copy is required between filesystems, and for a folder in a lower layer of overlayfs.
    """
    try:
        host.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return False
    return True
