"""Options that several commands share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from gpubuild.core.errors import UnsupportedError, UsageError, contradiction
from gpubuild.core.request import PackageSources, TestRequest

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

source_options = together(
    click.option("--offline", is_flag=True, help="Use no network: only the cache and --find-links."),
    click.option("--find-links", metavar="DIR", multiple=True, help="Look for package files here first."),
)

test_options = together(
    click.option(
        "--test",
        "depth",
        type=click.Choice(["none", "smoke", "suite", "full"]),
        help="How much to test. Default: suite. full adds the multi-gigabyte cases.",
    ),
    click.option("--require-gpu", is_flag=True, help="Exit with 6 if no test could run on a GPU."),
    click.option(
        "--junit", metavar="FILE", type=OutputPath(folder=False), help="Write the results as JUnit XML."
    ),
)


def require_values(options: Mapping[str, Any]) -> None:
    """An empty value, as from an unset variable, must not pass for an option that was left out."""
    for name, given in options.items():
        for value in given if isinstance(given, tuple) else (given,):
            if isinstance(value, str) and (not value.strip() or "\0" in value):
                fault = "has a NUL character" if value.strip() else "is empty"
                remedy = "give it a value, or leave it out; if it came from a variable, set that"
                raise UsageError("bad-usage", f"the value of {name.replace('_', '-')} {fault}", remedy=remedy)


def take_sources(options: dict[str, Any]) -> PackageSources:
    return PackageSources(options.pop("offline"), options.pop("find_links"))


def take_tests(options: dict[str, Any]) -> TestRequest:
    request = TestRequest(options.pop("depth"), options.pop("require_gpu"), options.pop("junit"))
    if request.require_gpu and request.depth == "none":
        raise contradiction("--require-gpu", "--test none")
    return request


def require_linux() -> None:
    if sys.platform != "linux":
        raise UnsupportedError(
            "platform-unsupported",
            f"gpubuild builds and changes environments on Linux only, and this is {sys.platform}",
            remedy="on Windows, run it inside WSL 2; `doctor` and `explain` work here",
        )
