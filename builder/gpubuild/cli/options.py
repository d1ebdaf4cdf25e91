"""Options that several commands share."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gpubuild.core.errors import Exit

if TYPE_CHECKING:
    from gpubuild.core.results import Result

F = TypeVar("F", bound=Callable[..., Any])


class OutputPath(click.Path):
    """A file or folder that will be written later: a place that cannot be is refused at once."""

    def __init__(self, *, folder: bool) -> None:
        super().__init__(file_okay=not folder, dir_okay=folder, writable=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not value:
            self.fail("it is empty; if it came from a variable, set that", param, ctx)
        path = Path(os.path.abspath(os.path.expanduser(value)))
        super().convert(path, param, ctx)
        existing = next(each for each in (path, *path.parents) if os.path.lexists(each))
        if existing != path and not (os.path.isdir(existing) and os.access(existing, os.W_OK)):
            self.fail(f"{existing} is not a folder that you can write to", param, ctx)
        return path


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


python_option = click.option(
    "--python", metavar="PATH", help="The target interpreter or environment folder. Default: the active one."
)

system_packages_option = click.option(
    "--break-system-packages", is_flag=True, help="Change a Python that the system manages."
)

source_options = together(
    click.option("--offline", is_flag=True, help="Use no network: only the cache and --find-links."),
    click.option("--find-links", metavar="DIR", multiple=True, help="Look for package files here first."),
)

test_options = together(
    click.option(
        "--test",
        type=click.Choice(["none", "smoke", "suite", "full"]),
        help="How much to test. Default: suite. full adds the multi-gigabyte cases.",
    ),
    click.option("--require-gpu", is_flag=True, help="Exit with 6 if no test could run on a GPU."),
    click.option(
        "--junit", metavar="FILE", type=OutputPath(folder=False), help="Write the results as JUnit XML."
    ),
)


def reported(command: Callable[..., Result]) -> Callable[..., Exit]:
    """Add --json, -v and -q to a command, which is handed an invocation in their place."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object; progress goes to stderr.")
    @click.option("-v", "--verbose", is_flag=True, help="Show the output of every tool.")
    @click.option("-q", "--quiet", is_flag=True, help="Show only results, warnings and errors.")
    @functools.wraps(command, updated=())
    def run(as_json: bool, verbose: bool, quiet: bool, **options: Any) -> Exit:
        from gpubuild.cli import reporting
        from gpubuild.cli.output import Console

        console = Console(verbose - quiet, as_json)
        return reporting.run(functools.partial(command, **options), console, options.get("junit"))

    return run
