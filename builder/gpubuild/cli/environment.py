"""The commands that act on what is already installed."""

from __future__ import annotations

from typing import Any

import click

from gpubuild.cli import options as shared
from gpubuild.cli.output import Console
from gpubuild.cli.reporting import UNCHANGED, reported
from gpubuild.core.report import Report
from gpubuild.registry import load_recipe


@click.command()
@click.argument("package", required=False)
@shared.python_option
@shared.test_options
@shared.source_options
@reported
def test(package: str | None, python: str | None, console: Console, report: Report, **options: Any) -> None:
    """Test what is installed, on the GPU."""
    tests, sources = shared.take_tests(options), shared.take_sources(options)
    shared.require_linux()
    from gpubuild.commands.test import test_installed

    test_installed(package, python, tests, sources, console, report)


@click.command()
@shared.python_option
@reported
def status(python: str | None, console: Console, report: Report) -> None:
    """Show how each package was built, and what has changed since."""
    shared.require_linux()
    from gpubuild.commands.status import show_status

    report.is_diagnosis = True
    show_status(python, console, report)


@click.command()
@click.argument("package", required=False)
@shared.python_option
@click.option("--force", is_flag=True, help="Go on where files have changed since, and set those aside.")
@reported
def rollback(package: str | None, python: str | None, force: bool, console: Console, report: Report) -> None:
    """Undo the last change. Needs no network."""
    report.fields.update(package=package, changed=False)
    report.aftermath = UNCHANGED
    shared.require_linux()
    from gpubuild.inspect.target import find_target
    from gpubuild.install.rollback import roll_back

    name = package and load_recipe(package).name
    target = find_target(python)
    console.say("target", str(target))
    roll_back(target, name, console, report, force=force)
