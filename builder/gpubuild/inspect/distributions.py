"""The Python distributions that an environment can see, read from disk without importing them."""

from __future__ import annotations

import csv
import email.parser
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from gpubuild.core import fs
from gpubuild.core.fs import read_text
from gpubuild.inspect.target import Target

_METADATA_NAME = re.compile(r"(?P<name>[^-]+)(-(?P<version>[^-]+)(-.*)?)?\.(dist-info|egg-info|egg)")


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    # A dist-info folder, an egg-info folder or file, or an egg.
    metadata: Path

    @classmethod
    def at(cls, path: Path) -> Distribution | None:
        match = _METADATA_NAME.fullmatch(path.name)
        if match is None:
            return None
        version = match["version"] or next(iter(header_values(path, "Version")), "")
        return cls(canonicalize_name(match["name"]), version, path)

    def read(self, name: str) -> str:
        return read_text(self.metadata / name)

    def requirements(self) -> list[Requirement]:
        lines = header_values(self.metadata, "Requires-Dist")
        lines = lines or self.read("requires.txt").partition("\n[")[0].splitlines()
        return parse_requirements(lines)

    def record(self) -> list[list[str]]:
        """Return the rows of RECORD. Each has a path, a hash and a size. The last two may be empty."""
        rows = []
        for line in self.read("RECORD").splitlines():
            try:
                rows += [[*row, "", ""][:3] for row in csv.reader([line]) if row and "\0" not in line]
            except csv.Error:
                continue
        return rows

    def files(self) -> list[Path]:
        """Return the files that the installer recorded. They may since have been changed or removed."""
        paths = [self.metadata.parent / row[0] for row in self.record()]
        lines = self.read("installed-files.txt").splitlines()
        paths += [self.metadata / line for line in lines if line and "\0" not in line]
        return [Path(os.path.normpath(path)) for path in paths]


def distributions_in(folder: Path, name: str | None = None) -> list[Distribution]:
    start = name_pattern(name) if name else ""
    listed = map(Distribution.at, fs.children(folder, start + r".*\.(dist-info|egg-info|egg)$"))
    return [found for found in listed if found and (name is None or found.name == canonicalize_name(name))]


def name_pattern(name: str) -> str:
    """Return a regular expression that matches every spelling of a distribution's name."""
    return "(?i)" + "[-_.]+".join(map(re.escape, canonicalize_name(name).split("-")))


def visible_distributions(target: Target) -> dict[str, Distribution]:
    """Map each distribution name to the distribution that comes first on the target's sys.path."""
    visible: dict[str, Distribution] = {}
    for entry in target.sys_path:
        egg = Distribution.at(entry)
        for found in (
            [egg] if egg else [dist for dist in distributions_in(entry) if dist.metadata.suffix != ".egg"]
        ):
            visible.setdefault(found.name, found)
    return visible


def parse_requirements(lines: Iterable[str]) -> list[Requirement]:
    requirements = []
    for line in lines:
        try:
            requirements.append(Requirement(line))
        except InvalidRequirement:
            continue
    return requirements


def applies(requirement: Requirement, target: Target, extra: str = "") -> bool:
    return requirement.marker is None or requirement.marker.evaluate(marker_values(target) | {"extra": extra})


def marker_values(target: Target) -> dict[str, str]:
    """Return the target's Python version, as variables for evaluating a requirement's environment marker.

    The other marker variables, such as `sys_platform`, take their values from the Python that runs gpubuild.
    """
    return {
        "python_version": target.short_version,
        "python_full_version": target.full_version,
        "implementation_version": target.full_version,
    }


def unmet(wanted: Iterable[str], visible: Mapping[str, Distribution], target: Target) -> list[str]:
    """Return the requirements that the installed distributions in `visible` do not satisfy.

    The requirements in `wanted` are checked, and so are their dependencies, recursively.
    """
    missing, expanded = [], set()
    pending = [Requirement(text) for text in wanted]
    for requirement in pending:
        if not applies(requirement, target):
            continue
        found = visible.get(canonicalize_name(requirement.name))
        if found is None or not fits(found.version, requirement):
            missing.append(f"{requirement.name}{requirement.specifier}")
        elif found.name not in expanded:
            expanded.add(found.name)
            pending += found.requirements()
    return list(dict.fromkeys(missing))


def fits(version: str, requirement: Requirement) -> bool:
    try:
        return not requirement.specifier or requirement.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def header_values(metadata: Path, field: str) -> list[str]:
    places = (metadata / "METADATA", metadata / "PKG-INFO", metadata / "EGG-INFO" / "PKG-INFO", metadata)
    text = next(filter(None, (read_text(place) for place in places if place.suffix != ".egg")), "")
    # Parse only the headers, because the description after them may be long.
    headers = text.replace("\r\n", "\n").partition("\n\n")[0]
    return list(map(str, email.parser.HeaderParser().parsestr(headers).get_all(field, [])))
