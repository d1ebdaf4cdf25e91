"""Finds out from a log which kind of machine wrote the log, and which gpubuild commands were run there."""

from __future__ import annotations

from collections.abc import Mapping

from gpubuild.core.results import Origin
from gpubuild.explain.catalogue import Catalogue
from gpubuild.explain.patterns import Pattern, Sighting

_SYSTEMS = ("windows", "darwin", "linux")
_MACHINES = ("aarch64", "ppc64le", "x86")


def origin_of(catalogue: Catalogue, seen: Mapping[Pattern, Sighting]) -> Origin:
    def value_of(fact: str) -> str | None:
        """Return the value that the log shows for a fact, such as "python", or None if it shows no value.

        If several patterns for the fact match, the first one is used. facts.toml lists the most reliable
        pattern first.
        """
        return next((seen[p].value for p in catalogue.facts.get(fact, ()) if p in seen), None)

    python, architecture = value_of("python"), value_of("architecture")
    versions = {name: value_of(name) for name in ("numpy", *catalogue.builds)}
    return Origin(
        system=next(filter(value_of, _SYSTEMS), None),
        machine="aarch64" if value_of("jetson") else next(filter(value_of, _MACHINES), None),
        is_jetson=bool(value_of("jetson")),
        is_wsl=bool(value_of("wsl")),
        python=python and f"{python[0]}.{python[1:].lstrip('.')}",
        cuda=value_of("cuda"),
        driver=value_of("driver"),
        architecture=int(architecture) if architecture else None,
        versions={name: version for name, version in versions.items() if version},
    )


def commands_in(catalogue: Catalogue, seen: Mapping[Pattern, Sighting]) -> list[str]:
    """Return the gpubuild commands that the log shows were run, in lower case."""
    return [
        f"gpubuild {seen[pattern].value.strip()}" for pattern in catalogue.facts["command"] if pattern in seen
    ]
