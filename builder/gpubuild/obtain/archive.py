"""Unpacks a source archive. Refuses an archive that would write outside its folder or fill the disk."""

from __future__ import annotations

import lzma
import os
import stat
import sys
import time
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError

if sys.version_info >= (3, 12):
    import tarfile
else:
    # Debian 12's Python, among others, has no extraction filters.
    from backports import tarfile

MOST_BYTES = 1 << 30
MOST_MEMBERS = 100_000
_REMEDY = "download the source again from a place that you trust"
_UNREADABLE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_CLASHES = (FileExistsError, NotADirectoryError, IsADirectoryError, FileNotFoundError)


def unpack(archive: Path, destination: Path) -> Path:
    """Unpack the archive. Return its top-level folder if it has only one, and otherwise `destination`."""
    destination.mkdir(parents=True)
    with archive.open("rb") as file:
        extract = _extract_zip if file.read(2) == b"PK" else _extract_tar
    try:
        extract(archive, destination)
    except tarfile.FilterError as error:
        raise UnsupportedError(
            Code.BAD_ARCHIVE, f"{archive} is not safe to unpack", str(error), _REMEDY
        ) from None
    except (*_UNREADABLE, KeyError, ValueError, OSError) as error:
        # gzip and bzip2 report damage as an OSError with no errno. Other OSErrors, such as a full disk, do
        # not mean that the archive is bad.
        if isinstance(error, OSError) and error.errno and not isinstance(error, _CLASHES):
            raise
        summary = f"{archive} is not a valid tar or zip archive"
        raise UnsupportedError(Code.BAD_ARCHIVE, summary, str(error).partition("\n")[0], _REMEDY) from None
    top = [path for path in fs.children(destination) if path.name != "__MACOSX"]
    return top[0] if len(top) == 1 and fs.is_folder(top[0]) else destination


def _extract_tar(archive: Path, destination: Path) -> None:
    def checked(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
        if os.path.isabs(member.name):
            raise tarfile.AbsolutePathError(member)
        return tarfile.data_filter(member, folder).replace(mtime=_not_in_the_future(member.mtime))

    with tarfile.open(archive) as tar:
        _check_size_limits(member.size for member in tar)
        tar.extractall(destination, filter=checked)


def _extract_zip(archive: Path, destination: Path) -> None:
    """Extract a zip archive, including its executable bits, modification times and symbolic links.

    zipfile keeps every member inside `destination`, but does not restore those three properties.
    """
    with zipfile.ZipFile(archive) as zipped:
        _check_size_limits(entry.file_size for entry in zipped.infolist())
        written = {Path(zipped.extract(entry, destination)): entry for entry in zipped.infolist()}
    for path, entry in written.items():
        mode, modified = (
            entry.external_attr >> 16,
            _not_in_the_future(time.mktime((*entry.date_time, 0, 0, -1))),
        )
        os.utime(path, (modified, modified))
        if stat.S_ISREG(mode) and mode & stat.S_IXUSR:
            path.chmod(0o755)
    # Symbolic links are created last, so that no file is written through a link.
    links = [path for path, entry in written.items() if stat.S_ISLNK(entry.external_attr >> 16)]
    for path in links:
        link_target = os.fsdecode(path.read_bytes()[:4096])
        path.unlink()
        path.symlink_to(link_target)
    for path in links:
        if not path.resolve().is_relative_to(destination.resolve()):
            raise tarfile.FilterError(f"{written[path].filename} is a link out of the archive's own folder")


def _check_size_limits(sizes: Iterable[int]) -> None:
    total = 0
    for count, size in enumerate(sizes, 1):
        total += size
        if total > MOST_BYTES or count > MOST_MEMBERS:
            raise tarfile.FilterError(
                f"it unpacks to more than {MOST_BYTES >> 30} GiB or {MOST_MEMBERS} files"
            )


def _not_in_the_future(modified: float) -> float:
    """Limit a modification time to the present, because a time in the future would make Ninja loop."""
    return max(0, min(modified, time.time()))
