"""Makes a new venv for a command, and removes it again if the command fails.

The venv's folder may be the user's working folder, and other programs may use the venv while a build runs.
So gpubuild records each file that it makes there, and removes only those.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from gpubuild.core import fs, scope, shell
from gpubuild.core.codes import Code
from gpubuild.core.errors import GpubuildError, UnsupportedError, UsageError
from gpubuild.core.findings import Finding
from gpubuild.core.results import SyncResult
from gpubuild.inspect.distributions import distributions_in
from gpubuild.inspect.target import interpreter_in
from gpubuild.install.journal import read_changes
from gpubuild.install.transaction import undo
from gpubuild.pipeline.results import Session
from gpubuild.runtime import locks, probing, process
from gpubuild.runtime.monitor import Step

_SETTINGS_FILE = "pyvenv.cfg"
# The names that `python -m venv` may write at the top of the folder, on any system.
VENV_ENTRIES = (_SETTINGS_FILE, ".gitignore", "bin", "include", "lib", "lib64", "Include", "Lib", "Scripts")
_SITE_PATTERNS = ("lib/*/site-packages", "Lib/site-packages")


class _InUse(Exception):
    """Another program uses or has changed the venv. The message gives the evidence."""


class NewVenv:
    """A venv that this command is creating, with a record of the files that the command has made in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._made: dict[Path, tuple[int, ...]] = {}

    def claim(self) -> None:
        """Reserve the folder for this command, by creating the venv's settings file.

        Raise if the file already exists, so that two commands cannot make a venv in the same folder.
        """
        settings = self.folder / _SETTINGS_FILE
        with scope.current().uninterrupted():
            try:
                settings.touch(exist_ok=False)
            except FileExistsError:
                summary = f"another program is making an environment in {self.folder}"
                remedy = "wait for that program to finish\nor name another folder"
                raise UsageError(Code.FOLDER_NOT_EMPTY, summary, remedy=remedy) from None
            self._made[settings] = _state_of(settings)

    def create(self, base: Path, step: Step) -> Path:
        """Make a venv of the Python `base`, with no pip, and return its interpreter."""
        command: list[str | Path] = [base, "-m", "venv", "--without-pip", self.folder]
        with self.recording(*VENV_ENTRIES):
            result = process.run(
                command, timeout=300, env=probing.environment_without("PYTHON"), log=step.log
            )
            python = interpreter_in(self.folder)
            if not (result.ok and python):
                summary = f"no venv could be made in {self.folder}"
                remedy = "choose another folder\nor make the environment yourself, and name it with --python"
                raise UnsupportedError(Code.PYTHON_UNUSABLE, summary, result.tail(2), remedy)
            if base.is_relative_to(self.folder) and python.is_symlink():
                self._make_movable()
        return python

    @contextlib.contextmanager
    def recording(self, *names: str) -> Iterator[None]:
        """Record the files that the `with` block creates, so that `remove` can delete them later.

        `names` are the files and folders to watch, directly inside the venv's folder.
        """
        others = {path for path, state in self._states(names).items() if self._made.get(path) != state}
        try:
            yield
        finally:
            with scope.current().uninterrupted():
                self._made |= {
                    path: state for path, state in self._states(names).items() if path not in others
                }

    def remove(self, own_changes: int) -> None:
        """Undo this command's installs, and delete the recorded files.

        Raise _InUse if another gpubuild is using the venv, or if another program has changed the venv's
        packages. `own_changes` is the number of changes that this command added to the journal.
        """

        def refuse_to_wait() -> NoReturn:
            raise _InUse("another gpubuild process is using the environment")

        if not (self._made and self.folder.is_dir()):
            return
        with locks.flocked(self.folder, refuse_to_wait):
            changes = read_changes(self.folder)
            if len(changes) != own_changes:
                raise _InUse(
                    "the environment has an unfinished change, or a change by another gpubuild command"
                )
            ours = {*self._made, *(swap.path for change in changes for swap in change.swaps)}
            sites = [site for pattern in _SITE_PATTERNS for site in self.folder.glob(pattern)]
            for distribution in (found for site in sites for found in distributions_in(site)):
                if distribution.metadata not in ours:
                    raise _InUse(f"another program has installed {distribution.name} in the environment")
            for change in reversed(changes):
                undo(change)
            self._delete_recorded_files()

    def _delete_recorded_files(self) -> None:
        """Delete each recorded file that is unchanged, and each recorded folder that is then empty.

        A folder that holds only __pycache__ counts as empty.
        """
        # In reverse order, the contents of a folder come before the folder.
        for path in sorted(self._made, reverse=True):
            if _state_of(path) != self._made[path]:
                continue
            if not fs.is_folder(path) or all(child.name == "__pycache__" for child in fs.children(path)):
                fs.remove(path)

    def _states(self, names: Sequence[str]) -> dict[Path, tuple[int, ...]]:
        tops = [path for path in fs.children(self.folder) if path.name in names]
        return {path: _state_of(path) for top in tops for _, path in fs.walk(top)}

    def _make_movable(self) -> None:
        """Make the venv's interpreter keep working if the venv's folder is moved.

        This is for a venv whose base Python is stored inside the venv. The links in bin/ become relative, and
        the `home` setting is removed. Without that setting, Python finds its base by following the links.
        """
        for link in self.folder.glob("bin/*"):
            if link.is_symlink() and (destination := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(destination, link.parent))
        settings = self.folder / _SETTINGS_FILE
        lines = settings.read_bytes().splitlines(keepends=True)
        settings.write_bytes(b"".join(line for line in lines if not line.startswith(b"home")))


