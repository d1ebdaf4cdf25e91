"""Keeps compiled kernels, each with the state of the files that it may depend on. gpubuild adds this module.

The caller's files are compared by content, since times and sizes can stay the same across a change. An entry
is one file, which appears whole or not at all, so processes share a cache with no lock.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from typing import Any

_DIGEST_SIZE = hashlib.sha256().digest_size


class Watched:
    """The files that were read or looked for, and what each held."""

    def __init__(self) -> None:
        self.contents: dict[str, str | None] = {}
        self.real_folders: dict[str, str] = {}
        # The hundreds of system headers that nvcc reads are compared by size and time, which is far quicker.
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
        """Whether the compiler saw what was read here. The stamps tell of a change that was undone since."""
        same_stamps = all(identity(path) == stamp for path, stamp in self._stamps.items())
        return same_stamps and _still_hold(self.contents, self.real_folders, self.identities)


class Entry:
    """The place in the cache for what `key` describes. Where `folder` is false, there is no cache."""

    def __init__(self, folder: Any, key: list[Any]) -> None:
        name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:40]
        self._path = os.path.join(folder, f"{name}.kernel") if folder else None

    def load(self) -> bytes | None:
        data = (self._path and _read(self._path)) or b""
        digest, body = data[:_DIGEST_SIZE], data[_DIGEST_SIZE:]
        if hashlib.sha256(body).digest() != digest:
            return None
        states, _, binary = body.partition(b"\n")
        return binary if _still_hold(*json.loads(states)) else None

    def store(self, binary: bytes, watched: Watched) -> None:
        """A cache that cannot be written costs time, and is no error."""
        if not (self._path and watched.untouched()):
            return
        body = (
            json.dumps([watched.contents, watched.real_folders, watched.identities]).encode() + b"\n" + binary
        )
        unfinished = f"{self._path}.{os.urandom(8).hex()}"
        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(unfinished, "xb") as file:
                file.write(hashlib.sha256(body).digest() + body)
            os.replace(unfinished, self._path)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(unfinished)


def identity(path: str | None) -> list[Any] | None:
    """Tells a file from its replacement without reading it: a compiler is too large to read."""
    try:
        status = os.stat(path or "")
    except (OSError, ValueError):
        return None
    return [path, status.st_size, status.st_mtime_ns]


def _still_hold(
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
