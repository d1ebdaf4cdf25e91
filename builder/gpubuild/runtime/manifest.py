"""A list of a folder's files, stored in that folder, for detecting damage before the folder is used."""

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
    """Return whether the folder's files still match its manifest.

    Toolkits are large, so a file whose size and time are unchanged is hashed only if `thorough` is true.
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
