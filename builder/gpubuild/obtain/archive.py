"""Unpacks a source archive, refusing one that would write outside its folder or fill the disk."""

from __future__ import annotations

import functools
import lzma
import os
import shutil
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Literal

from gpubuild.core import fs
from gpubuild.core.errors import UnsupportedError

MOST_BYTES = 1 << 30
MOST_MEMBERS = 100_000
_REMEDY = "get the source again from a place that you trust"
_UNREADABLE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)

_Kind = Literal["file", "folder", "symlink", "hardlink", "special"]
_OTHER_TAR_KINDS: dict[bytes, _Kind] = {
    tarfile.DIRTYPE: "folder",
    tarfile.SYMTYPE: "symlink",
    tarfile.LNKTYPE: "hardlink",
}


@dataclass(frozen=True)
class _Member:
    name: str
    kind: _Kind
    size: int
    mode: int
    modified: float
    link: str
    open: Callable[[], IO[bytes] | None]


def unpack(archive: Path, destination: Path) -> Path:
    """Returns the top of the tree: the archive's single folder if it has one, else `destination`."""
    destination.mkdir(parents=True)
    try:
        _write_members(archive, destination)
    except (*_UNREADABLE, OSError) as error:
        # gzip and bzip2 report damage as an OSError with no number. A full disk is not the archive's fault.
        clash = isinstance(
            error, FileExistsError | NotADirectoryError | IsADirectoryError | FileNotFoundError
        )
        if isinstance(error, OSError) and error.errno and not clash:
            raise
        raise UnsupportedError(
            "bad-archive",
            f"{archive} is not a whole tar or zip archive",
            str(error).partition("\n")[0],
            _REMEDY,
        ) from None
    top = [path for path in fs.children(destination) if path.name != "__MACOSX"]
    return top[0] if len(top) == 1 and fs.is_folder(top[0]) else destination


def _write_members(archive: Path, destination: Path) -> None:
    def refuse(why: str) -> UnsupportedError:
        return UnsupportedError("bad-archive", f"{archive} is not safe to unpack", why, _REMEDY)

    total, symlinks = 0, []
    for count, member in enumerate(_members(archive), 1):
        total += member.size
        if total > MOST_BYTES or count > MOST_MEMBERS:
            raise refuse(f"it unpacks to more than {MOST_BYTES >> 30} GiB or {MOST_MEMBERS} files")
        if _escapes(member.name) or (member.kind == "hardlink" and _escapes(member.link)):
            raise refuse(f"{member.name} lies outside the archive's own folder")
        if member.kind == "special":
            raise refuse(f"{member.name} is a device or a pipe")
        path = destination / member.name
        (path if member.kind == "folder" else path.parent).mkdir(parents=True, exist_ok=True)
        if member.kind == "symlink":
            symlinks.append((path, member))
        elif member.kind == "hardlink":
            os.link(destination / member.link, path)
        elif member.kind == "file":
            _write_file(member, path)

    # Links are made last, in folders that all exist by now, so that nothing is written through one.
    for path, member in symlinks:
        path.symlink_to(member.link)
    for path, member in symlinks:
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(destination)):
            raise refuse(f"{member.name} is a link to {member.link}, outside the archive's own folder")


def _escapes(name: str) -> bool:
    return name.startswith("/") or ".." in PurePosixPath(name).parts or "\0" in name


def _write_file(member: _Member, path: Path) -> None:
    content = member.open()
    assert content
    with content, path.open("wb") as file:
        shutil.copyfileobj(content, file)
    if member.mode & stat.S_IXUSR:
        path.chmod(0o755)
    # Builds compare these times, and one in the future would make Ninja loop.
    modified = max(0, min(member.modified, time.time()))
    os.utime(path, (modified, modified))


def _members(archive: Path) -> Iterator[_Member]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    return _zip_members(archive) if is_zip else _tar_members(archive)


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as tar:
        for entry in tar:
            yield _Member(
                entry.name,
                "file" if entry.isfile() else _OTHER_TAR_KINDS.get(entry.type, "special"),
                entry.size,
                entry.mode,
                entry.mtime,
                entry.linkname,
                functools.partial(tar.extractfile, entry),
            )


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        for entry in zipped.infolist():
            mode = entry.external_attr >> 16
            is_link = stat.S_ISLNK(mode) and entry.file_size < 4096
            yield _Member(
                entry.filename,
                "folder" if entry.is_dir() else "symlink" if is_link else "file",
                entry.file_size,
                mode,
                time.mktime((*entry.date_time, 0, 0, -1)),
                os.fsdecode(zipped.read(entry)) if is_link else "",
                functools.partial(zipped.open, entry),
            )
