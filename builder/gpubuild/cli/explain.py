"""`gpubuild explain`."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import click

from gpubuild.cli.output import Console
from gpubuild.cli.reporting import reported
from gpubuild.core.errors import Exit, UsageError
from gpubuild.core.findings import Finding
from gpubuild.core.report import Report

_NO_CAUSE = ("only-a-wrapper", "unrecognised")


@click.command()
@click.argument("file", required=False)
@reported
def explain(file: str | None, console: Console, report: Report) -> None:
    """Name the cause of an error, from a log file or stdin (-)."""
    from gpubuild.explain.logtext import blocks_of
    from gpubuild.explain.matching import explain as find_causes

    report.is_diagnosis = True
    # The findings are all that it prints, so -q has nothing to hide.
    console.verbosity = max(console.verbosity, 0)
    with _opened(file or "-", console) as stream:
        causes = find_causes(_not_empty(blocks_of(stream)))
    summary = "nothing in this log is a fault that gpubuild knows"
    report.findings += causes or [Finding("unrecognised", "warning", summary, "", "gpubuild doctor")]
    if report.findings[0].code in _NO_CAUSE:
        report.exit_code = Exit.PROBLEM


@contextlib.contextmanager
def _opened(name: str, console: Console) -> Iterator[BinaryIO]:
    if name == "-" and sys.stdin:
        if sys.stdin.isatty():
            console.conclude(
                f"paste the log, then press {'Ctrl-Z and Enter' if os.name == 'nt' else 'Ctrl-D'}"
            )
        yield sys.stdin.buffer
        return
    with contextlib.ExitStack() as stack:
        try:
            stream = stack.enter_context(open(name, "rb"))
        except OSError as error:
            what = "is a folder" if os.path.isdir(name) else f"cannot be read: {error.strerror}"
            remedy = "name the log's file, or pipe the text to `gpubuild explain -`"
            raise UsageError("log-unreadable", f"{name[:200]} {what}", remedy=remedy) from None
        yield stream


def _not_empty(blocks: Iterable[str]) -> Iterator[str]:
    empty = True
    for block in blocks:
        empty = empty and not block.strip()
        yield block
    if empty:
        raise UsageError(
            "log-empty", "the log is empty", remedy="errors go to stderr: COMMAND 2>&1 | gpubuild explain -"
        )
