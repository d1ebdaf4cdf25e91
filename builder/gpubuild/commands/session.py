"""Creates the `Session` of an API call. A session holds the call's result and reports its progress."""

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
    """Yield a new session whose initial result is `result`.

    If the `with` block raises a GpubuildError, passwords are removed from the error. If the block raises an
    OSError that has an errno, the error is converted to a GpubuildError.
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
