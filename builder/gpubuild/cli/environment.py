"""The commands that act on what is already installed."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpubuild.cli import options as shared
from gpubuild.cli.options import reported

if TYPE_CHECKING:
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.results import Result


@click.command()
@click.argument("package", required=False)
@shared.python_option
@shared.test_options
@shared.source_options
@reported
def test(call: Invocation, test: Any, junit: Path | None, **given: Any) -> Result:
    """Test what is installed, on the GPU."""
    from gpubuild import api

    return api.test(depth=test or "suite", reporter=call.console, **given)


@click.command()
@shared.python_option
@reported
def status(call: Invocation, python: str | None) -> Result:
    """Show how each package was built, and what has changed since."""
    from gpubuild import api

    call.is_diagnosis = True
    return api.status(python=python, reporter=call.console)


@click.command()
@click.argument("package")
@shared.python_option
@click.option("--dry-run", is_flag=True, help="Show what would be removed, and what needs it.")
@shared.system_packages_option
@reported
def uninstall(call: Invocation, **given: Any) -> Result:
    """Remove a package, and a toolkit that only it used."""
    from gpubuild import api

    return api.uninstall(reporter=call.console, **given)


@click.command()
@click.argument("package", required=False)
@shared.python_option
@click.option("--force", is_flag=True, help="Go on where files have changed since, and set those aside.")
@reported
def rollback(call: Invocation, **given: Any) -> Result:
    """Undo the last change. Needs no network."""
    from gpubuild import api

    return api.rollback(reporter=call.console, **given)
