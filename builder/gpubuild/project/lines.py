"""Parses one requirement, in pip's or conda's syntax, into a `Constraint`."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qs, unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpubuild.platforms import host
from gpubuild.project.model import Constraint

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_ARCHIVE = r"\.(whl|zip|tar\.gz|tar\.bz2|tar\.xz|tgz)"
# A path or an address with no package name before it.
_LOCATION = re.compile(
    rf"[./~\\]|[A-Za-z]:[/\\]|[\w+.-]+:/|file:|[\w.-]+[/\\]|[^\s@=<>;]+{_ARCHIVE}($|[\s;\[])"
)
_VERSION_SUFFIX = re.compile(r"-(?=v?[0-9]|(?:master|main|dev)$)")
_CONDA_FILE = re.compile(
    r"/(?:noarch|(?:linux|osx|win)-\w+)/([^/]+)-([^/-]+)-[^/-]+\.(?:conda|tar\.bz2)(#|$)"
)
# pip has no operator "=", but `conda list --export` uses it on every line.
_CONDA_SPEC = re.compile(r"([\w.-]+::)?[\w.-]+=[0-9]")
# The packages whose names differ between conda and the package index.
_INDEX_NAMES = {
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "pytables": "tables",
    "python-graphviz": "graphviz",
    "pytorch": "torch",
}


def pip_line(text: str, file: Path, number: int) -> Constraint:
    """Return the Constraint for one requirement line, which is a pip requirement, a path or a URL.

    Lines from `conda list --export` are also accepted. An invalid line does not raise an error: the `problem`
    field of the Constraint says what is wrong.
    """
    if conda_file := _CONDA_FILE.search(text) if "://" in text else None:
        return conda_line(f"{conda_file[1]}=={conda_file[2]}", file, number)
    if _CONDA_SPEC.match(text):
        return conda_line(text, file, number)
    try:
        return _location(text, file, number) if _LOCATION.match(text) else _requirement(text, file, number)
    except (ValueError, RecursionError) as error:
        return unreadable(text, file, number, str(error).partition("\n")[0])


def conda_line(text: str, file: Path, number: int) -> Constraint:
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    try:
        spec = MatchSpec(text)
    except InvalidMatchSpecError as error:
        return replace(unreadable(text.rpartition("::")[2], file, number, str(error)), is_conda=True)
    name = canonicalize_name(spec.name.normalized if spec.name else "").strip("-")
    # conda lists what pip installed with this build string.
    line = Constraint(name, SpecifierSet(), file, number, is_conda=not text.endswith("=pypi_0"), text=text)
    ranges = [part for part in (spec.version or "").split(",") if part not in ("", "*")]
    try:
        specifier = ",".join(f"=={part}" if part[0].isdigit() else part for part in ranges)
        return replace(line, specifier=SpecifierSet(specifier))
    except ValueError:
        return replace(line, problem="this conda version has no equivalent in pip's syntax")


def index_name(conda_name: str) -> str:
    return _INDEX_NAMES.get(conda_name, conda_name)


def unreadable(text: str, file: Path, number: int, problem: str) -> Constraint:
    """Return a Constraint for a requirement line that cannot be used, with the reason in `problem`.

    The first word of the line is assumed to be the package name.
    """
    name = None if text.startswith("-") else _NAME.search(text[:200])
    shown = text if len(text) <= 100 else text[:100] + "..."
    return Constraint(
        canonicalize_name(name[0]) if name else "", SpecifierSet(), file, number, problem=problem, text=shown
    )


def absolute(location: str, file: Path) -> str:
    """Return a URL unchanged, or make a path absolute.

    A relative path is looked up in the folder of `file` first, and then in the current folder.
    """
    if location.startswith("file:"):
        path = location.partition("#")[0]
        location = str(host.path_of_url(path)) if path.startswith("file:/") else unquote(path[5:])
    elif "://" in location:
        return location
    # A file that was written on Windows has backslashes.
    spellings = dict.fromkeys(map(os.path.expanduser, (location, location.replace("\\", "/"))))
    paths = [os.path.abspath(folder / path) for folder in (file.parent, Path()) for path in spellings]
    return next(filter(os.path.exists, paths), paths[0])


def git_source(url: str, revision: str = "", subdirectory: str = "") -> str:
    """Return a git repository's URL in the form that pip and --source accept: git+URL[@REVISION]."""
    if scp := re.fullmatch(r"([\w.-]+@[\w.-]+):(.+)", url):
        url = f"ssh://{scp[1]}/{scp[2]}"
    address = "git+" + url.removeprefix("git+") + (f"@{revision}" if revision else "")
    return address + (f"#subdirectory={subdirectory}" if subdirectory else "")


def _requirement(text: str, file: Path, number: int) -> Constraint:
    found = Requirement(text)
    return Constraint(
        canonicalize_name(found.name),
        found.specifier,
        file,
        number,
        marker=str(found.marker or ""),
        extras=tuple(sorted(found.extras)),
        source=absolute(found.url, file) if found.url else "",
    )


def _location(text: str, file: Path, number: int) -> Constraint:
    location, _, marker = text.partition("; " if "://" in text else ";")
    location = re.sub(r"\[[\w, .-]*\]$", "", location.strip().strip("\"'"))
    source = absolute(location, file)
    egg = parse_qs(location.partition("#")[2]).get("egg", [""])[0]
    name = _NAME.match(_VERSION_SUFFIX.split(egg or _name_in(source))[0])
    return Constraint(
        canonicalize_name(name[0]) if name else "",
        SpecifierSet(),
        file,
        number,
        marker=marker.strip(),
        source=source,
        text=location,
    )


def _name_in(source: str) -> str:
    """Return a guess at the package's name, taken from the repository, archive or folder name in `source`."""
    path = re.split(r"[#?]", source.replace("\\", "/"))[0].partition("://")[2] or source.replace("\\", "/")
    path = re.split(r"@|/-/|/(?:archive|zipball|tarball)/", path.partition("/")[2])[0]
    return re.sub(rf"({_ARCHIVE}|\.git)$", "", path.rstrip("/").rpartition("/")[2])
