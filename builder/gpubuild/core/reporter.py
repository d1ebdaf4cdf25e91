"""The interface through which a call to gpubuild's API reports its progress."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpubuild.core.results import Result


class Reporter:
    """Receives progress reports. This base class ignores them, so override the methods that you need.

    The methods may be called from several threads.
    """

    def message(self, label: str, text: str) -> None:
        """Report a decision or an event, such as the choice of toolkit."""

    def announce(self, step: str, detail: str) -> None:
        """Report that a slow operation is starting."""

    def progress(self, step: str, detail: str, done: float, total: float | None) -> None:
        """Report how much of a step is done. This method may be called very often."""

    def log(self, step: str, line: str) -> None:
        """Report one line of a tool's output."""

    def step_ended(self, step: str, summary: str, seconds: float) -> None:
        """Report that a step has ended. The summary is empty if the step failed or has nothing to report."""

    def update(self, result: Result) -> None:
        """Report the result so far.

        If the API call later raises an exception, the last result reported here shows what was completed.
        """
