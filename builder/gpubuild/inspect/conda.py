"""A conda environment's records, read directly: `conda list` rewrites them, so it is never run."""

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
        """What conda says that it linked. The list is not to be trusted."""
        prefix = self.path.parent.parent
        return [Path(os.path.normpath(prefix / name)) for name in self._strings("files") if "\0" not in name]

    def depends(self) -> list[str]:
        """Each is a name, and perhaps a range and a build."""
        return [spec for spec in self._strings("depends") if spec.strip()]

    def depends_on(self) -> list[str]:
        return [spec.split()[0] for spec in self.depends()]

    @property
    def is_placeholder(self) -> bool:
        """One that gpubuild left with no files, so that the solver counts the package as there."""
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
