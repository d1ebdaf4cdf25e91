"""Reads the versions that a project allows, from its requirements files, locks and pyproject.toml."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import malformed, read_config_text, read_toml
from gpubuild.core.errors import UsageError
from gpubuild.core.redact import redact
from gpubuild.core.request import StrPath
from gpubuild.inspect.distributions import applies, marker_values, parse_requirements
from gpubuild.inspect.target import Target

_KINDS = "give a requirements file, uv.lock, pylock.toml, poetry.lock or pyproject.toml"
_INCLUDE = re.compile(r"(?:-r|-c|--requirement[ =]|--constraint[ =])\s*(.+)")
# An option, a path, an archive or an address: none limits a version.
_NO_VERSION = re.compile(r"[-./~]|[^=<>;]*(/|\.(whl|zip|tar\.gz)\b)")


@dataclass(frozen=True)
class Constraint:
    name: str
    specifier: SpecifierSet
    file: Path
    line: int

    @property
    def requirement(self) -> str:
        return f"{self.name}{self.specifier}"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.requirement}"


def read_constraints(files: Iterable[StrPath], target: Target) -> tuple[Constraint, ...]:
    """Those that hold for the target. A file's name tells its kind."""
    found: list[Constraint] = []
    for file in map(Path, files):
        if not file.name.endswith((".toml", "uv.lock", "poetry.lock", ".py.lock")):
            found += _from_requirements(file, target, set())
            continue
        _require_readable(file)
        try:
            found += (_from_pyproject if file.name == "pyproject.toml" else _from_lock)(file, target)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise malformed(file, f"{type(error).__name__}: {error}") from None
    return tuple(dict.fromkeys(each for each in found if each.specifier))


def _require_readable(file: Path) -> None:
    if os.path.isdir(file) or not os.access(file, os.R_OK):
        raise UsageError(Code.BAD_CONFIGURATION, f"{file} is not a file that can be read", remedy=_KINDS)


def _from_requirements(file: Path, target: Target, seen: set[str]) -> Iterator[Constraint]:
    if os.path.realpath(file) in seen:
        return
    seen.add(os.path.realpath(file))
    _require_readable(file)
    for number, line in _logical_lines(read_config_text(file)):
        try:
            if included := _INCLUDE.fullmatch(line):
                yield from _from_requirements(_included(file, number, included[1]), target, seen)
            elif line and not _NO_VERSION.match(line):
                requirement = Requirement(re.split(r"\s+--", line)[0])
                if applies(requirement, target):
                    yield Constraint(canonicalize_name(requirement.name), requirement.specifier, file, number)
        except ValueError as error:
            summary, remedy = f"{file}:{number} is not a requirement", f"correct that line\nor {_KINDS}"
            raise UsageError(Code.BAD_CONFIGURATION, summary, str(error), remedy) from None


def _included(file: Path, number: int, words: str) -> Path:
    if "://" in words:
        summary = f"{file}:{number} includes an address, {redact(words)}"
        raise UsageError(Code.BAD_CONFIGURATION, summary, remedy="download that file, and give its path")
    return file.parent / shlex.split(words)[0]


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and joined where one ends in a backslash. Each has the number of its first line."""
    start, joined = 0, ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        start, joined = start or number, joined + line.removesuffix("\\")
        if not line.endswith("\\"):
            yield start, os.path.expandvars(joined.strip())
            start, joined = 0, ""


def _from_pyproject(file: Path, target: Target) -> Iterator[Constraint]:
    table, text = read_toml(file), read_config_text(file)
    uv = table.get("tool", {}).get("uv", {})
    overrides = uv.get("override-dependencies", [])
    overridden = {canonicalize_name(each.name) for each in parse_requirements(overrides)}
    declared = [*table.get("project", {}).get("dependencies", []), *uv.get("constraint-dependencies", [])]
    for line in [*declared, *overrides]:
        number = _line_of(text, f"[\"']{re.escape(line.partition(';')[0])}[\"';]")
        try:
            requirement = Requirement(line)
        except InvalidRequirement as error:
            raise malformed(file, f"line {number}: {error}") from None
        name = canonicalize_name(requirement.name)
        if applies(requirement, target) and (line in overrides or name not in overridden):
            yield Constraint(name, requirement.specifier, file, number)


def _from_lock(file: Path, target: Target) -> Iterator[Constraint]:
    """uv's, Poetry's and the standard one list their packages alike."""
    table, text = read_toml(file), read_config_text(file)
    if not {"package", "packages", "metadata", "version", "lock-version"} & set(table):
        raise malformed(file, "it is not a lock file of uv's or Poetry's, nor a pylock.toml")
    by_name: dict[str, list[dict[str, Any]]] = {}
    for package in table.get("package") or table.get("packages") or ():
        if "version" in package and _is_locked_for(package, target):
            by_name.setdefault(canonicalize_name(package["name"]), []).append(package)
    for name, (package, *others) in by_name.items():
        # Several are left only for extras that exclude each other, and nothing says which is meant.
        if all(each["version"] == package["version"] for each in others):
            spelling, version = re.escape(package["name"]), re.escape(package["version"])
            entry = rf'^name = "{spelling}"\s+(?=version = "{version}")'
            yield Constraint(name, SpecifierSet(f"=={package['version']}"), file, _line_of(text, entry))


def _is_locked_for(package: dict[str, Any], target: Target) -> bool:
    given = package.get("resolution-markers") or package.get("marker") or package.get("markers") or []
    markers = (
        [given] if isinstance(given, str) else list(given.values()) if isinstance(given, dict) else given
    )
    # What only an extra or a group brings in is pinned all the same.
    return not markers or any(
        re.search(r"\b(extras?|dependency_groups)\b", each) or Marker(each).evaluate(marker_values(target))
        for each in markers
    )


def _line_of(text: str, pattern: str) -> int:
    """The line on which the first match ends."""
    found = re.search(pattern, text, re.MULTILINE)
    return text.count("\n", 0, found.end() if found else 0) + 1
