"""Reads uv.lock, poetry.lock, pylock.toml and Pipfile.lock."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpubuild.core.configfiles import malformed, parse_toml
from gpubuild.project.lines import absolute, git_source, pip_line
from gpubuild.project.manifests import Table, pipenv_line, read_pipenv_settings
from gpubuild.project.model import ALWAYS_TRUE, PYTHON, Constraint, Contents, Role, depends_on_extras
from gpubuild.project.text import LineNumbers, read_project_text


def read_toml_lock(file: Path, contents: Contents) -> None:
    """Read a uv.lock, poetry.lock or pylock.toml. All three list their packages in a similar way."""
    text = read_project_text(file, contents)
    table = parse_toml(text, file)
    if not {"package", "packages", "metadata", "version", "lock-version"} & set(table):
        raise malformed(file, "it is not a lock file in the format of uv.lock, poetry.lock or pylock.toml")
    # Before version 1.3, Poetry lists the files separately from their packages.
    files = {
        canonicalize_name(name): found for name, found in table.get("metadata", {}).get("files", {}).items()
    }
    numbers = _version_lines(text)
    for package in table.get("package") or table.get("packages") or ():
        number, name = next(numbers, 1), canonicalize_name(package["name"])
        source, marker = _source(package, file), _marker(package, table.get("default-groups", ()))
        if source == str(file.parent):
            contents.constraints += _needed_by_project(package, file, number)
            continue
        # If the entry is for a repository, its version only describes the commit, and is not a pin.
        line = pip_line(
            name if source or "version" not in package else f"{name}=={package['version']}", file, number
        )
        is_required = not depends_on_extras(marker) and (
            "packages" in table or _is_in_poetry_main_group(package)
        )
        contents.constraints.append(
            replace(
                line,
                role=Role.REQUIRED if is_required else Role.OPTIONAL,
                marker=marker,
                source=source,
                hashes=tuple(_hashes(package, files.get(name, []))),
                is_locked=True,
            )
        )
    if python := table.get("requires-python"):
        number = text.count("\n", 0, max(text.find("requires-python"), 0)) + 1
        contents.constraints.append(
            replace(pip_line(f"{PYTHON}{python}", file, number), role=Role.CONSTRAINT)
        )


def read_pipfile_lock(file: Path, contents: Contents) -> None:
    text = read_project_text(file, contents)
    table, numbers = json.loads(text), LineNumbers(text)
    meta = table["_meta"]
    read_pipenv_settings(meta.get("sources", []), meta.get("requires", {}), file, numbers, contents)
    for section, packages in table.items():
        for name, entry in packages.items() if section != "_meta" else ():
            line = pipenv_line(name, entry, meta.get("sources", []), file, numbers.of(name))
            role = Role.REQUIRED if section == "default" else Role.OPTIONAL
            contents.constraints.append(replace(line, role=role, is_locked=True))


def _version_lines(text: str) -> Iterator[int]:
    """Yield a line number for each package in a TOML lock file, in the order of the file.

    The number is of the package's `version` line, or of its [[package]] heading if it has no version.
    """
    number, is_in_package = 0, False
    for current, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        if line.startswith(("[[package]]", "[[packages]]")):
            if number:
                yield number
            number, is_in_package = current, True
        elif is_in_package and line.startswith(("version ", "version=", "[")):
            number, is_in_package = number if line.startswith("[") else current, False
    yield number or 1


def _needed_by_project(project: Table, file: Path, number: int) -> list[Constraint]:
    """Return the project's direct dependencies, given the project's own entry in the lock file.

    Only uv.lock has such an entry.
    """
    dependencies = project.get("dependencies", [])
    return [
        Constraint(
            canonicalize_name(found["name"]),
            SpecifierSet(),
            file,
            number,
            marker=found.get("marker", ""),
            extras=tuple(found.get("extra", ())),
        )
        for found in (dependencies if isinstance(dependencies, list) else [])
    ]


def _is_in_poetry_main_group(package: Table) -> bool:
    groups = package.get("groups") or [package.get("category", "main")]
    return package.get("optional") is False and "main" in groups


def _marker(package: Table, default_groups: list[str]) -> str:
    given = package.get("resolution-markers") or package.get("marker") or package.get("markers") or []
    markers = (
        [given] if isinstance(given, str) else list(given.values()) if isinstance(given, dict) else given
    )
    # Poetry gives a marker for each group. A group without a marker needs the package on every platform.
    if isinstance(given, dict) and set(package.get("groups", ())) - set(given):
        return ""
    marker = " or ".join(f"({marker})" for marker in markers)
    for group in default_groups:
        marker = re.sub(rf"""["']{re.escape(group)}["'] in dependency_groups""", ALWAYS_TRUE, marker)
    return marker


def _source(package: Table, file: Path) -> str:
    source = package.get("source", {})
    if "git" in source:
        address, _, commit = source["git"].partition("#")
        url, _, query = address.partition("?")
        return git_source(url, commit, parse_qs(query).get("subdirectory", [""])[0])
    if source.get("type") == "git":
        revision = source.get("resolved_reference") or source.get("reference", "")
        return git_source(source["url"], revision, source.get("subdirectory", ""))
    if vcs := package.get("vcs"):
        url = vcs.get("url") or Path(absolute(vcs["path"], file)).as_uri()
        return git_source(url, vcs["commit-id"], vcs.get("subdirectory", "")).replace("git", vcs["type"], 1)
    if source.get("type") == "legacy":
        return ""
    fields = package.get("directory") or package.get("archive") or source
    keys = ("url", "path", "directory", "editable", "virtual")
    return next((absolute(fields[key], file) for key in keys if key in fields), "")


def _hashes(package: Table, separate_files: list[Table]) -> Iterator[str]:
    archives = [package.get("sdist", {}), package.get("archive", {})]
    for entry in [*archives, *package.get("wheels", ()), *package.get("files", ()), *separate_files]:
        if entry.get("hash"):
            yield entry["hash"]
        yield from (f"{algorithm}:{digest}" for algorithm, digest in entry.get("hashes", {}).items())