def is_free(folder: Path) -> bool:
    """Return whether the path is absent, an empty folder, or a link to an empty folder."""
    return not fs.exists(folder) or (folder.is_dir() and not os.listdir(folder))


@contextlib.contextmanager
def temporary_venv() -> Iterator[NewVenv]:
    """Yield a venv in a temporary folder, for a command that installs nothing, such as a dry run."""
    with fs.temporary_folder() as scratch:
        yield NewVenv(scratch / "venv")


@contextlib.contextmanager
def new_venv(
    session: Session[SyncResult], folder: Path, is_worth_keeping: Callable[[], bool]
) -> Iterator[NewVenv]:
    """Reserve an empty or missing folder for a new venv, and yield the NewVenv.

    If the `with` block raises or the result is not `ok`, remove the venv, unless `is_worth_keeping()` is
    true.
    """
    # `python -m venv` refuses a link.
    venv = NewVenv(Path(os.path.realpath(folder)))
    new_folders = [path for path in (venv.folder, *venv.folder.parents) if not fs.exists(path)]
    has_succeeded = False
    try:
        venv.folder.mkdir(parents=True, exist_ok=True)
        venv.claim()
        yield venv
        has_succeeded = session.result.ok
    finally:
        if not (has_succeeded or is_worth_keeping()):
            with scope.current().uninterrupted():
                _discard(session, venv, new_folders)


def _discard(session: Session[SyncResult], venv: NewVenv, new_folders: Sequence[Path]) -> None:
    builds = [build for result in session.result.builds for build in (*result.built_first, result)]
    try:
        venv.remove(own_changes=sum(build.installed == "new" for build in builds))
    except (_InUse, GpubuildError, OSError) as reason:
        summary = f"the new environment in {venv.folder} was not removed"
        remedy = f"to use it, add `--python {shell.quote(venv.folder)}`"
        session.note(Finding(Code.ENVIRONMENT_KEPT, "warning", summary, str(reason), remedy))
        session.result = replace(session.result, changed=True, kept_environment=venv.folder)
        return
    for folder in new_folders:
        with contextlib.suppress(OSError):
            folder.rmdir()
    session.result = replace(session.result, changed=False, unfinished=False, builds=(), environment=None)


def _state_of(path: Path) -> tuple[int, ...]:
    """Return a tuple that changes when the file is edited or replaced. For a folder, return ()."""
    if fs.is_folder(path):
        return ()
    try:
        status = path.lstat()
    except OSError:
        return (-1,)
    return (status.st_ino, status.st_size, status.st_mtime_ns)
