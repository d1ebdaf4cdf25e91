"""Opens the session that every command runs in."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TypeVar

from gpubuild.core import scope
from gpubuild.core.errors import GpubuildError, system_error
from gpubuild.core.reporter import Reporter
from gpubuild.core.results import Result
from gpubuild.core.scope import Scope
from gpubuild.pipeline.results import Session, redacted
from gpubuild.registry import Registry
from gpubuild.runtime.monitor import Monitor

R = TypeVar("R", bound=Result)


@contextlib.contextmanager
def begin(result: R, reporter: Reporter | None) -> Iterator[Session[R]]:
    """Yield a session that starts with `result`, and clean up the errors that leave the block.

    Passwords are removed from a GpubuildError. An OSError from the system becomes a GpubuildError.
    """
    monitor = Monitor(reporter)
    session = Session(result, monitor, Registry(), monitor.reporter.update)
    with scope.entered(Scope(scope.current().uninterrupted)):
        try:
            yield session
        except GpubuildError as error:
            error.finding = redacted(error.finding)
            error.args = (error.finding.summary,)
            raise
        except OSError as error:
            if not error.errno:
                raise
            raise system_error(error, changed=session.result.changed) from error
