"""Options that several commands share."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gpubuild.core.errors import Exit
from gpubuild.core.flags import Kind, Verb
from gpubuild.core.request import FLAGS, Request

if TYPE_CHECKING:
    from gpubuild.core.results import Result

F = TypeVar("F", bound=Callable[..., Any])


class OutputPath(click.Path):
    """A file or folder that will be written later. A path that cannot be written is refused immediately."""

    def __init__(self, *, folder: bool) -> None:
        super().__init__(file_okay=not folder, dir_okay=folder, writable=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not value:
            self.fail("the path is empty; if it came from a shell variable, set that variable", param, ctx)
        path = Path(os.path.abspath(os.path.expanduser(value)))
        super().convert(path, param, ctx)
        existing = next(filter(os.path.lexists, (path, *path.parents)))
        if existing != path and not (os.path.isdir(existing) and os.access(existing, os.W_OK)):
            self.fail(f"{existing} is not a folder that you can write to", param, ctx)
        return path


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def request_option(name: str) -> Callable[[F], F]:
    """Return the click option for a field of `Request`."""
    flag, word = FLAGS[name], name.replace("_", "-")
    if flag.kind is Kind.SWITCH:
        return click.option(
            f"--no-{word}" if getattr(Request, name) else f"--{word}", is_flag=True, help=flag.help
        )
    types: dict[Kind, Any] = {
        Kind.CHOICE: click.Choice(flag.choices),
        Kind.COUNT: click.IntRange(min=1),
        Kind.OUTPUT_FOLDER: OutputPath(folder=True),
    }
    return click.option(
        *filter(None, [flag.short, f"--{word}"]),
        metavar=flag.metavar,
        type=types.get(flag.kind),
        multiple=flag.kind in (Kind.TEXTS, Kind.PATHS),
        help=flag.help,
    )


def request_options(verb: Verb) -> Callable[[F], F]:
    return together(*(request_option(name) for name, flag in FLAGS.items() if verb in flag.verbs))


python_option = request_option("python")
system_packages_option = request_option("break_system_packages")
source_options = together(request_option("offline"), request_option("find_links"))
junit_option = click.option(
    "--junit", metavar="FILE", type=OutputPath(folder=False), help="Write the results as JUnit XML."
)
test_options = together(request_option("test"), request_option("require_gpu"), junit_option)


def reported(command: Callable[..., Result]) -> Callable[..., Exit]:
    """Decorate a command so that it accepts --json, -v and -q, and so that its result or error is printed.

    The command receives an `Invocation` as its first argument, instead of the values of those three options.
    """

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object; progress goes to stderr.")
    @click.option("-v", "--verbose", is_flag=True, help="Show more detail, and the output of every tool.")
    @click.option("-q", "--quiet", is_flag=True, help="Show only results, warnings and errors.")
    @functools.wraps(command, updated=())
    def run(as_json: bool, verbose: bool, quiet: bool, **options: Any) -> Exit:
        from gpubuild.cli import reporting
        from gpubuild.cli.output import Console

        console = Console(verbose - quiet, as_json)
        return reporting.run(functools.partial(command, **options), console, options.get("junit"))

    return run
