"""Hashes, copies and removes files and folders.

Given a symbolic link, these three operations act on the link, and not on the file that it points to.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from gpubuild.core import scope

T = TypeVar("T")

_LARGE_FILE_SIZE = 1 << 20
_JUNCTION = 0xA0000003
# What Windows reports while another program, such as a virus scanner, has a file open: access denied, sharing
# violation, lock violation, and "not empty" for a folder whose deleted files are still open.
_BUSY_WINDOWS_ERRORS = (5, 32, 33, 145)
# The pauses between retries, in seconds. They add up to ten seconds.
_RETRY_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.75, *[1.0] * 8, 0.5)


def exists(path: Path) -> bool:
    return os.path.lexists(path)


def is_folder(path: Path) -> bool:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return False
    return stat.S_ISDIR(status.st_mode) and not _is_link(status)


def _is_link(status: os.stat_result) -> bool:
    """Return whether the file is a symbolic link or a Windows junction.

    A junction needs a separate check, because Python reports a junction as an ordinary folder.
    """
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def children(folder: Path, pattern: str = "") -> list[Path]:
    """Return a folder's entries, sorted, or an empty list if the folder is missing or unreadable.

    `pattern` is a regular expression that the start of each name must match. In a folder with thousands of
    entries, passing `pattern` is much faster than filtering the returned list.
    """
    try:
        return [folder / name for name in sorted(filter(re.compile(pattern).match, os.listdir(folder)))]
    except OSError:
        return []


def read_text(path: Path) -> str:
    """Return a file's text, or an empty string if the file cannot be read.

    Bytes that are not valid UTF-8 are kept as surrogate escapes, so they can be written back unchanged.
    """
    try:
        return path.read_bytes().decode("utf-8", "surrogateescape")
    except OSError:
        return ""


def walk(root: Path) -> Iterator[tuple[str, Path]]:
    """Yield (relative name, path) for `root` and for everything below it. The name of `root` is ".".

    A folder comes before its contents. `__pycache__` folders are skipped, because any import may create them.
    """
    pending = [(".", root)]
    while pending:
        name, path = pending.pop()
        yield name, path
        if is_folder(path):
            prefix = "" if name == "." else name + "/"
            entries = [child for child in children(path) if child.name != "__pycache__"]
            pending += [(prefix + child.name, child) for child in reversed(entries)]


def file_sha256(path: Path) -> str:
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            sha256.update(block)
    return sha256.hexdigest()


def listing(root: Path) -> dict[str, str]:
    """Return a dict with an item for each file, link and folder under `root`.

    The key is the path relative to `root`. The value describes the type and the content.
    """
    return {name: _describe(path) for name, path in walk(root)}


def digest(path: Path) -> str | None:
    """Return a single hash for a file, a link or a whole folder, or None if the path does not exist."""
    if not exists(path):
        return None
    return hashlib.sha256(ascii(sorted(listing(path).items())).encode()).hexdigest()


def _describe(path: Path) -> str:
    status = path.lstat()
    if _is_link(status):
        return "link " + os.readlink(path)
    if stat.S_ISDIR(status.st_mode):
        return "folder"
    if not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
        return f"unreadable {status.st_size}"
    identity = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)
    known = scope.current().hashes
    if identity not in known or status.st_size < _LARGE_FILE_SIZE:
        known[identity] = file_sha256(path)
    # On Windows the executable bit only reflects the file's extension, and a backup renames the file.
    is_program = status.st_mode & stat.S_IXUSR and not hasattr(status, "st_file_attributes")
    return ("program " if is_program else "file ") + known[identity]


def size(root: Path) -> int:
    return sum(path.lstat().st_size for _, path in walk(root) if not is_folder(path))


def copy(source: Path, destination: Path, *, hard_link: bool = False, grant: int = 0) -> None:
    """Copy a file, link or folder, keeping permissions and times.

    With `hard_link`, files are hard-linked where the filesystem allows it.

    `grant` holds permission bits to add to the copy. A read, write or execute bit is added only if the
    source's owner has the same permission. For example, 0o055 turns 0o600 into 0o644, and 0o700 into 0o755.
    """
    mode = stat.S_IMODE(source.lstat().st_mode)
    wanted = mode | (grant & (mode >> 6 & 0o7) * 0o111)
    if is_folder(source):
        destination.mkdir()
        for name in os.listdir(source):
            copy(source / name, destination / name, hard_link=hard_link, grant=grant)
        shutil.copystat(source, destination)
    else:
        if hard_link and wanted == mode and not source.is_symlink():
            with contextlib.suppress(OSError):
                return os.link(source, destination)
        if exists(destination):
            raise FileExistsError(f"{destination} already exists")
        shutil.copy2(source, destination, follow_symlinks=False)
    if wanted != mode and not source.is_symlink():
        destination.chmod(wanted)
    return None


def remove(path: Path) -> None:
    if is_folder(path):
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            path.chmod(0o700)
        for name in os.listdir(path):
            remove(path / name)
        retry_while_busy(path.rmdir)
    elif exists(path):
        # Windows cannot delete a file that is marked read-only.
        if getattr(path.lstat(), "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_READONLY:
            path.chmod(0o600)
        retry_while_busy(lambda: path.unlink(missing_ok=True))


def replace(source: Path, destination: Path) -> Path:
    """Rename a file, overwriting any file at the destination, and return the destination."""
    retry_while_busy(lambda: os.replace(source, destination))
    return destination


@contextlib.contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new temporary folder, and remove it when the `with` block ends.

    Unlike with TemporaryDirectory, the removal is retried while Windows reports that a file is in use.
    """
    folder = Path(tempfile.mkdtemp(prefix="gpubuild-", dir=parent))
    try:
        yield folder
    finally:
        remove(folder)


def _is_busy(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _BUSY_WINDOWS_ERRORS


def retry_while_busy(action: Callable[[], T], is_busy: Callable[[OSError], bool] = _is_busy) -> T:
    """Run the action, and retry it for ten seconds while Windows reports that a file is in use."""
    for pause in _RETRY_PAUSES:
        try:
            return action()
        except OSError as error:
            if not is_busy(error):
                raise
        time.sleep(pause)
    return action()


def located(path: Path) -> Path:
    """Return the absolute path, with symbolic links resolved in every component except the last."""
    if path.name in ("", ".."):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent)) / path.name
