"""Whether an environment may be changed, and the locks that keep others out meanwhile."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from gpubuild.core.errors import UnsupportedError
from gpubuild.inspect.target import Target
from gpubuild.platforms import host
from gpubuild.runtime import locks
from gpubuild.runtime.monitor import Monitor

_USE_A_VENV = "make an environment of your own: {python} -m venv .venv && . .venv/bin/activate"
_MAMBA_LOCK_BYTE = 21


def require_permission(target: Target, break_system_packages: bool) -> None:
    marker = target.stdlib / "EXTERNALLY-MANAGED"
    if not target.is_venv and marker.exists() and not break_system_packages:
        raise UnsupportedError(
            "externally-managed",
            f"{target.python} is managed by the operating system (PEP 668)",
            f"{marker} says so",
            _own_environment(target) + "\nor, at your own risk, add --break-system-packages",
        )
    frozen = target.prefix / "conda-meta/frozen"
    if frozen.exists() and not break_system_packages:
        raise UnsupportedError(
            "environment-frozen",
            f"the conda environment {target.prefix} is frozen",
            f"{frozen} says so",
            "use another environment\nor, at your own risk, add --break-system-packages",
        )


def require_writable(target: Target, *folders: Path) -> None:
    for folder in folders or (*target.sites, target.own_folder):
        existing = next(each for each in (folder, *folder.parents) if os.path.exists(each))
        if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
            read_only = host.is_read_only(existing)
            raise UnsupportedError(
                "environment-not-writable",
                f"the {target.kind} in {target.root} cannot be changed",
                f"{existing} is " + ("on a read-only filesystem" if read_only else "not writable by you"),
                _own_environment(target) + "\nor only build the wheel, with --no-install --wheel-dir DIR",
            )


@contextlib.contextmanager
def locked(target: Target, monitor: Monitor, *, shared: bool = False) -> Iterator[None]:
    """Keep any other gpubuild out."""
    with locks.flocked(
        target.root,
        lambda: monitor.say("waiting", f"for another gpubuild to finish with {target.root}"),
        shared=shared,
    ):
        yield


@contextlib.contextmanager
def installers_locked_out(target: Target, monitor: Monitor) -> Iterator[None]:
    """Take uv's and mamba's locks. pip has none."""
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


def _own_environment(target: Target) -> str:
    return _USE_A_VENV.format(python=shlex.quote(str(target.python)))
