"""Manages the downloaded files in the cache.

The downloads folder may also hold files that the user put there. gpubuild owns only the files that have a
note, `.NAME.sha256`, next to them. The note holds the file's hash, followed by the word `index` if the file
came from a package index.

On a package index, a file name identifies one file. Elsewhere, different files can share a name: conda-forge
uses the same name for different platforms. The first file with a name is stored as `NAME`, and later files
with that name are stored as `HASH-NAME`.
"""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import fs
from gpubuild.obtain.integrity import Hashes, damage, hash_difference
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Step

_HASH_DIGITS = 12
_FROM_INDEX = " index"


@dataclass(frozen=True)
class DownloadCache:
    cache: Cache

    def files(self) -> list[Path]:
        return [file for file in fs.children(self.cache.downloads) if self.owns(file)]

    def owns(self, file: Path) -> bool:
        return file.parent == self.cache.downloads and file.is_file() and _note(file).exists()

    def find(self, name: str, hashes: Hashes, step: Step, *, thorough: bool = False) -> Path | None:
        """Return the cached file called `name`, or None if the file is missing or damaged.

        A damaged file is deleted, unless the user put it in the cache.
        """
        file = self.cache.downloads / name
        with self.cache.locked(name, step):
            if not self.owns(file):
                # A file that gpubuild did not download is used only if a hash shows that it is correct.
                matches = hashes and file.is_file() and not hash_difference(file, hashes)
                return file if matches else None
            expected = hashes or (("sha256", _noted_sha256(file)),)
            if not (hash_difference(file, expected) or damage(file, name, thorough=thorough)):
                return file
            step.announce(f"the cached {name} is damaged, and is fetched again")
            for path in (file, _note(file)):
                fs.remove(path)
            return None

    def find_by_hash(self, name: str, hashes: Hashes, step: Step) -> Path | None:
        """Return the cached file that was downloaded as `name` and matches `hashes`, or None.

        Any damaged file that the search finds is deleted, unless the user put it in the cache.
        """
        for file in files_named(self.cache.downloads, name):
            with self.cache.locked(file.name, step):
                if file.is_file() and not hash_difference(file, hashes):
                    return file
            # Without hashes, `find` compares the file with its own note, and removes only a damaged file.
            self.find(file.name, (), step)
        return None

    def add(self, partial: Path, name: str, *, keep_namesake: bool) -> Path | None:
        """Move the finished download `partial` into the cache as `name`, and return its new path.

        Return None if the name is taken by a file that gpubuild does not own. With `keep_namesake`, a
        different cached file of the same name is kept instead of being replaced. The caller must hold the
        cache's lock for `name`.
        """
        file = self.cache.downloads / name
        if keep_namesake and self.owns(file):
            file = free_place(partial, file)
        if fs.exists(file) and not self.owns(file):
            return None
        _note(file).write_text(fs.file_sha256(partial))
        return fs.replace(partial, file)

    def is_from_index(self, name: str) -> bool:
        """Return whether the cached file `name` is recorded as having come from a package index."""
        return fs.read_text(_note(self.cache.downloads / name)).endswith(_FROM_INDEX)

    def mark_from_index(self, file: Path, step: Step) -> None:
        """Record that a package index lists this file. Do nothing for a file that is not in the cache."""
        if not self.owns(file) or self.is_from_index(file.name):
            return
        # In a shared cache the note may belong to another user. The index is then asked again next time.
        with self.cache.locked(file.name, step), contextlib.suppress(PermissionError):
            _note(file).write_text(_noted_sha256(file) + _FROM_INDEX)


def files_named(folder: Path, name: str) -> list[Path]:
    """Return the files in `folder` that were downloaded as `name`: first NAME, then each HASH-NAME."""
    with_hash = fs.children(folder, rf"[0-9a-f]{{{_HASH_DIGITS}}}-{re.escape(name)}\Z")
    return [file for file in (folder / name, *with_hash) if file.is_file()]


def free_place(file: Path, destination: Path) -> Path:
    """Return a path at which to store `file` without overwriting different content.

    The path is `destination`, unless a different file is there. In that case, the start of the hash of `file`
    is put in front of the name.
    """
    if not destination.is_file():
        return destination
    sha256 = fs.file_sha256(file)
    if fs.file_sha256(destination) == sha256:
        return destination
    return destination.with_name(f"{sha256[:_HASH_DIGITS]}-{destination.name}")


def _note(file: Path) -> Path:
    return file.with_name(f".{file.name}.sha256")


def _noted_sha256(file: Path) -> str:
    return fs.read_text(_note(file)).removesuffix(_FROM_INDEX)
