"""How an installed package was built: a file in its dist-info folder."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpubuild import __version__
from gpubuild.core.redact import redact, without_secrets
from gpubuild.core.request import Request, StrPath
from gpubuild.inspect.distributions import Distribution, distributions_in
from gpubuild.inspect.target import Target
from gpubuild.install.journal import State, read_changes

FORMAT = 1
FILE_NAME = "gpubuild.json"
# Beside that file: upstream's tests, so that testing needs no download.
SUITE_FOLDER = "gpubuild-suite"


# The keys of format 1, and their types. A key that is added later goes in _LATER_KEYS, with the value that
# an earlier record stands for.
_KEYS: dict[str, Any] = {
    **dict.fromkeys(("version", "source_sha256", "key", "python", "numpy", "cuda", "cuda_root"), str),
    **dict.fromkeys(("compiler", "time", "gpubuild"), str),
    "settings": dict,
    "words": list,
    "patches": list,
    "driver": str | None,
    "format": int,
}
_LATER_KEYS: dict[str, Any] = {
    "environment": "",
    "compiler_choice": "auto",
    "compiler_root": "",
    "portable": False,
}


@dataclass(frozen=True)
class Provenance:
    version: str
    settings: dict[str, Any]
    # The words after `gpubuild` that build it again, less any password in them.
    words: list[str]
    source_sha256: str
    patches: list[str]
    # The wheel's name in the cache.
    key: str
    python: str
    numpy: str
    # The driver's CUDA version, if there was one.
    driver: str | None
    # Both are empty for a build with no toolkit.
    cuda: str
    cuda_root: str
    compiler: str
    time: str
    # Where the environment was. The paths here that lie in it go with it, if this is known.
    environment: str = ""
    # As --compiler; and the folder of an obtained compiler that the install uses.
    compiler_choice: str = "auto"
    compiler_root: str = ""
    # Whether it came in a wheel for any machine. That has no time and no path, and a `python` of two numbers.
    portable: bool = False
    gpubuild: str = __version__
    format: int = FORMAT

    def toolkit_root(self, target: Target) -> Path | None:
        if not self.cuda_root:
            return None
        root = Path(self.cuda_root)
        is_inside = self.environment and root.is_relative_to(self.environment)
        return target.root / root.relative_to(self.environment) if is_inside else root

    def folders_used(self, target: Target) -> set[Path]:
        """Those of gpubuild's own folder, where obtained toolkits and compilers are, that it may need."""
        roots = [Path(root) for root in (self.cuda_root, self.compiler_root) if root]
        return {target.own_folder / root.name for root in roots if root.parent.name == target.own_folder.name}

    def request(self, package: str, options: Mapping[str, Any], python: StrPath | None) -> Request:
        """What builds it again. Format 1 has the release and the source only among its words."""
        named = dict(itertools.pairwise(self.words))
        source = named.get("--source")
        sha256 = named.get("--sha256") if source else None
        return Request(
            package, options, version=named.get("--version"), source=source, sha256=sha256, python=python
        )

    @classmethod
    def from_json(cls, stored: Any) -> Provenance | None:
        """None for anything but a whole record in a format that this release reads."""
        whole = isinstance(stored, dict) and all(isinstance(stored.get(k, ...), t) for k, t in _KEYS.items())
        if not whole or stored["format"] != FORMAT:
            return None
        values = {key: stored.get(key, _LATER_KEYS.get(key)) for key in (*_KEYS, *_LATER_KEYS)}
        if not all(isinstance(values[key], type(default)) for key, default in _LATER_KEYS.items()):
            return None
        values["words"] = storable_words(list(map(str, values["words"])), values["source_sha256"])
        return cls(**values)

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in (*_KEYS, *_LATER_KEYS)}


@dataclass(frozen=True)
class Installed:
    distribution: Distribution
    provenance: Provenance


def find_installed(target: Target, distribution: str) -> Installed | None:
    """The copy that gpubuild put in the environment, if its metadata is still there."""
    for site in target.sites:
        for found in distributions_in(site, distribution):
            if provenance := read_provenance(found):
                return Installed(found, provenance)
    return None


def last_built(target: Target, package: str, distribution: str) -> Provenance | None:
    """How gpubuild last built the package here. The journal still knows when pip has replaced the copy."""
    if installed := find_installed(target, distribution):
        return installed.provenance
    return next(iter(journalled_builds(target, package)), None)


def journalled_builds(target: Target, package: str) -> list[Provenance | None]:
    """Newest first. An uninstall is None."""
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


def storable_words(words: list[str], sha256: str) -> list[str]:
    """An address loses its password and query, or the masks for them. Its hash then finds it in the cache."""
    source = dict(itertools.pairwise(words)).get("--source", "")
    plain = [without_secrets(word) if word == source and "://" in word else redact(word) for word in words]
    is_cut = source and source not in plain and "--sha256" not in words
    return [*plain, "--sha256", sha256] if is_cut else plain
