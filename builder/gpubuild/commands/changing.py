"""What every command that changes an environment does before and after."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpubuild.commands.session import Session
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.inspect.target import Target
from gpubuild.install import access
from gpubuild.install.rollback import recover, unfinished_changes


@contextlib.contextmanager
def changing(session: Session[Any], target: Target, break_system_packages: bool) -> Iterator[None]:
    """Keeps other gpubuilds out, and first undoes what a crash left."""
    access.require_permission(target, break_system_packages)
    access.require_writable(target)
    with access.locked(target, session.monitor):
        if not target.python.exists():
            summary = f"the environment in {target.root} was removed while gpubuild waited for it"
            raise UnsupportedError(
                Code.PYTHON_UNUSABLE, summary, remedy="make it again, and repeat the command"
            )
        try:
            for change in unfinished_changes(target):
                if abandoned := recover(target, change, session.monitor):
                    session.note(abandoned)
                else:
                    session.update(changed=True)
            yield
        finally:
            if unfinished_changes(target):
                session.update(changed=True, unfinished=True)


def refusals(target: Target, break_system_packages: bool) -> list[Finding]:
    """For a dry run: as a warning, what `changing` would raise."""
    try:
        access.require_permission(target, break_system_packages)
        access.require_writable(target)
    except UnsupportedError as refusal:
        return [
            replace(refusal.finding, severity="warning", summary=f"the change would be refused: {refusal}")
        ]
    return []


def now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %z")
