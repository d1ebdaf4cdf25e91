"""Sends progress to the `Reporter`, with secrets masked, and writes a log file for each step of a command."""

from __future__ import annotations

import contextlib
import itertools
import re
import time
from collections.abc import Iterator
from pathlib import Path

from gpubuild.core.redact import printable
from gpubuild.core.reporter import Reporter


class Step:
    """One step of a command. Set `summary` to say how the step ended."""

    def __init__(self, reporter: Reporter, name: str, log_path: Path | None) -> None:
        self.name = name
        self.log_path = log_path
        self.summary = ""
        self._reporter = reporter

    def log(self, line: str) -> None:
        line = printable(line)
        if self.log_path:
            # An error in writing the log, such as a full disk, must not hide the failure being logged.
            with contextlib.suppress(OSError), self.log_path.open("a", encoding="utf-8") as file:
                file.write(line + "\n")
        self._reporter.log(self.name, line)

    def progress(self, detail: str, done: float = 0, total: float | None = None) -> None:
        self._reporter.progress(self.name, printable(detail), done, total)

    def announce(self, detail: str) -> None:
        """Tell the user immediately that a slow operation is starting."""
        self.log(detail)
        self._reporter.announce(self.name, printable(detail))

    def with_log(self, evidence: str) -> str:
        return f"{evidence}\nlog: {self.log_path}".strip() if self.log_path else evidence


class Monitor:
    def __init__(self, reporter: Reporter | None = None) -> None:
        self.reporter = reporter or Reporter()
        self.log_folder: Path | None = None
        self._numbers = itertools.count(1)

    def say(self, label: str, text: str) -> None:
        self.reporter.message(label, printable(text))

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[Step]:
        file_name = f"{next(self._numbers):02}-{re.sub(r'[^a-z0-9]+', '-', name)}.log"
        step = Step(self.reporter, name, self.log_folder / file_name if self.log_folder else None)
        started, summary = time.monotonic(), ""
        try:
            yield step
            if summary := step.summary:
                step.log(summary)
        finally:
            self.reporter.step_ended(name, printable(summary), time.monotonic() - started)
