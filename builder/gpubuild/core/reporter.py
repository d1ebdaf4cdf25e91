"""How a call tells its progress."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpubuild.core.results import Result


class Reporter:
    """This one is silent: override what you want to hear. Calls may come from several threads."""

    def message(self, label: str, text: str) -> None:
        """A decision or an event, such as the choice of toolkit."""

    def announce(self, step: str, detail: str) -> None:
        """Something slow is starting."""

    def progress(self, step: str, detail: str, done: float, total: float | None) -> None:
        """How far a step has come. It may be called very often."""

    def log(self, step: str, line: str) -> None:
        """A line of some tool's output."""

    def step_ended(self, step: str, summary: str, seconds: float) -> None:
        """The summary is empty for a step that failed, or that has nothing to tell."""

    def update(self, result: Result) -> None:
        """The result so far. If the call raises, the last of these says what it had done."""
