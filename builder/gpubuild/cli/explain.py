"""`gpubuild explain`."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

import click

from gpubuild.cli.options import reported
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError

if TYPE_CHECKING:
    from gpubuild.cli.output import Console
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.results import Result


@click.command()
@click.argument("file", required=False)
@reported
def explain(call: Invocation, file: str | None) -> Result:
    """Name the cause of an error, from a log file or stdin (-)."""
    from gpubuild import api

    call.is_diagnosis, console = True, call.console
    # The findings are all that it prints, so -q has nothing to hide.
    console.verbosity = max(console.verbosity, 0)
    with _opened("-" if file is None else file, console) as stream:
        return api.explain(stream, reporter=console)


@contextlib.contextmanager
def _opened(name: str, console: Console) -> Iterator[BinaryIO]:
    from gpubuild.platforms import host

    if name == "-":
        if sys.stdin.isatty():
            console.conclude(f"paste the log, then press {host.end_of_input}")
        yield sys.stdin.buffer
        return
    with contextlib.ExitStack() as stack:
        try:
            stream = stack.enter_context(open(name, "rb"))
        except OSError as error:
            what = "is a folder" if os.path.isdir(name) else f"cannot be read: {error.strerror}"
            remedy = "name the log's file, or pipe the text to `gpubuild explain -`"
            raise UsageError(Code.LOG_UNREADABLE, f"{name[:200]} {what}", remedy=remedy) from None
        yield stream
