"""Provides the scratch folder in which one command does its temporary work."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.platforms import host
from gpubuild.runtime import locks
from gpubuild.runtime.cache import Cache

_NUMBERED_FOLDERS = 16


@contextlib.contextmanager
def workspace(cache: Cache) -> Iterator[Path]:
    """Yield an empty scratch folder for this run, and empty the folder again afterwards.

    Programs can be executed from the folder, and its path has no characters that break build tools.

    Scratch folders are numbered and reused: a run takes the lowest number that no other run has locked. As a
    result, a compiler cache usually sees the same paths, and files left by a killed run are removed by the
    next run.
    """
    parent = _private_folder(_find_scratch_place(cache))
    with contextlib.ExitStack() as stack:
        for number in range(_NUMBERED_FOLDERS):
            folder = parent / str(number)
            folder.mkdir(exist_ok=True)
            if stack.enter_context(locks.flocked_if_free(folder)):
                break
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent)))
        _empty(folder)
        stack.callback(_empty_if_possible, folder)
        yield folder


def _find_scratch_place(cache: Cache) -> Path:
    places = host.scratch_places(cache.root)
    for place in map(os.path.realpath, places):
        usable = host.is_safe_build_path(place) and os.path.isdir(place) and host.may_write(Path(place))
        if usable and host.lets_programs_run(Path(place)):
            return Path(place)
    raise UnsupportedError(
        Code.NO_SCRATCH_FOLDER,
        "no temporary folder can be used for the build",
        "tried " + ", ".join(dict.fromkeys(places)),
        "set TMPDIR to a writable folder where programs can run, with only letters and digits in its path",
    )


def _private_folder(place: Path) -> Path:
    folder = place / f"gpubuild-{host.user_id()}"
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    # A folder with any other mode was not created by gpubuild, and only happens to have this name.
    if fs.is_folder(folder) and host.is_private(folder):
        return folder
    return Path(tempfile.mkdtemp(prefix="gpubuild-", dir=place))


def _empty_if_possible(folder: Path) -> None:
    """Empty the folder. Errors are ignored, because the next run that uses the folder empties it first."""
    with contextlib.suppress(OSError):
        _empty(folder)


def _empty(folder: Path) -> None:
    for child in fs.children(folder):
        if child.name != host.lock_file:
            fs.remove(child)
