"""Caches compiled kernels. gpubuild adds this module to PyCUDA.

Each entry records the state of the files that the kernel may depend on. The user's files are compared by
content, because a file can change and keep its size and modification time. An entry is one file that is
written atomically, so processes can share a cache without a lock.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from typing import Any

_DIGEST_SIZE = hashlib.sha256().digest_size


class Watched:
    """The state of every file that was read or looked for while preparing a kernel."""

    def __init__(self) -> None:
        self.contents: dict[str, str | None] = {}
        self.real_folders: dict[str, str] = {}
        # nvcc reads hundreds of system headers. They are compared by size and modification time, which is
        # much faster.
        self.identities: dict[str, list[Any] | None] = {}
        self._stamps: dict[str, list[Any] | None] = {}

    def note(self, path: str) -> None:
        self.identities.setdefault(path, identity(path))

    def read(self, path: str) -> bytes | None:
        stamp = self._stamps.setdefault(path, identity(path))
        data = _read(path) if stamp else None
        self.contents.setdefault(path, _digest(data))
        return data

    def resolve(self, folder: str) -> str:
        return self.real_folders.setdefault(folder, os.path.realpath(folder))

    def untouched(self) -> bool:
        """Return whether every watched file is still the same as when it was recorded.

        If so, the compiler has read the recorded contents. Sizes and modification times are compared as well
        as contents, to detect a file that was changed and then changed back.
        """
        same_stamps = all(identity(path) == stamp for path, stamp in self._stamps.items())
        return same_stamps and _are_unchanged(self.contents, self.real_folders, self.identities)


class Entry:
    """The cache entry for `key`. If `folder` is None or False, caching is disabled."""

    def __init__(self, folder: Any, key: list[Any]) -> None:
        name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:40]
        self._path = os.path.join(folder, f"{name}.kernel") if folder else None

    def load(self) -> bytes | None:
        data = (self._path and _read(self._path)) or b""
        digest, body = data[:_DIGEST_SIZE], data[_DIGEST_SIZE:]
        if hashlib.sha256(body).digest() != digest:
            return None
        states, _, binary = body.partition(b"\n")
        return binary if _are_unchanged(*json.loads(states)) else None

    def store(self, binary: bytes, watched: Watched) -> None:
        """Store the binary, unless a watched file has changed. A failure to write the cache is ignored."""
        if not (self._path and watched.untouched()):
            return
        body = (
            json.dumps([watched.contents, watched.real_folders, watched.identities]).encode() + b"\n" + binary
        )
        temporary = f"{self._path}.{os.urandom(8).hex()}"
        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(temporary, "xb") as file:
                file.write(hashlib.sha256(body).digest() + body)
            os.replace(temporary, self._path)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(temporary)


def identity(path: str | None) -> list[Any] | None:
    """Return the file's path, size and modification time, or None if the file does not exist.

    Comparing these values detects a replaced file without reading it. That matters for files such as
    compilers, which are too large to read for every kernel.
    """
    try:
        status = os.stat(path or "")
    except (OSError, ValueError):
        return None
    return [path, status.st_size, status.st_mtime_ns]


def _are_unchanged(
    contents: dict[str, str | None], real_folders: dict[str, str], identities: dict[str, Any]
) -> bool:
    return (
        all(_digest(_read(path)) == digest for path, digest in contents.items())
        and all(os.path.realpath(folder) == real for folder, real in real_folders.items())
        and all(identity(path) == stamp for path, stamp in identities.items())
    )


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except (OSError, ValueError):
        return None


def _digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()[:32]
