"""Defines the `gpubuild cache` command and its subcommands."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gpubuild.cli import options as shared
from gpubuild.cli.help import Command
from gpubuild.cli.options import reported

if TYPE_CHECKING:
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.results import Result


@click.group()
def cache() -> None:
    """Show or prune the download cache and backups."""


@cache.command("dir", cls=Command, examples=["cache dir"])
@reported
def show_folder(call: Invocation) -> Result:
    """Print the cache's folder. Set GPUBUILD_CACHE_DIR to use another."""
    from gpubuild import api

    call.keys["dir"] = api.cache_folder()
    call.console.show(str(call.keys["dir"]))
    return api.Result()


@cache.command("list", cls=Command, examples=["cache list"])
@reported
def show_entries(call: Invocation) -> Result:
    """List what the cache holds."""
    from gpubuild import api

    result = api.list_cache(reporter=call.console)
    call.keys["entries"] = [
        {"kind": entry.kind, "name": entry.path.name, "path": entry.path, "size": entry.size}
        for entry in result.entries
    ]
    for entry in result.entries:
        call.console.show_row(entry.kind, f"{_megabytes(entry.size):>9}  {entry.path.name}")
    call.console.show_row("total", f"{_megabytes(sum(entry.size for entry in result.entries)):>9}")
    return result


@cache.command(cls=Command, examples=["cache prune --all", "cache prune --backups --python .venv"])
@click.option(
    "--older-than",
    metavar="DAYS",
    type=click.IntRange(min=0),
    help="Remove only the entries that are older than this many days. Default: 30, or 0 with --backups.",
)
@click.option("--all", "everything", is_flag=True, help="Remove every entry.")
@click.option(
    "--backups",
    is_flag=True,
    help="Delete the environment's backups instead of cache entries. `rollback` then has nothing to undo.",
)
@shared.python_option
@reported
def prune(
    call: Invocation, older_than: int | None, everything: bool, backups: bool, python: str | None
) -> Result:
    """Remove cache entries that have not been used recently. Installed packages keep working."""
    from gpubuild import api

    days = 0 if everything else older_than
    if backups:
        result = api.prune_backups(python=python, days=days or 0, reporter=call.console)
    else:
        result = api.prune_cache(days=30 if days is None else days, reporter=call.console)
    freed = sum(entry.size for entry in result.entries)
    call.keys.update(removed=[entry.path for entry in result.entries], freed=freed)
    singular, plural = ("backup", "backups") if backups else ("entry", "entries")
    what = singular if len(result.entries) == 1 else plural
    call.console.show(f"removed {len(result.entries)} {what} ({_megabytes(freed)}) from {result.folder}")
    return result


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"
