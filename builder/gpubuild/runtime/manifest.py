"""Writes and checks manifests, which show whether a folder was damaged after gpubuild created it.

A manifest is a JSON file in the folder that lists the size, modification time and hash of each file.
"""

from __future__ import annotations

import json
import os
from pathlib import Path

from gpubuild.core import fs

_NAME = ".gpubuild-manifest.json"
_FORMAT = 1


def write(folder: Path) -> None:
    files: dict[str, object] = {}
    for name, path in fs.walk(folder):
        if path.is_symlink():
            files[name] = os.readlink(path)
        elif path.is_file():
            status = path.stat()
            files[name] = [status.st_size, status.st_mtime_ns, fs.file_sha256(path)]
    (folder / _NAME).write_text(json.dumps({"format": _FORMAT, "files": files}))


def is_in(folder: Path) -> bool:
    return os.path.isfile(folder / _NAME)


def is_intact(folder: Path, *, thorough: bool = False) -> bool:
    """Return whether every file that the folder's manifest lists is unchanged.

    By default, a file with the recorded size and modification time counts as unchanged, because hashing a
    whole toolkit is slow. With `thorough`, every file is hashed.
    """
    try:
        recorded = json.loads((folder / _NAME).read_text())
        return recorded["format"] == _FORMAT and all(
            _matches(os.path.join(folder, name), entry, thorough) for name, entry in recorded["files"].items()
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False


def _matches(path: str, entry: str | list[object], thorough: bool) -> bool:
    if isinstance(entry, str):
        return os.readlink(path) == entry
    size, modified, sha256 = entry
    status = os.stat(path)
    if status.st_size != size:
        return False
    return (status.st_mtime_ns == modified and not thorough) or fs.file_sha256(Path(path)) == sha256
