"""The one place that prints: progress on stderr, and results on stdout."""

from __future__ import annotations

import contextlib
import io
import json
import os
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from gpubuild.core.findings import Finding
from gpubuild.core.redact import printable, redact
from gpubuild.core.reporter import Reporter

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from gpubuild.core.results import Result

_PLAIN_PROGRESS_SECONDS = 5
_LABEL_WIDTH = 13
_COLOURS = {"error": "bold red", "warning": "yellow", "info": "cyan"}


class Console(Reporter):
    def __init__(self, verbosity: int = 0, as_json: bool = False) -> None:
        self.verbosity = verbosity
        self.as_json = as_json
        # The latest, from the call that is running.
        self.result: Result | None = None
        self._lock = threading.RLock()
        self._bars: Progress | None = None
        self._bar_of: dict[str, TaskID] = {}
        self._last_shown: dict[str, float] = {}
        # Escape any character that the terminal's encoding lacks. Python already does this for stderr.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")

    def message(self, label: str, text: str) -> None:
        if self.verbosity >= 0:
            self._write(sys.stderr, f"{label:<{_LABEL_WIDTH}}{text}")

    def announce(self, step: str, detail: str) -> None:
        if not self._update_bar(step, detail, 0, None) and self.verbosity == 0:
            self.message(step, detail)

    def progress(self, step: str, detail: str, done: float, total: float | None) -> None:
        if self._update_bar(step, detail, done, total):
            return
        now = time.monotonic()
        if now - self._last_shown.setdefault(step, now) >= _PLAIN_PROGRESS_SECONDS:
            self._last_shown[step] = now
            self.message(step, f"{detail} ({done / total:.0%})" if total else detail)

    def log(self, step: str, line: str) -> None:
        if self.verbosity > 0:
            self.message(step, line)

    def step_ended(self, step: str, summary: str, seconds: float) -> None:
        self._remove_bar(step)
        self._last_shown.pop(step, None)
        if summary and self.verbosity == 0:
            self.message(step, summary + (f" ({seconds:.0f} s)" if seconds >= 1 else ""))

    def update(self, result: Result) -> None:
        self.result = result

    def show(self, text: str) -> None:
        """Part of a command's result, for people. With --json the same data is in the object."""
        if not self.as_json:
            self._write(sys.stdout, text)

    def show_exactly(self, text: str) -> None:
        """Write text that another program will read. Paths keep their bytes, whatever their encoding."""
        with contextlib.suppress(OSError):
            sys.stdout.buffer.write(os.fsencode(text))
            sys.stdout.flush()

    def show_row(self, label: str, text: str) -> None:
        self.show(f"{label:<{_LABEL_WIDTH}}{text}")

    def show_finding(self, finding: Finding, stream: TextIO) -> None:
        if self.verbosity < 0 and finding.severity == "info":
            return
        self._write(stream, f"{finding.severity}: {finding.summary}   [{finding.code}]", finding.severity)
        lines = finding.evidence.splitlines()
        if finding.remedy:
            first, *others = finding.remedy.splitlines()
            lines += [f"fix: {first}", *(f"     {line}" for line in others)]
        for line in lines:
            self._write(stream, f"  {line}")

    def conclude(self, text: str) -> None:
        """The last word after an error; -q does not hide it."""
        self._write(sys.stderr, text)

    def confirm(self, question: str) -> bool:
        """No answer, as from a closed stdin, is no."""
        self.conclude(f"{question} [y/N]")
        return bool(sys.stdin) and sys.stdin.buffer.readline(100).strip().lower() in (b"y", b"yes")

    def show_json(self, document: Mapping[str, Any]) -> None:
        with contextlib.suppress(OSError):
            print(json.dumps(_redacted(document), indent=2), flush=True)

    def _update_bar(self, step: str, detail: str, done: float, total: float | None) -> bool:
        """Move a step's bar, or return False where there are no bars."""
        if self.verbosity != 0 or not sys.stderr.isatty():
            return False
        with self._lock:
            if self._bars is None:
                self._bars = _new_bars()
                self._bars.start()
            if step not in self._bar_of:
                self._bar_of[step] = self._bars.add_task(step, total=None, detail="")
            self._bars.update(self._bar_of[step], completed=done, total=total, detail=printable(detail))
        return True

    def _remove_bar(self, step: str) -> None:
        with self._lock:
            if self._bars is None or step not in self._bar_of:
                return
            self._bars.remove_task(self._bar_of.pop(step))
            if not self._bar_of:
                self._bars.stop()
                self._bars = None

    def _write(self, stream: TextIO, text: str, severity: str = "") -> None:
        text = printable(text)
        # A closed pipe or terminal must not stop a change half way.
        with self._lock, contextlib.suppress(OSError):
            if stream.isatty() and (severity or self._bars):
                from rich.console import Console as Terminal

                terminal = self._bars.console if self._bars else Terminal(file=stream)
                terminal.out(text, style=_COLOURS.get(severity), highlight=False)
            else:
                print(text, file=stream, flush=True)


def _new_bars() -> Progress:
    from rich.console import Console as Terminal
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn(f"{{task.description:<{_LABEL_WIDTH - 1}}}"),
        BarColumn(bar_width=24),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=Terminal(file=sys.stderr),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    )


def _redacted(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return redact(str(value)) if isinstance(value, str | Path) else value
