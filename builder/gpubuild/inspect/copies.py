"""Finds every copy of a package, inside and outside the environment, and which copy Python imports."""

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
    """The names that identify a package on disk: its distribution, modules, conda packages and files."""

    distribution: str
    modules: tuple[str, ...]
    conda_packages: tuple[str, ...] = ()
    # Glob patterns for the package's libraries and headers, relative to the environment's root.
    prefix_patterns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Copy:
    form: str
    place: Place
    # The path that identifies the copy: its metadata, its conda record, or else its first file.
    location: Path
    version: str = ""
    # The files and folders that belong entirely to this copy.
    paths: tuple[Path, ...] = ()
    # The files that the installer lists for this copy.
    claimed: tuple[Path, ...] = ()
    # The folders or files that Python loads when it imports this copy.
    code: tuple[Path, ...] = ()
    # The entries that this copy adds to sys.path through a .pth file.
    path_entries: tuple[Path, ...] = ()
    # Whether Python imports this copy in preference to the others.
    wins: bool = False

    def __str__(self) -> str:
        return str(self.summary)

    @property
    def summary(self) -> CopySummary:
        return CopySummary(self.form, self.place, self.location, self.version, self.wins)

    def how_to_remove(self) -> str:
        """Return advice that tells the user how to remove a copy that is outside the environment."""
        folder = shell.quote((self.code or (self.location,))[0].parent)
        if self.place == "current folder":
            return f"start Python from a folder other than {folder}, for example after `cd /`"
        if self.place == "PYTHONPATH":
            remedy = f"remove {folder} from PYTHONPATH"
            return remedy if shell.ON_WINDOWS else f"{remedy}\nor run `unset PYTHONPATH`"
        if self.place == "user site":
            setting = "set PYTHONNOUSERSITE to 1" if shell.ON_WINDOWS else "run `export PYTHONNOUSERSITE=1`"
            return f"run the build again with --evict-user-site\nor {setting}"
        if self.place == "parent environment":
            return f"uninstall that copy with the tool that manages {folder}"
        return f"remove the .pth line or the import hook that leads Python to {folder}"


def find_copies(target: Target, names: PackageNames) -> tuple[Copy, ...]:
    """Return every copy of the package that is in the target or that the target's Python can import.

    `wins` is true for a copy that `import` loads. More than one copy can win, because two cases are checked:
    Python started in the current folder, and Python started in a folder that contains no copy.
    """
    copies = copies_inside(target, names)
    here = _current_folder()
    for folder in dict.fromkeys([here, *target.sys_path]):
        is_known_entry = any(folder in copy.path_entries for copy in copies)
        if folder not in target.sites and (not is_known_entry or folder in _pythonpath()):
            copies += _copies_in(folder, _place_of(folder, target, here), names)

    for start, origin in _origins(target, names, here):
        imported = [copy for copy in copies if origin in map(fs.located, copy.code)]
        if not imported:
            place = _place_of(origin.parent, target, start)
            imported = [Copy("folder", place, origin, code=(origin,))]
            copies += imported
        copies = [replace(copy, wins=True) if copy in imported else copy for copy in copies]
    return tuple(copies)


def usually_imported(copies: tuple[Copy, ...]) -> Copy | None:
    """Return the copy that `import` loads, ignoring any copy in the current folder, or else None."""
    return next((copy for copy in copies if copy.wins and copy.place != "current folder"), None)


def copies_inside(target: Target, names: PackageNames) -> list[Copy]:
    copies = [copy for site in target.sites for copy in _copies_in(site, "environment", names)]
    for record in conda_records(target.prefix):
        if record.name in names.conda_packages and not record.is_placeholder:
            claimed = tuple(record.files())
            copies.append(
                Copy("conda record", "environment", record.path, record.version, (record.path,), claimed)
            )
    present = {fs.located(path) for pattern in names.prefix_patterns for path in target.root.glob(pattern)}
    listed = {fs.located(path) for copy in copies for path in copy.claimed} if present else set()
    unowned = sorted(
        path
        for path in present
        if any(file not in listed and not fs.is_folder(file) for _, file in fs.walk(path))
    )
    if unowned:
        copies.append(Copy("libraries and headers", "environment", unowned[0], paths=tuple(unowned)))
    return copies


def pth_lines(site: Path) -> Iterator[tuple[Path, str, Path]]:
    """Yield (file, line, resolved path) for each line of a .pth file that names a folder or an egg."""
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
    """Return the paths in `folder` that an import of the package's modules could load."""
    return tuple(
        path
        for module in names.modules
        for path in fs.children(folder, re.escape(module) + r"(\.|$)")
        if path.suffix in (".py", ".pyc", *EXTENSION_SUFFIXES) or (not path.suffix and os.path.isdir(path))
    )


def _origins(target: Target, names: PackageNames, here: Path) -> set[tuple[Path, Path]]:
    """Return the paths from which the target's Python would import the package's modules.

    Each result is a pair: the folder in which Python starts, and the path that Python imports from there.
    """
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
    """Return whether `origin`, the path that an import would load, counts as a copy of the package.

    A folder with no `__init__` file counts only if it is in site-packages. Elsewhere, such a folder is
    harmless: Python imports it as an empty namespace package, but only if no real package has the same name.
    """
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
