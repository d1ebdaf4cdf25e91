"""`gpubuild doctor`, and its --fix."""

from __future__ import annotations

import shlex
from collections.abc import Iterable

import click

from gpubuild.cli import options as shared
from gpubuild.cli.building import build_request, parse_options, run_build
from gpubuild.cli.output import Console
from gpubuild.cli.reporting import reported
from gpubuild.core.errors import Exit, UsageError
from gpubuild.core.findings import Finding
from gpubuild.core.report import Report
from gpubuild.registry import recipe_names


@click.command()
@shared.python_option
@click.option("--fix", is_flag=True, help="Offer to run the gpubuild commands that mend what is found.")
@click.option("-y", "--yes", is_flag=True, help="With --fix, run them without asking.")
@reported
def doctor(python: str | None, fix: bool, yes: bool, console: Console, report: Report) -> None:
    """Examine this machine and environment."""
    from gpubuild.doctor import view
    from gpubuild.doctor.checks import diagnose
    from gpubuild.inspect.target import find_target

    if yes and not fix:
        raise UsageError("bad-usage", "--yes goes with --fix", remedy="add --fix, or leave it out")
    report.is_diagnosis = True
    diagnosis = diagnose(find_target(python), python, console)
    if fix:
        commands = _mending_commands(diagnosis.findings)
        report.fields.update(fixes=commands, changed=False)
        if commands and _agreed(commands, diagnosis.findings, yes, console):
            _mend(commands, python, console, report)
            diagnosis = diagnose(find_target(python), python, console)
        elif not commands:
            console.say("fix", "there is nothing that a gpubuild command would mend")
    for label, text in view.rows(diagnosis):
        console.show_row(label, text)
    report.fields.update(view.as_json(diagnosis))
    report.findings += diagnosis.findings
    if not report.settle_exit():
        console.show("no error was found")


def _mending_commands(findings: Iterable[Finding]) -> list[str]:
    """One for each package, after any rollback."""
    commands: dict[str, str] = {}
    for finding in findings:
        first = finding.remedy.partition("\n")[0]
        words = first.split()[:2]
        if (
            finding.severity != "info"
            and words[:1] == ["gpubuild"]
            and words[1] in ("rollback", *recipe_names())
        ):
            commands.setdefault(words[1], first)
    return [commands[name] for name in ("rollback", *recipe_names()) if name in commands]


def _agreed(commands: list[str], findings: Iterable[Finding], yes: bool, console: Console) -> bool:
    for finding in findings:
        if finding.severity != "info":
            console.conclude(f"{finding.severity}: {finding.summary}")
    console.conclude("\n".join(["to mend that:", *(f"  {command}" for command in commands)]))
    return yes or console.confirm("run this?")


def _mend(commands: list[str], python: str | None, console: Console, report: Report) -> None:
    from gpubuild.inspect.target import find_target
    from gpubuild.install.rollback import roll_back

    shared.require_linux()
    for command in commands:
        _, name, *words = shlex.split(command)
        own = Report()
        try:
            if name == "rollback":
                roll_back(find_target(python), None, console, own)
            else:
                options = parse_options(name, words) | {"python": python}
                run_build(build_request(name, options), console, own)
        finally:
            report.fields["changed"] |= bool(own.fields.get("changed"))
        report.findings += [finding for finding in own.findings if own.exit_code == Exit.TESTS_FAILED]
