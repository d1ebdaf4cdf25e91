"""Checks that an environment may be changed, and locks it against other installers during the change."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpubuild.core import shell
from gpubuild.core.codes import Code
from gpubuild.core.errors import FilesInUseError, UnsupportedError
from gpubuild.core.findings import first_few
from gpubuild.inspect.target import Target
from gpubuild.platforms import host
from gpubuild.runtime import locks
from gpubuild.runtime.monitor import Monitor

_MAMBA_LOCK_BYTE = 21


def require_permission(target: Target, break_system_packages: bool) -> None:
    marker = target.stdlib / "EXTERNALLY-MANAGED"
    if not target.is_venv and marker.exists() and not break_system_packages:
        raise UnsupportedError(
            Code.EXTERNALLY_MANAGED,
            f"{target.python} is managed by the operating system (PEP 668)",
            f"{marker} exists",
            _venv_remedy(target) + "\nor add --break-system-packages, at your own risk",
        )
    frozen = target.prefix / "conda-meta/frozen"
    if frozen.exists() and not break_system_packages:
        raise UnsupportedError(
            Code.ENVIRONMENT_FROZEN,
            f"the conda environment {target.prefix} is frozen",
            f"{frozen} exists",
            "use another environment\nor add --break-system-packages, at your own risk",
        )


def require_writable(target: Target, *folders: Path) -> None:
    for folder in folders or (*target.sites, target.own_folder):
        existing = next(path for path in (folder, *folder.parents) if os.path.exists(path))
        if not (existing.is_dir() and host.may_write(existing)):
            read_only = host.is_read_only(existing)
            raise UnsupportedError(
                Code.ENVIRONMENT_NOT_WRITABLE,
                f"the {target.kind} in {target.root} cannot be changed",
                f"{existing} is " + ("on a read-only filesystem" if read_only else "not writable by you"),
                _venv_remedy(target) + "\nor only build the wheel, with --no-install --wheel-dir DIR",
            )


def require_unloaded(paths: Iterable[Path]) -> None:
    if loaded := [file for path in paths for file in host.loaded_files(path)]:
        raise FilesInUseError(
            "a running program has loaded files that must be replaced, which Windows does not allow",
            first_few(list(map(str, loaded))),
            "close that program (often a notebook's kernel, or an editor), and run the command again\n"
            f"to find the program, run `tasklist /m {shell.quote(loaded[0].name)}`",
        )


@contextlib.contextmanager
def locked(target: Target, monitor: Monitor, *, shared: bool = False) -> Iterator[None]:
    """Lock the environment against other gpubuild processes."""
    with locks.flocked(
        target.root,
        lambda: monitor.say("waiting", f"for another gpubuild process to finish with {target.root}"),
        shared=shared,
    ):
        yield


@contextlib.contextmanager
def installers_locked_out(target: Target, monitor: Monitor) -> Iterator[None]:
    """Hold the locks that uv and mamba use, so that neither tool changes the environment meanwhile.

    pip cannot be kept out, because it uses no lock.
    """
    with contextlib.ExitStack() as stack:
        if os.access(target.prefix / ".lock", os.R_OK):
            stack.enter_context(
                locks.flocked(target.prefix / ".lock", lambda: monitor.say("waiting", "for uv"))
            )
        if target.is_conda and os.access(target.prefix / "conda-meta", os.W_OK):
            file = target.prefix / "conda-meta/conda-meta.lock"
            stack.enter_context(
                locks.byte_locked(file, _MAMBA_LOCK_BYTE, lambda: monitor.say("waiting", "for mamba"))
            )
        yield


def _venv_remedy(target: Target) -> str:
    start = "create your own environment:\n"
    if host.system().is_windows:
        return start + "python -m venv .venv\n.venv\\Scripts\\activate"
    return start + f"{shell.quote(target.python)} -m venv .venv && . .venv/bin/activate"
