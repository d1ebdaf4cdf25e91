"""Lists the file moves that install the staged files and remove the old copies, in a safe order."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpubuild.core import fs
from gpubuild.inspect.copies import Copy, PackageNames, copies_inside
from gpubuild.inspect.target import Target
from gpubuild.install.conda_pins import list_of_pins, pinned_file
from gpubuild.install.removal import Removal, plan_removal, refuse_system_files
from gpubuild.install.stage import Stage
from gpubuild.install.transaction import Move


def plan_moves(
    stage: Stage, names: PackageNames, copies: list[Copy], tool_folders: Mapping[Path, Path | None]
) -> list[Move]:
    """Return the moves that install the staged files and remove the old `copies`.

    `names` and `tool_folders` are the fields of ChangeSet with the same names.

    The dependencies are moved first, then the package's folder, and then its metadata. The package's folder
    is replaced in one move, so that an import finds either the whole old package or the whole new package.
    """
    target = stage.target
    dependencies = {
        name: found for name, found in stage.distributions().items() if name != names.distribution
    }
    owned = {
        name: {_destination(stage, file) for file in found.files()} for name, found in dependencies.items()
    }
    # The resolver picks an already installed dependency only if the installed version does not match.
    outdated = {
        name: plan_removal(target, copies_inside(target, PackageNames(name, (), (name,))))
        for name in dependencies
    }
    removals = [plan_removal(target, copies), *outdated.values()]
    removed = {path for removal in removals for path in removal.paths}
    for name, removal in outdated.items():
        owned[name] |= removal.paths
    # Treat the pin files like a dependency: a rollback keeps them if someone has changed them since.
    owned["conda's pins"] = {pinned_file(target), list_of_pins(target, names)}

    sources: dict[Path, Path | None] = dict.fromkeys(sorted(removed))
    roots = [target.root, *(site for site in target.sites if not site.is_relative_to(target.root))]
    additions = {path: source for root in roots for path, source in _additions(stage, root, removed)}
    refuse_system_files(target, [path for path in additions if path not in removed and fs.exists(path)])
    sources |= additions
    sources |= _write_edits(removals, stage.folder.with_name("edited"))

    folders = {
        name: files | {parent for file in files for parent in file.parents} for name, files in owned.items()
    }
    moves = [
        Move(path, source, tuple(name for name in folders if path in folders[name]))
        for path, source in sources.items()
    ]
    moves.sort(key=lambda move: (not move.owners, _rank(move, target, names)))
    new_tools = [Move(path, source, from_cache=True) for path, source in tool_folders.items() if source]
    return [*new_tools, *moves, *(Move(path, None) for path, source in tool_folders.items() if not source)]


def _destination(stage: Stage, staged: Path) -> Path:
    return stage.target.root.anchor / staged.relative_to(stage.folder)


def _additions(stage: Stage, folder: Path, removed: set[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield (destination, source) for each staged file or folder to move into `folder`.

    A folder that is shared with other packages, such as `bin`, is not moved as a whole. The paths inside it
    are yielded instead.
    """
    for source in fs.children(stage.path_of(folder)):
        path = folder / source.name
        shared = (path.is_dir() and path not in removed) or stage.target.own_folder.is_relative_to(path)
        if source.is_dir() and shared:
            yield from _additions(stage, path, removed)
        else:
            yield path, source


def _write_edits(removals: list[Removal], folder: Path) -> dict[Path, Path]:
    """Write each edited file as a new file in `folder`, and map the original paths to the new files.

    An original is never edited in place, because it may be a hard link into a package cache.
    """
    folder.mkdir(exist_ok=True)
    texts: dict[Path, list[str]] = {}
    for removal in removals:
        for path, text in removal.edits.items():
            lines = text.splitlines(keepends=True)
            texts[path] = [line for line in texts.get(path, lines) if line in lines]
    edited = {path: folder / str(number) for number, path in enumerate(texts)}
    for path, file in edited.items():
        file.write_bytes("".join(texts[path]).encode("utf-8", "surrogateescape"))
        shutil.copymode(path, file)
    return edited


def _rank(move: Move, target: Target, names: PackageNames) -> int:
    if move.path.parent in target.sites and move.path.name in names.modules:
        return 0
    return 2 if move.source and move.path.suffix == ".dist-info" else 1
