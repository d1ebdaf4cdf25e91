"""`gpubuild cache`."""

from __future__ import annotations

import click

from gpubuild.cli import options as shared
from gpubuild.cli.output import Console
from gpubuild.cli.reporting import reported
from gpubuild.core.report import Report


@click.group()
def cache() -> None:
    """Show or prune the cache, and an environment's backups."""


@cache.command("dir")
@reported
def show_folder(console: Console, report: Report) -> None:
    """Print the cache's folder. GPUBUILD_CACHE_DIR moves it."""
    from gpubuild.runtime.cache import Cache

    report.fields["dir"] = Cache.locate().root
    console.show(str(report.fields["dir"]))


@cache.command("list")
@reported
def show_entries(console: Console, report: Report) -> None:
    """List what the cache holds."""
    from gpubuild.runtime.cache import Cache

    entries = Cache.locate().entries()
    report.fields["entries"] = [entry.as_json() for entry in entries]
    for entry in entries:
        console.show_row(entry.kind, f"{_megabytes(entry.size):>9}  {entry.path.name}")
    console.show_row("in all", f"{_megabytes(sum(entry.size for entry in entries)):>9}")


@cache.command()
@click.option(
    "--older-than", metavar="DAYS", type=click.IntRange(min=0), help="Default: 30; with --backups, 0."
)
@click.option("--all", "everything", is_flag=True, help="Remove every entry.")
@click.option("--backups", is_flag=True, help="Delete the environment's backups instead; ends rollback.")
@shared.python_option
@reported
def prune(
    older_than: int | None,
    everything: bool,
    backups: bool,
    python: str | None,
    console: Console,
    report: Report,
) -> None:
    """Remove entries that have not been used lately. Nothing installed depends on them."""
    shared.require_linux()
    from gpubuild.runtime.cache import DAY, Cache

    days = 0 if everything else older_than
    if backups:
        from gpubuild.inspect.target import find_target
        from gpubuild.install.rollback import delete_backups

        delete_backups(find_target(python), days * DAY if days else None, console, report)
        return
    removed = Cache.locate().prune(30 if days is None else days, console)
    freed = sum(entry.size for entry in removed)
    report.fields.update(removed=[entry.path for entry in removed], freed=freed)
    console.show(f"removed {len(removed)} entries ({_megabytes(freed)})")


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"
