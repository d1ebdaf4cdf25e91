"""Defines the commands for installed packages: `test`, `status`, `uninstall` and `rollback`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpubuild.cli import options as shared
from gpubuild.cli.help import Command
from gpubuild.cli.options import reported

if TYPE_CHECKING:
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.results import Result


@click.command(cls=Command, examples=["test", "test {package} --require-gpu --junit results.xml"])
@click.argument("package", required=False)
@shared.python_option
@shared.test_options
@shared.source_options
@reported
def test(call: Invocation, test: Any, junit: Path | None, **given: Any) -> Result:
    """Test the installed packages on the GPU."""
    from gpubuild import api

    return api.test(depth=test or "suite", reporter=call.console, **given)


@click.command(cls=Command, examples=["status", "status --python .venv -v"])
@shared.python_option
@reported
def status(call: Invocation, python: str | None) -> Result:
    """Show how each package was built, and what has changed since."""
    from gpubuild import api

    call.is_diagnosis = True
    return api.status(python=python, reporter=call.console)


@click.command(cls=Command, examples=["uninstall {package} --dry-run", "uninstall {package}"])
@click.argument("package")
@shared.python_option
@click.option("--dry-run", is_flag=True, help="Show what would be removed, and which packages need it.")
@shared.system_packages_option
@reported
def uninstall(call: Invocation, **given: Any) -> Result:
    """Remove a package, and any CUDA files that only it used."""
    from gpubuild import api

    return api.uninstall(reporter=call.console, **given)


@click.command(cls=Command, examples=["rollback", "rollback {package}"])
@click.argument("package", required=False)
@shared.python_option
@click.option(
    "--force",
    is_flag=True,
    help="Undo the change even if its files were edited later. "
    "The edited files are moved to share/gpubuild/set-aside.",
)
@reported
def rollback(call: Invocation, **given: Any) -> Result:
    """Undo the last change to the environment. This needs no network."""
    from gpubuild import api

    return api.rollback(reporter=call.console, **given)
