"""Runs independent pieces of work at the same time."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from types import TracebackType
from typing import Any, TypeVar

from gpubuild.platforms import host
from gpubuild.runtime import process

T = TypeVar("T")

_GRACE_SECONDS = 3


class Tasks:
    """A context manager that runs tasks in threads, and waits for all of them at the end of the block.

    The first failure, or an interrupt, cancels the other tasks.
    """

    def __init__(self) -> None:
        self._futures: list[Future[Any]] = []
        self._group = process.Group()

    def start(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            self._group.join()
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        self._futures.append(future)
        process.thread_for(run).start()
        return future

    def abandon(self) -> None:
        """Cancel the tasks, and discard their results and errors."""
        self._group.cancel()
        wait(self._futures, timeout=_GRACE_SECONDS)
        self._futures.clear()

    def __enter__(self) -> Tasks:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if error is None:
                self._wait()
        finally:
            if not all(future.done() for future in self._futures):
                self.abandon()

    def _wait(self) -> None:
        while True:
            done, pending = wait(self._futures, host.wake_seconds, FIRST_EXCEPTION)
            for future in self._futures:
                if future in done:
                    future.result()
            if not pending:
                return
