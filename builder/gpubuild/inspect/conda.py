"""Reads the package records in a conda environment's conda-meta folder.

gpubuild never runs `conda list` for this, because that command rewrites the records.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpubuild.core.fs import read_text

PLACEHOLDER_KEY = "gpubuild_placeholder"


@dataclass(frozen=True)
class CondaRecord:
    name: str
    version: str
    path: Path

    def files(self) -> list[Path]:
        """Return the package's files according to the record. They may since have been changed or removed."""
        prefix = self.path.parent.parent
        return [Path(os.path.normpath(prefix / name)) for name in self._strings("files") if "\0" not in name]

    def depends(self) -> list[str]:
        """Return the dependencies. Each is a name, optionally followed by a version range and a build."""
        return [spec for spec in self._strings("depends") if spec.strip()]

    def depends_on(self) -> list[str]:
        return [spec.split()[0] for spec in self.depends()]

    @property
    def is_placeholder(self) -> bool:
        """Whether this record is a placeholder that gpubuild wrote.

        A placeholder lists no files. It exists so that conda still treats the package as installed.
        """
        return PLACEHOLDER_KEY in self.stored()

    def stored(self) -> dict[str, Any]:
        try:
            return dict(json.loads(read_text(self.path)))
        except (ValueError, TypeError):
            return {}

    def _strings(self, key: str) -> list[str]:
        try:
            return [item for item in self.stored()[key] if isinstance(item, str)]
        except (KeyError, TypeError):
            return []


def conda_records(prefix: Path) -> list[CondaRecord]:
    records = []
    for path in sorted((prefix / "conda-meta").glob("*-*-*.json")):
        name, version, _build = path.stem.rsplit("-", 2)
        records.append(CondaRecord(name, version, path))
    return records
