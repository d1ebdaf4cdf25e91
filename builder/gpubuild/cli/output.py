"""The one place that prints: progress on stderr, results on stdout, and a log file for each step."""

from __future__ import annotations

import contextlib
import json
import re
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from gpubuild.core.findings import Finding
from gpubuild.core.redact import printable, redact

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_PLAIN_PROGRESS_SECONDS = 5
_LABEL_WIDTH = 13
_COLOURS = {"error": "bold red", "warning": "yellow", "info": "cyan"}


class Step:
    """One stretch of work, with a progress bar and a log. Set `summary` to say how it ended."""

    def __init__(self, console: Console, name: str, log_path: Path | None) -> None:
        self.name = name
        self.log_path = log_path
        self.summary = ""
        self._console = console
        self._last_shown = time.monotonic()

    def log(self, line: str) -> None:
        if self.log_path:
            # A log that cannot be written, on a full disk say, must not hide the failure it was to record.
            with contextlib.suppress(OSError), self.log_path.open("a", encoding="utf-8") as file:
                file.write(printable(line) + "\n")
        if self._console.verbosity > 0:
            self._console.say(self.name, line)

    def progress(self, detail: str, done: float = 0, total: float | None = None) -> None:
        if self._console.update_bar(self, detail, done, total):
            return
        if time.monotonic() - self._last_shown >= _PLAIN_PROGRESS_SECONDS:
            self._last_shown = time.monotonic()
            self._console.say(self.name, f"{detail} ({done / total:.0%})" if total else detail)

    def announce(self, detail: str) -> None:
        """Say at once, on any kind of output, that something slow is starting."""
        self.log(detail)
        if not self._console.update_bar(self, detail, 0, None) and self._console.verbosity == 0:
            self._console.say(self.name, detail)

    def with_log(self, evidence: str) -> str:
        return f"{evidence}\nlog: {self.log_path}".strip() if self.log_path else evidence


class Console:
    def __init__(self, verbosity: int = 0, as_json: bool = False) -> None:
        self.verbosity = verbosity
        self.as_json = as_json
        self.log_folder: Path | None = None
        self._lock = threading.RLock()
        self._steps_begun = 0
        self._bars: Progress | None = None
        self._bar_of: dict[Step, TaskID] = {}

    def say(self, label: str, text: str) -> None:
        """A line of progress."""
        if self.verbosity >= 0:
            self._write(sys.stderr, f"{label:<{_LABEL_WIDTH}}{text}")

    def show(self, text: str) -> None:
        """Part of a command's result, for people. With --json the same data is in the object."""
        if not self.as_json:
            self._write(sys.stdout, text)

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

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[Step]:
        with self._lock:
            self._steps_begun += 1
            file_name = f"{self._steps_begun:02}-{re.sub(r'[^a-z0-9]+', '-', name)}.log"
        step = Step(self, name, self.log_folder / file_name if self.log_folder else None)
        started = time.monotonic()
        try:
            yield step
        finally:
            self._remove_bar(step)
        if step.summary:
            seconds = time.monotonic() - started
            step.log(step.summary)
            if self.verbosity == 0:
                self.say(name, step.summary + (f" ({seconds:.0f} s)" if seconds >= 1 else ""))

    def update_bar(self, step: Step, detail: str, done: float, total: float | None) -> bool:
        """Move a step's bar, or return False where there are no bars."""
        if self.verbosity != 0 or not sys.stderr.isatty():
            return False
        with self._lock:
            if self._bars is None:
                self._bars = _new_bars()
                self._bars.start()
            if step not in self._bar_of:
                self._bar_of[step] = self._bars.add_task(step.name, total=None, detail="")
            self._bars.update(self._bar_of[step], completed=done, total=total, detail=printable(detail))
        return True

    def _remove_bar(self, step: Step) -> None:
        with self._lock:
            if self._bars is None or step not in self._bar_of:
                return
            self._bars.remove_task(self._bar_of.pop(step))
            if not self._bar_of:
                self._bars.stop()
                self._bars = None

    def _write(self, stream: TextIO, text: str, severity: str = "") -> None:
        encoding = stream.encoding or "utf-8"
        text = printable(text).encode(encoding, "backslashreplace").decode(encoding)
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
