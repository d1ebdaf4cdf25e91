"""Collects the files to install in a scratch folder, called the stage, with the environment's layout."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import parse_wheel_filename

from gpubuild.core import fs
from gpubuild.core.fs import read_text
from gpubuild.inspect.distributions import Distribution, distributions_in
from gpubuild.inspect.target import Target
from gpubuild.install.provenance import FILE_NAME, SUITE_FOLDER, Provenance
from gpubuild.runtime.wheels import record_digest, unpack_wheel


@dataclass(frozen=True)
class Stage:
    target: Target
    folder: Path

    def path_of(self, path: Path) -> Path:
        """Return the location in the scratch folder that corresponds to a path in the environment."""
        return self.folder / path.relative_to(path.anchor)

    @property
    def sites(self) -> tuple[Path, ...]:
        return tuple(map(self.path_of, self.target.sites))

    def distributions(self) -> dict[str, Distribution]:
        return {found.name: found for site in self.sites for found in distributions_in(site)}

    def add_wheel(self, wheel: Path) -> None:
        target = self.target
        scheme = {
            "purelib": target.purelib,
            "platlib": target.platlib,
            "scripts": target.scripts,
            "data": target.root,
            "headers": target.root
            / "include/site"
            / f"python{target.short_version}"
            / parse_wheel_filename(wheel.name)[0],
        }
        unpack_wheel(wheel, scheme, target.python, under=self.folder, metadata={"INSTALLER": b"gpubuild\n"})

    def write(self, files: Mapping[str, str | Path]) -> list[Path]:
        """Add text files (str values) and symbolic links (Path values), named relative to site-packages."""
        for name, content in files.items():
            path = self.sites[0] / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_bytes(content.encode())
        return [self.sites[0] / name for name in files]

    def add_metadata(
        self, name: str, files: Mapping[str, str | Path], provenance: Provenance, suite: Path
    ) -> None:
        """Add the files that are not in the wheel to the staged distribution `name`, and to its RECORD.

        The added files are `files`, the provenance record, and the test folder `suite` if that folder exists.
        """
        distribution = self.distributions()[name]
        record = {f"{distribution.metadata.name}/{FILE_NAME}": json.dumps(provenance.as_json(), indent=1)}
        written = self.write({**files, **record})
        if suite.exists():
            copy = distribution.metadata / SUITE_FOLDER
            fs.copy(suite, copy, grant=distribution.metadata.stat().st_mode & 0o055)
            written += [path for _, path in fs.walk(copy) if path.is_file()]
        add_to_record(distribution, written)


def is_written(site: Path, files: Mapping[str, str | Path]) -> bool:
    """Return whether a site-packages folder already holds what `Stage.write` would put there."""
    paths = {os.path.join(site, name): str(content) for name, content in files.items()}
    return all(
        (os.readlink(path) if os.path.islink(path) else read_text(Path(path))) == content
        for path, content in paths.items()
    )


def add_to_record(distribution: Distribution, files: Iterable[Path]) -> None:
    """Add files to the distribution's RECORD, so that uninstalling it removes them too."""
    with (distribution.metadata / "RECORD").open("a", encoding="utf-8", newline="") as record:
        csv.writer(record, lineterminator="\n").writerows(
            (
                Path(os.path.relpath(file, distribution.metadata.parent)).as_posix(),
                *(("", "") if file.is_symlink() else (record_hash(file), file.stat().st_size)),
            )
            for file in files
        )


def record_hash(file: Path) -> str:
    return record_digest(file.read_bytes())
