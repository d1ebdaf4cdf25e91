"""Runs independent pieces of work at the same time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from types import TracebackType
from typing import Any, TypeVar

from gpubuild.runtime import process

T = TypeVar("T")

_GRACE_SECONDS = 3


class Tasks:
    """Leaving the block waits for every task. The first failure, or an interrupt, cancels the others."""

    def __init__(self) -> None:
        self._futures: list[Future[Any]] = []

    def start(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        self._futures.append(future)
        # A daemon, so that a download stuck on a dead connection cannot keep gpubuild from exiting.
        threading.Thread(target=run, daemon=True).start()
        return future

    def __enter__(self) -> Tasks:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if error is None:
                done, _ = wait(self._futures, return_when=FIRST_EXCEPTION)
                for future in self._futures:
                    if future in done:
                        future.result()
        finally:
            self._cancel_the_rest()

    def _cancel_the_rest(self) -> None:
        deadline = time.monotonic() + _GRACE_SECONDS
        while not all(future.done() for future in self._futures) and time.monotonic() < deadline:
            with process.cancelling():
                wait(self._futures, timeout=deadline - time.monotonic())
