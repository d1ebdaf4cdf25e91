"""The environment of a uv project: `sync` makes it where there is none, and has uv fill a new one."""

from __future__ import annotations

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpubuild.commands.session import Session
from gpubuild.core import fs
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding, first_few
from gpubuild.core.results import SyncResult
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.project import Project
from gpubuild.inspect.target import Target, interpreter_in
from gpubuild.runtime import probing, process
from gpubuild.runtime.monitor import Monitor

_TIMEOUT = 3600


@dataclass(frozen=True)
class Uv:
    project: Project
    monitor: Monitor
    offline: bool

    def run(self, *arguments: str | Path) -> process.Completed:
        command = ["uv", *arguments, "--color", "never", *(["--offline"] if self.offline else [])]
        with self.monitor.step("uv") as step:
            env = probing.environment_without("VIRTUAL_ENV")
            return process.run(command, timeout=_TIMEOUT, env=env, cwd=self.project.folder, log=step.log)

    def can_sync(self, target: Target) -> bool:
        return (
            bool(self.project.lock and shutil.which("uv"))
            and self.project.environment.resolve() == target.root
        )


@contextlib.contextmanager
def made_environment(session: Session[SyncResult], uv: Uv, *, only_to_look: bool) -> Iterator[Path | None]:
    """Yields one to use in its place, if it is `only_to_look` at. A new one goes if nothing entered it."""
    folder = uv.project.environment
    if interpreter_in(folder):
        yield None
    elif only_to_look:
        session.monitor.say("would make", str(folder))
        with tempfile.TemporaryDirectory(prefix="gpubuild-") as scratch:
            yield _make(uv, Path(scratch, "venv"))
    elif fs.exists(folder) and (fs.children(folder) or not folder.is_dir()):
        summary = f"the project's environment, {folder}, holds no working Python"
        raise UnsupportedError("python-unusable", summary, remedy="move it away, or mend it with `uv venv`")
    else:
        was_there = folder.exists()
        try:
            session.monitor.say("made", str(_make(uv, folder)))
            yield None
        finally:
            if not session.result.changed:
                for path in fs.children(folder) if was_there else [folder]:
                    fs.remove(path)


def is_empty(target: Target) -> bool:
    return not set(visible_distributions(target)) - {"pip", "setuptools", "wheel"}


def fill(session: Session[SyncResult], uv: Uv, apart_from: Sequence[str]) -> list[Finding]:
    """Install the rest of the lock."""
    result = uv.run("sync", "--frozen", "--inexact", *(f"--no-install-package={name}" for name in apart_from))
    session.update(changed=True)
    if result.ok:
        session.monitor.say("uv", f"installed the rest of {uv.project.lock}")
        return []
    summary = "uv could not install the project's other packages"
    return [Finding("uv-project-incomplete", "warning", summary, result.tail(3), "uv sync")]


def check(uv: Uv) -> list[Finding]:
    """An environment that was in use is uv's to change: gpubuild could not undo that."""
    result = uv.run("sync", "--frozen", "--check")
    changes = [line.strip() for line in result.output.splitlines() if line.startswith((" + ", " - "))]
    summary = "the environment differs from the lock in other packages"
    return (
        [Finding("uv-project-incomplete", "info", summary, first_few(changes, ", "), "uv sync")]
        if changes
        else []
    )


def _make(uv: Uv, folder: Path) -> Path:
    if shutil.which("uv"):
        result = uv.run("venv", folder)
    else:
        result = process.run([sys.executable, "-m", "venv", "--without-pip", folder], timeout=_TIMEOUT)
    if not result.ok:
        summary = f"the project's environment, {uv.project.environment}, could not be made"
        raise UnsupportedError("python-not-found", summary, result.tail(3), "make it with `uv venv`")
    return folder
