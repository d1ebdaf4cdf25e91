"""Reads and unpacks wheels."""

from __future__ import annotations

import base64
import email
import hashlib
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.platforms import host


def unpack_wheel(
    wheel: Path,
    folders: Mapping[str, Path],
    python: Path,
    *,
    under: Path | None = None,
    metadata: Mapping[str, bytes] | None = None,
    without: re.Pattern[str] | None = None,
) -> None:
    """Install a wheel. `folders` maps each install location, such as "purelib" or "scripts", to a folder.

    With `under`, the files are written below that folder instead, as with `make install DESTDIR=...`. A file
    is skipped if the pattern `without` matches the start of the file's name in the wheel.
    """
    import installer
    from installer.destinations import SchemeDictionaryDestination
    from installer.exceptions import InstallerError
    from installer.records import RecordEntry
    from installer.sources import WheelContentElement, WheelFile
    from installer.utils import Scheme

    class Source(WheelFile):
        def get_contents(self) -> Iterator[WheelContentElement]:
            for element in super().get_contents():
                name = element[0][0]
                if not (without and without.match(name)):
                    yield element

    class Destination(SchemeDictionaryDestination):
        def finalize_installation(
            self, scheme: Scheme, record_file_path: str, records: Iterable[tuple[Scheme, RecordEntry]]
        ) -> None:
            """Write RECORD with relative paths.

            On Windows, the `installer` library would write absolute paths. Absolute paths are wrong while the
            files are still in the staging folder, and after the environment is moved.
            """
            entries = [
                (os.path.relpath(folders[place] / record.path, folders[scheme]), record)
                for place, record in records
            ]
            relative = [
                RecordEntry(Path(path).as_posix(), record.hash_, record.size) for path, record in entries
            ]
            super().finalize_installation(scheme, record_file_path, [(scheme, record) for record in relative])

    destination = Destination(
        {name: str(folder) for name, folder in folders.items()},
        # installer writes this into scripts as UTF-8, whatever encoding the locale gives to paths.
        interpreter=os.fsencode(python).decode(),
        script_kind=host.script_kind,
        destdir=str(under) if under else None,
        overwrite_existing=True,
    )
    warnings.filterwarnings("ignore", message="Skip installing", category=RuntimeWarning)
    try:
        with Source.open(wheel) as source:
            installer.install(source, destination, dict(metadata or {}))
    except (InstallerError, zipfile.BadZipFile, zlib.error, ValueError, KeyError) as error:
        raise UnsupportedError(
            Code.BAD_ARCHIVE,
            f"{wheel} is not a valid wheel",
            str(error),
            "delete that file\nor download it again",
        ) from None


def metadata_values(wheel: Path, field: str) -> list[str]:
    """Return the values of a field in the wheel's METADATA, or an empty list if the wheel is damaged.

    Damage is not an error here, because it is reported when the wheel's hash is checked or the wheel is
    unpacked.
    """
    try:
        with zipfile.ZipFile(wheel) as archive:
            name = next(
                name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)
            )
            return email.message_from_bytes(archive.read(name)).get_all(field, [])
    except (OSError, zipfile.BadZipFile, zlib.error, StopIteration):
        return []


def flat_scheme(folder: Path) -> dict[str, Path]:
    """Return the `folders` argument with which `unpack_wheel` installs into a plain folder.

    Modules go in the subfolder site/, and programs go in bin/.
    """
    site = folder / "site"
    return {
        "purelib": site,
        "platlib": site,
        "scripts": folder / "bin",
        "data": folder,
        "headers": folder / "include",
    }


def record_digest(content: bytes) -> str:
    """Return the content's hash in the format of a wheel's RECORD file."""
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
