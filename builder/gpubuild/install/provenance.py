"""How an installed package was built: a file in its dist-info folder."""

from __future__ import annotations

import itertools
import json
import time
from dataclasses import dataclass
from typing import Any

from gpubuild import __version__
from gpubuild.core.redact import redact, without_secrets
from gpubuild.inspect.distributions import Distribution, distributions_in
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit, ToolkitNeeds
from gpubuild.install.journal import State, read_changes
from gpubuild.plan.plan import Plan, build_words
from gpubuild.recipe import Recipe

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
_LATER_KEYS: dict[str, Any] = {}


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
    gpubuild: str = __version__
    format: int = FORMAT

    @classmethod
    def of(cls, plan: Plan, toolkit: CudaToolkit, numpy: str, key: str) -> Provenance:
        driver = plan.facts.driver.version
        return cls(
            version=plan.source.version,
            settings=dict(plan.settings),
            words=_without_secrets(build_words(plan.request, plan.recipe, plan.settings), plan.source.sha256),
            source_sha256=plan.source.sha256,
            patches=[patch.file for patch in plan.patches],
            key=key,
            python=plan.facts.target.full_version,
            numpy=numpy,
            driver=str(driver) if driver else None,
            cuda=str(toolkit.version or ""),
            cuda_root=str(toolkit.root) if toolkit.version else "",
            compiler=plan.compiler.identity,
            time=time.strftime("%Y-%m-%d %H:%M:%S %z"),
        )

    @classmethod
    def from_json(cls, stored: Any) -> Provenance | None:
        """None for anything but a whole record in a format that this release reads."""
        whole = isinstance(stored, dict) and all(isinstance(stored.get(k, ...), t) for k, t in _KEYS.items())
        if not whole or stored["format"] != FORMAT:
            return None
        values = {key: stored.get(key, _LATER_KEYS.get(key)) for key in (*_KEYS, *_LATER_KEYS)}
        values["words"] = _without_secrets(list(map(str, values["words"])), values["source_sha256"])
        return cls(**values)

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in (*_KEYS, *_LATER_KEYS)}


@dataclass(frozen=True)
class Installed:
    distribution: Distribution
    provenance: Provenance


def find_installed(target: Target, recipe: Recipe) -> Installed | None:
    """The copy that gpubuild put in the environment, if its metadata is still there."""
    for site in target.sites:
        for found in distributions_in(site, recipe.names.distribution):
            if provenance := read_provenance(found):
                return Installed(found, provenance)
    return None


def last_built(target: Target, recipe: Recipe) -> Provenance | None:
    """How gpubuild last built the package here. The journal still knows when pip has replaced the copy."""
    if installed := find_installed(target, recipe):
        return installed.provenance
    for change in reversed(read_changes(target.root)):
        if change.state == State.COMMITTED and change.heading and change.heading.package == recipe.name:
            return Provenance.from_json(change.heading.provenance)
    return None


def needs_here(target: Target, recipe: Recipe) -> ToolkitNeeds:
    built = last_built(target, recipe)
    return recipe.toolkit_needs(built.settings if built else recipe.settle({}, {}))


def read_provenance(distribution: Distribution) -> Provenance | None:
    try:
        return Provenance.from_json(json.loads(distribution.read(FILE_NAME)))
    except ValueError:
        return None


def _without_secrets(words: list[str], sha256: str) -> list[str]:
    """An address loses its password and query, or the masks for them. Its hash then finds it in the cache."""
    source = dict(itertools.pairwise(words)).get("--source", "")
    plain = [without_secrets(word) if word == source and "://" in word else redact(word) for word in words]
    is_cut = source and source not in plain and "--sha256" not in words
    return [*plain, "--sha256", sha256] if is_cut else plain
