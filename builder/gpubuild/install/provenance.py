"""Records how an installed package was built, in a file in its dist-info folder."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from gpubuild import __version__
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.redact import without_secrets
from gpubuild.core.request import Request, StrPath
from gpubuild.inspect.distributions import Distribution, distributions_in
from gpubuild.inspect.target import Target
from gpubuild.install.journal import State, read_changes
from gpubuild.obtain import git

FORMAT = 1
FILE_NAME = "gpubuild.json"
# The folder next to gpubuild.json that holds upstream's tests, so that testing needs no download.
SUITE_FOLDER = "gpubuild-suite"


@dataclass(frozen=True)
class Provenance:
    """The content of gpubuild.json. A new field needs a default that is correct for older records."""

    version: str
    settings: dict[str, Any]
    # The arguments to `gpubuild` that repeat the build, with passwords removed. They are only displayed.
    words: list[str]
    source_sha256: str
    patches: list[str]
    # The wheel's name in the cache.
    key: str
    python: str
    numpy: str
    # The driver's CUDA version, if there was one.
    driver: str | None
    # The toolkit's version and folder. Both are empty for a build with no toolkit.
    cuda: str
    cuda_root: str
    compiler: str
    time: str
    # The environment's root at build time, if known. If the environment moves, recorded paths inside it are
    # taken to have moved too.
    environment: str = ""
    # The value of --compiler.
    compiler_choice: str = "auto"
    # The folder of the downloaded compiler that the install uses, if any.
    compiler_root: str = ""
    # Whether the package came from a portable wheel. Such a record has no time and no paths, and its `python`
    # is only X.Y.
    portable: bool = False
    # The values of --version, --source and --sha256 that repeat the build.
    requested_version: str | None = None
    source: str | None = None
    archive_sha256: str | None = None
    gpubuild: str = __version__
    format: int = FORMAT

    def toolkit_root(self, target: Target) -> Path | None:
        if not self.cuda_root:
            return None
        root = Path(self.cuda_root)
        is_inside = self.environment and root.is_relative_to(self.environment)
        return target.root / root.relative_to(self.environment) if is_inside else root

    def used_cuda(self, version: CudaVersion | None) -> bool:
        """Return whether the package was built with this CUDA version.

        Releases of gpubuild before 0.3.0 could record any CUDA 11.x as 11.0. So if one of those releases
        recorded 11.0, every CUDA 11.x counts as a match.
        """
        is_any_11 = self.cuda == "11.0" and self.gpubuild == "0.1.0"
        return self.cuda == str(version or "") or bool(is_any_11 and version and version.major == 11)

    def folders_used(self, target: Target) -> set[Path]:
        """Return the folders of the downloaded toolkit and compiler that this install may need."""
        roots = [Path(root) for root in (self.cuda_root, self.compiler_root) if root]
        return {target.own_folder / root.name for root in roots if root.parent.name == target.own_folder.name}

    def request(self, package: str, options: Mapping[str, Any], python: StrPath | None) -> Request:
        """Return the request that builds the package again."""
        return Request(
            package,
            options,
            version=self.requested_version,
            source=self.source,
            sha256=self.archive_sha256,
            python=python,
        )

    @classmethod
    def from_json(cls, stored: Any) -> Provenance | None:
        """Return the record, or None if it is incomplete, invalid or in a format that is not supported."""
        # The defaults of these two fields describe a new record, so a stored one must state both.
        if not (isinstance(stored, dict) and stored.get("format") == FORMAT and "gpubuild" in stored):
            return None
        try:
            record = msgspec.convert(stored, cls)
        except msgspec.ValidationError:
            return None
        return record if "source" in stored else _with_request_from_words(record)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Installed:
    distribution: Distribution
    provenance: Provenance


def find_installed(target: Target, distribution: str) -> Installed | None:
    """Return the copy that gpubuild installed in the environment, if its metadata is still there."""
    for site in target.sites:
        for found in distributions_in(site, distribution):
            if provenance := read_provenance(found):
                return Installed(found, provenance)
    return None


def last_built(target: Target, package: str, distribution: str) -> Provenance | None:
    """Return the record of gpubuild's last build of the package in this environment, or None.

    If gpubuild's copy is gone, for example because pip replaced it, the record comes from the journal.
    """
    if installed := find_installed(target, distribution):
        return installed.provenance
    return next(iter(journalled_builds(target, package)), None)


def journalled_builds(target: Target, package: str) -> list[Provenance | None]:
    """Return the package's builds from the journal, newest first. An uninstall appears as None."""
    return [
        Provenance.from_json(change.heading.provenance)
        for change in reversed(read_changes(target.root))
        if change.state == State.COMMITTED and change.heading and change.package == package
    ]


def read_provenance(distribution: Distribution) -> Provenance | None:
    try:
        return Provenance.from_json(json.loads(distribution.read(FILE_NAME)))
    except ValueError:
        return None


def storable_source(source: str, given_sha256: str | None, actual_sha256: str) -> tuple[str, str | None]:
    """Return the values to store for --source and --sha256, with any secret removed from the source."""
    if git.is_address(source):
        return git.without_credentials(source), None
    public = without_secrets(source)
    # The download may fail without the secret, so store the hash, which finds the archive in the cache.
    return public, given_sha256 or (actual_sha256 if public != source else None)


def _with_request_from_words(record: Provenance) -> Provenance:
    """Return the record with its requested version and source filled in from its stored command line.

    Releases of gpubuild before 0.3.0 stored those two values only as part of the command line.
    """
    words = list(record.words)
    flags = dict(itertools.pairwise(words))
    source, sha256 = flags.get("--source"), None
    if source:
        source, sha256 = storable_source(source, flags.get("--sha256"), record.source_sha256)
        for flag, value in (("--source", source), ("--sha256", sha256)):
            start = words.index(flag) if flag in flags else len(words)
            words[start : start + 2] = [flag, value] if value else []
    version = flags.get("--version")
    return replace(record, words=words, requested_version=version, source=source, archive_sha256=sha256)
