"""Writes reproducible wheels: the same content always gives the same bytes."""

from __future__ import annotations

import csv
import io
import zipfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from gpubuild.runtime.wheels import record_digest

_EARLIEST_TIME = (1980, 1, 1, 0, 0, 0)
_UNIX = 3


def write_wheel(path: Path, members: Mapping[str, bytes], programs: Collection[str] = ()) -> Path:
    """Write a wheel with the members and a RECORD file. The members named in `programs` are executable."""
    info = "-".join(path.name.split("-")[:2]) + ".dist-info"
    members = dict(sorted(members.items(), key=lambda member: (member[0].startswith(info), member[0])))
    record = io.StringIO()
    rows = [(name, record_digest(content), len(content)) for name, content in members.items()]
    csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
    members[f"{info}/RECORD"] = record.getvalue().encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name, _EARLIEST_TIME)
            entry.create_system, entry.external_attr = (
                _UNIX,
                (0o100755 if name in programs else 0o100644) << 16,
            )
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def metadata_of(metadata: Mapping[str, str], requirements: Iterable[str], tag: str) -> dict[str, bytes]:
    """Return the content of a wheel's METADATA and WHEEL files, by file name.

    `metadata` has the same keys as `Project.metadata`.
    """
    fields = {
        "Name": "name",
        "Version": "version",
        "Summary": "description",
        "License": "license",
        "Requires-Python": "python_requires",
    }
    lines = [
        f"{field}: {' '.join(metadata[key].split())}" for field, key in fields.items() if metadata.get(key)
    ]
    lines += [f"Requires-Dist: {requirement}" for requirement in requirements]
    return {
        "METADATA": "\n".join(["Metadata-Version: 2.1", *lines, ""]).encode(),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: gpubuild\nRoot-Is-Purelib: false\nTag: {tag}\n".encode(),
    }
