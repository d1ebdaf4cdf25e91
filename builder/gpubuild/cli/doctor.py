"""Defines the `gpubuild doctor` command."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from gpubuild.cli import options as shared
from gpubuild.cli.help import Command
from gpubuild.cli.options import reported
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError, contradiction

if TYPE_CHECKING:
    from gpubuild.cli.output import Console
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.results import DoctorResult, Result


@click.command(cls=Command, examples=["doctor", "doctor --fix", "doctor --report"])
@shared.python_option
@click.option("--fix", is_flag=True, help="Offer to run the gpubuild commands that fix the problems found.")
@click.option("-y", "--yes", is_flag=True, help="With --fix, run the commands without asking.")
@click.option(
    "--report",
    is_flag=True,
    help="Print a block to paste into a bug report, with no secrets or home folders.",
)
@reported
def doctor(call: Invocation, python: str | None, fix: bool, yes: bool, report: bool) -> Result:
    """Look for problems in this machine and environment."""
    from gpubuild import api

    if yes and not fix:
        raise UsageError(Code.BAD_USAGE, "--yes works only with --fix", remedy="add --fix, or leave it out")
    call.is_diagnosis, console = True, call.console
    if report and (fix or console.as_json):
        raise contradiction("--report", "--fix" if fix else "--json")
    if report:
        console.collected, console.verbosity = [], max(console.verbosity, 0)
    diagnosis = api.doctor(python=python, reporter=console)
    if not fix:
        return diagnosis
    call.keys.update(fixes=list(map(str, diagnosis.fixes)), changed=False)
    if not diagnosis.fixes:
        why = "no error was found" if diagnosis.ok else "the errors below cannot be fixed automatically"
        console.message("--fix", f"nothing was changed, because {why}")
    elif _agreed(diagnosis, yes, console):
        try:
            return api.repair(diagnosis, reporter=console)
        finally:
            call.keys["changed"] = bool(console.result and console.result.changed)
    return diagnosis


def _agreed(diagnosis: DoctorResult, yes: bool, console: Console) -> bool:
    for finding in diagnosis.findings:
        if finding.severity != "info":
            console.conclude(finding.summary, prefix=f"{finding.severity}: ")
    console.conclude(
        "\n".join(["these commands fix the problems above:", *(f"  {fix}" for fix in diagnosis.fixes)])
    )
    return yes or console.confirm("run them?")
