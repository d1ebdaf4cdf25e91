"""Finds every copy of a package, inside the environment and around it, and the one that an import takes."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from gpubuild.core import fs, shell
from gpubuild.core.fs import read_text
from gpubuild.core.results import CopySummary
from gpubuild.inspect.conda import conda_records
from gpubuild.inspect.distributions import Distribution, distributions_in, name_pattern
from gpubuild.inspect.target import Target
from gpubuild.platforms import host
from gpubuild.platforms.system import EXTENSION_SUFFIXES
from gpubuild.runtime import probing

Place = Literal["environment", "user site", "PYTHONPATH", "parent environment", "current folder", "elsewhere"]


@dataclass(frozen=True)
class PackageNames:
    """The names under which a package can be present."""

    distribution: str
    modules: tuple[str, ...]
    conda_packages: tuple[str, ...] = ()
    # Libraries and headers, as patterns below the environment's root.
    prefix_patterns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Copy:
    form: str
    place: Place
    # What marks it: its metadata, its conda record, or else its files.
    location: Path
    version: str = ""
    # Files and folders that are its own, whole.
    paths: tuple[Path, ...] = ()
    # Files that its installer claims for it.
    claimed: tuple[Path, ...] = ()
    # The folders or files that an import of it would load.
    code: tuple[Path, ...] = ()
    # Entries that it put on sys.path through a .pth file.
    path_entries: tuple[Path, ...] = ()
    wins: bool = False

    def __str__(self) -> str:
        return str(self.summary)

    @property
    def summary(self) -> CopySummary:
        return CopySummary(self.form, self.place, self.location, self.version, self.wins)

    def how_to_remove(self) -> str:
        """For a copy that gpubuild will not move."""
        folder = shell.quote((self.code or (self.location,))[0].parent)
        if self.place == "current folder":
            return f"start Python from another folder than {folder}: cd /"
        if self.place == "PYTHONPATH":
            return f"take {folder} out of PYTHONPATH" + ("" if shell.ON_WINDOWS else ", or: unset PYTHONPATH")
        if self.place == "user site":
            setting = "set PYTHONNOUSERSITE to 1" if shell.ON_WINDOWS else "export PYTHONNOUSERSITE=1"
            return f"run the build again with --evict-user-site, or: {setting}"
        if self.place == "parent environment":
            return f"uninstall it with whatever manages {folder}"
        return f"remove the .pth line or the import hook that leads Python to {folder}"


def find_copies(target: Target, names: PackageNames) -> tuple[Copy, ...]:
    """Every copy, with `wins` set on those that Python takes, started here or in a neutral folder."""
    copies = copies_inside(target, names)
    here = _current_folder()
    for folder in dict.fromkeys([here, *target.sys_path]):
        explained = any(folder in copy.path_entries for copy in copies)
        if folder not in target.sites and (not explained or folder in _pythonpath()):
            copies += _copies_in(folder, _place_of(folder, target, here), names)

    for start, origin in _origins(target, names, here):
        takers = [copy for copy in copies if origin in map(fs.located, copy.code)]
        if not takers:
            place = _place_of(origin.parent, target, start)
            takers = [Copy("folder", place, origin, code=(origin,))]
            copies += takers
        copies = [replace(copy, wins=True) if copy in takers else copy for copy in copies]
    return tuple(copies)


def usual_winner(copies: tuple[Copy, ...]) -> Copy | None:
    """What a program that is started in some other folder would import."""
    return next((copy for copy in copies if copy.wins and copy.place != "current folder"), None)


def copies_inside(target: Target, names: PackageNames) -> list[Copy]:
    copies = [copy for site in target.sites for copy in _copies_in(site, "environment", names)]
    for record in conda_records(target.prefix):
        if record.name in names.conda_packages and not record.is_placeholder:
            claimed = tuple(record.files())
            copies.append(
                Copy("conda record", "environment", record.path, record.version, (record.path,), claimed)
            )
    present = {fs.located(p) for pattern in names.prefix_patterns for p in target.root.glob(pattern)}
    listed = {fs.located(path) for copy in copies for path in copy.claimed} if present else set()
    loose = sorted(
        path
        for path in present
        if any(each not in listed and not fs.is_folder(each) for _, each in fs.walk(path))
    )
    if loose:
        copies.append(Copy("libraries and headers", "environment", loose[0], paths=tuple(loose)))
    return copies


def pth_lines(site: Path) -> Iterator[tuple[Path, str, Path]]:
    """Each line of a .pth file that names a folder or an egg: the file, the line, and what it names."""
    for file in fs.children(site, r".*\.pth$"):
        for line in read_text(file).splitlines(keepends=True):
            if line.strip() and not line.startswith(("#", "import ", "import\t")) and "\0" not in line:
                yield file, line, Path(os.path.realpath(site / line.rstrip()))


def _copies_in(folder: Path, place: Place, names: PackageNames) -> list[Copy]:
    name = canonicalize_name(names.distribution)
    egg = Distribution.at(folder)
    if egg and egg.name == name:
        return [_egg(egg, place, names)]

    code = code_in(folder, names)
    copies = []
    for found in distributions_in(folder, name):
        is_egg = found.metadata.suffix == ".egg"
        copies.append(_egg(found, place, names) if is_egg else _installed(found, place, names, code))
    if code and not any(set(code) <= set(copy.paths) for copy in copies):
        copies.append(Copy("bare folder", place, code[0], paths=code, code=code))
    for path in fs.children(folder, name_pattern(name) + r"\.egg-link$"):
        source = Path(os.path.realpath(folder / read_text(path).partition("\n")[0].strip()))
        linked = code_in(source, names)
        copies.append(Copy("egg-link", place, path, paths=(path,), code=linked, path_entries=(source,)))
    return copies


def _egg(egg: Distribution, place: Place, names: PackageNames) -> Copy:
    return Copy(
        form="egg folder" if egg.metadata.is_dir() else "egg zip",
        place=place,
        location=egg.metadata,
        version=egg.version,
        paths=(egg.metadata,),
        code=tuple(egg.metadata / module for module in names.modules),
        path_entries=(Path(os.path.realpath(egg.metadata)),),
    )


def _installed(found: Distribution, place: Place, names: PackageNames, code: tuple[Path, ...]) -> Copy:
    claimed = tuple(found.files())
    form = found.metadata.suffix[1:]
    if form == "dist-info" and not claimed:
        form = "dist-info with no RECORD"
    copy = Copy(form, place, found.metadata, found.version, (*code, found.metadata), claimed, code)
    source = _editable_source(found)
    if source is None:
        return copy
    entries = tuple(entry for file, _, entry in pth_lines(found.metadata.parent) if file in claimed)
    linked = [path for folder in entries or (source, source / "src") for path in code_in(folder, names)]
    return replace(copy, form="editable install", code=(*code, *linked), path_entries=entries)


def _editable_source(found: Distribution) -> Path | None:
    try:
        origin = json.loads(found.read("direct_url.json"))
        return host.path_of_url(origin["url"]) if origin["dir_info"]["editable"] else None
    except (ValueError, KeyError, TypeError):
        return None


def code_in(folder: Path, names: PackageNames) -> tuple[Path, ...]:
    """Return the files and folders there that an import of the package's modules could load."""
    return tuple(
        path
        for module in names.modules
        for path in fs.children(folder, re.escape(module) + r"(\.|$)")
        if path.suffix in (".py", ".pyc", *EXTENSION_SUFFIXES) or (not path.suffix and os.path.isdir(path))
    )


def _origins(target: Target, names: PackageNames, here: Path) -> set[tuple[Path, Path]]:
    starts = [target.stdlib, here] if code_in(here, names) else [target.stdlib]
    return {
        (start, fs.located(Path(origin)))
        for start in starts
        for origin in probing.ask(
            target.python, probing.PROBES / "origin.py", start, *names.modules
        ).merged.values()
        if origin and _is_code(Path(origin), target)
    }


def _is_code(origin: Path, target: Target) -> bool:
    """Any folder with the right name imports as an empty namespace, but loses to every real package."""
    return origin.parent in target.sites or not origin.is_dir() or any(origin.glob("__init__.*"))


def _place_of(folder: Path, target: Target, here: Path) -> Place:
    if folder.suffix == ".egg":
        folder = folder.parent
    if folder in _pythonpath():
        return "PYTHONPATH"
    if folder == target.user_site:
        return "user site"
    if folder == here:
        return "current folder"
    return "parent environment" if folder.name in ("site-packages", "dist-packages") else "elsewhere"


def _pythonpath() -> list[Path]:
    entries = os.environ.get("PYTHONPATH", "")
    return [Path(os.path.realpath(entry)) for entry in entries.split(os.pathsep)] if entries else []


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError:
        return Path(os.sep)
