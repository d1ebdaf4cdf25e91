"""Defines the `gpubuild explain` command."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

import click

from gpubuild.cli.help import Command
from gpubuild.cli.options import reported
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError

if TYPE_CHECKING:
    from gpubuild.cli.output import Console
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.results import Result


@click.command(
    cls=Command, examples=["explain error.log", 'explain "ImportError: No module named {package}"']
)
@click.argument("file", required=False)
@click.option(
    "--python",
    metavar="PATH",
    help="Also run doctor in this environment. Default: the active one, if the log came from it.",
)
@reported
def explain(call: Invocation, file: str | None, python: str | None) -> Result:
    """Find the cause of an error in a log.

    FILE is the path of the log, or - to read standard input. You can also give the error message itself, in
    quotes.
    """
    from gpubuild import api

    call.is_diagnosis, console = True, call.console
    # The findings are this command's only output, so -q must not hide them.
    console.verbosity = max(console.verbosity, 0)
    if file and _is_message(file):
        return api.explain(file, python=python, reporter=console)
    with _opened("-" if file is None else file, console) as stream:
        return api.explain(stream, python=python, reporter=console)


def _is_message(argument: str) -> bool:
    """Return whether the argument is the text of an error message, rather than a file name.

    An argument that looks like a file name counts as a file name even if the file does not exist.
    """
    return " " in argument and not os.path.exists(argument) and not argument.endswith((".log", ".txt", ".gz"))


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
