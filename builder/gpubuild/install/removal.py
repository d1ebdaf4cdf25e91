"""Decides which paths to remove when copies of a package are uninstalled.

A path in an installer's file list, such as RECORD, is checked before it is accepted for removal.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import fs, shell
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.fs import read_text
from gpubuild.inspect.conda import conda_records
from gpubuild.inspect.copies import Copy, pth_lines
from gpubuild.inspect.distributions import distributions_in
from gpubuild.inspect.target import Target
from gpubuild.runtime import process

# Each command exits with 0 if a package of the operating system owns the path that is appended to it.
_OWNER_QUERIES = (("dpkg-query", "--search"), ("rpm", "-qf"), ("pacman", "-Qo"), ("apk", "info", "-W"))


@dataclass(frozen=True)
class Removal:
    paths: frozenset[Path]
    # The new text of each .pth file that other packages also use.
    edits: dict[Path, str]


def plan_removal(target: Target, copies: Sequence[Copy]) -> Removal:
    """Return what to remove and edit to uninstall `copies`, which are in the environment or user site."""
    for copy in copies:
        _refuse_unlink_scripts(target, copy)
    whole = {path for copy in copies for path in copy.paths if fs.exists(path)}
    claimed = {
        path
        for copy in copies
        for listed in copy.claimed
        if not _is_within(listed, whole)
        and not _is_within(path := fs.located(listed), whole)
        and fs.exists(path)
        and not fs.is_folder(path)
        and _may_remove(target, copy, path)
    }
    if claimed:
        claimed -= _claimed_by_others(target, {copy.location for copy in copies}, claimed)
    paths = _with_emptied_folders(target, whole | claimed)
    edits = _pth_edits(copies, paths)
    refuse_system_files(target, [*paths, *edits])
    return Removal(frozenset(paths), edits)


def refuse_system_files(target: Target, paths: Iterable[Path]) -> None:
    if target.is_venv or target.is_conda:
        return
    queries = [query for query in _OWNER_QUERIES if shutil.which(query[0])]
    for path in sorted(paths):
        for query in queries:
            if (answer := process.run([*query, path], timeout=60)).ok:
                raise UnsupportedError(
                    Code.OWNED_BY_SYSTEM,
                    f"{path} belongs to a package of the operating system",
                    answer.tail(1),
                    "remove that package with the system's package manager, or build into a venv",
                )


def _is_within(path: Path, folders: Collection[Path]) -> bool:
    return path in folders or any(parent in folders for parent in path.parents)


def _may_remove(target: Target, copy: Copy, path: Path) -> bool:
    if copy.place == "user site":
        return target.user_site is not None and path.is_relative_to(target.user_site)
    if _is_within(path, target.sites):
        return True
    # Outside site-packages, protect the interpreter and the environment's own records.
    protected = (
        target.own_folder,
        target.prefix / "conda-meta",
        *map(fs.located, (target.stdlib, target.include)),
        *(target.root / name for name in ("DLLs", "libs")),
    )
    is_launcher = path.parent == target.scripts and path.name.lower().startswith(("python", "activate"))
    is_structure = path.parent == target.root or os.path.isdir(path) or path.name.startswith("libpython")
    return target.contains(path) and not (_is_within(path, protected) or is_launcher or is_structure)


def _claimed_by_others(target: Target, removed: Collection[Path], paths: Collection[Path]) -> set[Path]:
    """Return a set of files that must not be removed, because they belong to packages that stay installed.

    `removed` holds the metadata locations of the packages that are being removed.

    Use the result only to test the files in `paths`. For speed, a package's file list is skipped unless the
    list mentions a file name from `paths`, so other files may be missing from the result.
    """
    names = {path.name for path in paths}
    # A name with other characters may be quoted or escaped in a list, so then every list is parsed.
    plain = all(re.fullmatch(r"[\w.+-]+", name, re.ASCII) for name in names)
    mention = re.compile("|".join(map(re.escape, names)) if plain else "")
    lists = [
        found.files()
        for site in target.sites
        for found in distributions_in(site)
        if found.metadata not in removed
        and mention.search(found.read("RECORD") + found.read("installed-files.txt"))
    ]
    others = [record for record in conda_records(target.prefix) if record.path not in removed]
    lists += [record.files() for record in others if mention.search(read_text(record.path))]
    return {path for files in lists for path in files}


def _with_emptied_folders(target: Target, paths: set[Path]) -> set[Path]:
    """Return the paths to remove, with a whole folder in place of its contents if nothing would remain in it.

    An empty folder must not be left behind, because Python would import it as a namespace package.
    """
    kept = {*target.sites, target.scripts, *filter(None, [target.user_site])}
    kept |= {parent for folder in kept for parent in folder.parents} | set(fs.children(target.root))
    while emptied := {
        folder
        for folder in {path.parent for path in paths} - kept - paths
        if all(child in paths or child.name == "__pycache__" for child in fs.children(folder))
    }:
        paths = paths | emptied
    return {path for path in paths if not _is_within(path.parent, paths)}


def _pth_edits(copies: Sequence[Copy], removed: Collection[Path]) -> dict[Path, str]:
    entries = {entry for copy in copies for entry in copy.path_entries}
    dropped: dict[Path, set[str]] = {}
    for site in {copy.location.parent for copy in copies if copy.path_entries}:
        for file, line, entry in pth_lines(site):
            if entry in entries and file not in removed:
                dropped.setdefault(file, set()).add(line)
    return {
        file: "".join(line for line in read_text(file).splitlines(keepends=True) if line not in lines)
        for file, lines in dropped.items()
    }


def _refuse_unlink_scripts(target: Target, copy: Copy) -> None:
    if scripts := [path for path in copy.claimed if path.stem.endswith("-unlink") and path.exists()]:
        name = copy.location.name.rsplit("-", 2)[0]
        raise UnsupportedError(
            Code.CONDA_UNLINK_SCRIPT,
            f"conda's {name} runs a script when it is removed, which gpubuild could not undo",
            str(scripts[0]),
            f"conda remove --force --prefix {shell.quote(target.prefix)} {name}\nthen run the build again",
        )
