"""Reads a conda environment's records directly. `conda list` rewrites them, so gpubuild never runs it."""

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
        """Return the files that conda claims to have linked. The list may be wrong."""
        prefix = self.path.parent.parent
        return [Path(os.path.normpath(prefix / name)) for name in self._strings("files") if "\0" not in name]

    def depends(self) -> list[str]:
        """Return the dependencies. Each is a name, optionally followed by a version range and a build."""
        return [spec for spec in self._strings("depends") if spec.strip()]

    def depends_on(self) -> list[str]:
        return [spec.split()[0] for spec in self.depends()]

    @property
    def is_placeholder(self) -> bool:
        """Whether gpubuild left this record, with no files, so that conda sees the package as installed."""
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
