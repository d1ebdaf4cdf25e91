"""Prints everything that gpubuild says: progress on stderr, and results on stdout."""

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

from gpubuild.cli.prose import COMMAND, wrapped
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
        # If this is a list, the text for stdout is collected in it instead of being printed.
        self.collected: list[str] | None = None
        # The latest result that the running call has published.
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
            self._write(sys.stderr, text, prefix=f"{label:<{_LABEL_WIDTH - 1}} ")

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

    def show(self, text: str, prefix: str = "") -> None:
        """Print part of a command's result. With --json, print nothing, since the JSON has the same data."""
        if not self.as_json:
            self._write(sys.stdout, text, prefix=prefix)

    def show_exactly(self, text: str) -> None:
        """Write text to stdout with no wrapping or escaping, because another program will read the text.

        A path in the text is written with its original bytes, even if those bytes are not valid UTF-8.
        """
        with contextlib.suppress(OSError):
            sys.stdout.buffer.write(os.fsencode(text))
            sys.stdout.flush()

    def show_row(self, label: str, text: str) -> None:
        self.show(text, f"{label:<{_LABEL_WIDTH - 1}} ")

    def show_finding(self, finding: Finding, stream: TextIO) -> None:
        if self.verbosity < 0 and finding.severity == "info":
            return
        headline = f"{finding.summary}   [{finding.code}]"
        self._write(stream, headline, _COLOURS[finding.severity], f"{finding.severity}: ")
        for line in finding.evidence.splitlines():
            self._write(stream, line, prefix="  ")
        # Information needs no fix, so its remedy is only a tip.
        label = "  tip: " if finding.severity == "info" else "  fix: "
        for number, line in enumerate(finding.remedy.splitlines()):
            self._write(stream, line, prefix=" " * len(label) if number else label, has_commands=True)

    def conclude(self, text: str, prefix: str = "") -> None:
        """Print a closing line to stderr after an error. The line is printed even with -q."""
        self._write(sys.stderr, text, prefix=prefix)

    def confirm(self, question: str) -> bool:
        """Ask the user a yes-or-no question, and return True for yes. Return False if stdin is closed."""
        self.conclude(f"{question} [y/N]")
        return bool(sys.stdin) and sys.stdin.buffer.readline(100).strip().lower() in (b"y", b"yes")

    def show_json(self, document: Mapping[str, Any]) -> None:
        with contextlib.suppress(OSError):
            print(json.dumps(_redacted(document), indent=2), flush=True)

    def _update_bar(self, step: str, detail: str, done: float, total: float | None) -> bool:
        """Update the step's progress bar and return True. Return False if progress bars are disabled."""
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

    def _write(
        self, stream: TextIO, text: str, style: str = "", prefix: str = "", has_commands: bool = False
    ) -> None:
        """Print text after a prefix. On a terminal, wrap the text and highlight any commands in it."""
        text = printable(text)
        if self.collected is not None and stream is sys.stdout:
            self.collected.append(prefix + text)
            return
        # A closed pipe or terminal must not stop a change half way.
        with self._lock, contextlib.suppress(OSError):
            # Text of several lines, such as a generated file, keeps its own layout.
            lines = wrapped(prefix, text, _width_of(stream) if "\n" not in text else None)
            if not (stream.isatty() and (style or has_commands or self._bars)):
                print("\n".join(lines), file=stream, flush=True)
                return
            from rich.console import Console as Terminal
            from rich.text import Text

            terminal = self._bars.console if self._bars else Terminal(file=stream)
            for line in lines:
                styled = Text(line, style)
                if has_commands:
                    styled.highlight_regex(COMMAND, "bold")
                terminal.print(styled, soft_wrap=True)


def _width_of(stream: TextIO) -> int | None:
    """Return the terminal's width, or None for a file or a pipe, whose lines are never wrapped."""
    if not stream.isatty():
        return None
    columns = os.environ.get("COLUMNS", "")
    return int(columns) if columns.isdecimal() else os.get_terminal_size(stream.fileno()).columns or None


def _new_bars() -> Progress:
    from rich.console import Console as Terminal
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
    from rich.table import Column

    return Progress(
        TextColumn(f"{{task.description:<{_LABEL_WIDTH - 1}}}"),
        BarColumn(bar_width=12),
        TimeElapsedColumn(),
        # A detail that is too long wraps in its own column, and does not squeeze the other columns.
        TextColumn("{task.fields[detail]}", markup=False, table_column=Column(overflow="fold")),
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
