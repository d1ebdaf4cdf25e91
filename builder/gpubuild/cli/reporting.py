"""The one place where a command's ending, whatever it is, becomes a message, JSON and an exit status."""

from __future__ import annotations

import errno
import functools
import itertools
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from gpubuild.cli import interrupts
from gpubuild.cli.options import require_values
from gpubuild.cli.output import Console
from gpubuild.core.errors import Exit, GpubuildError
from gpubuild.core.findings import Finding, main_cause_first
from gpubuild.core.report import Report
from gpubuild.registry import recipe_names

UNCHANGED = "Your environment was not changed."


def reported(command: Callable[..., None]) -> Callable[..., Exit]:
    """Add --json, -v and -q to a command, which is handed a `console` and a `report` in their place."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object; progress goes to stderr.")
    @click.option("-v", "--verbose", is_flag=True, help="Show the output of every tool.")
    @click.option("-q", "--quiet", is_flag=True, help="Show only results, warnings and errors.")
    @functools.wraps(command, updated=())
    def run(as_json: bool, verbose: bool, quiet: bool, **options: Any) -> Exit:
        console, report = Console(verbose - quiet, as_json), Report()
        junit = options.get("junit")
        try:
            try:
                require_values(options)
                command(console=console, report=report, **options)
            finally:
                interrupts.ignore()
        except GpubuildError as failure:
            report.fail(failure.exit_code, failure.finding)
        except KeyboardInterrupt:
            report.fail(Exit.INTERRUPTED, Finding("interrupted", "error", "interrupted"))
        except Exception as error:
            report.fail(
                Exit.PROBLEM if report.fields.get("changed") else Exit.IMPOSSIBLE, _unforeseen(error, console)
            )
        return _conclude(report, console, junit)

    return run


def begin_build(package: str, report: Report) -> None:
    """The keys that a build's JSON has however early it ends."""
    from gpubuild.testing.outcome import Outcome

    untested = Outcome(reason="the command stopped before testing").as_json()
    report.fields.update(package=package, version=None, changed=False, cache=None, removed=[], tests=untested)
    report.aftermath = UNCHANGED


def report_usage_error(error: click.UsageError, words: list[str]) -> Exit:
    remedy = f"see {error.ctx.command_path if error.ctx else 'gpubuild'} --help"
    if isinstance(error, click.NoSuchOption) and error.ctx and error.ctx.parent is None:
        remedy = f"put options after the command: gpubuild COMMAND {error.option_name}"
    finding = Finding("bad-usage", "error", error.format_message(), remedy=remedy)
    report = Report(Exit.USAGE, [finding])
    if error.ctx and error.ctx.command.name in recipe_names():
        begin_build(str(error.ctx.command.name), report)
    # The results of an earlier run must not stay there.
    pairs = [*itertools.pairwise(words), *(word.partition("=")[::2] for word in words)]
    junit = next((Path(value) for flag, value in pairs if flag == "--junit" and value[:1] not in "-"), None)
    return _conclude(report, Console(as_json="--json" in words), junit)


def _conclude(report: Report, console: Console, junit: Path | None) -> Exit:
    with interrupts.held():
        if junit:
            _write_junit(junit, report, console)
        if console.as_json:
            console.show_json(report.as_json())
        else:
            # The error comes last, where the eye falls.
            ordered = main_cause_first(report.findings)
            for finding in (
                ordered if report.is_diagnosis else sorted(ordered, key=lambda f: f.severity == "error")
            ):
                console.show_finding(finding, sys.stdout if report.is_diagnosis else sys.stderr)
        if report.exit_code != Exit.OK and report.aftermath:
            console.conclude(report.aftermath)
    return report.exit_code


def _write_junit(file: Path, report: Report, console: Console) -> None:
    from gpubuild.testing.outcome import write_junit

    cause = main_cause_first(report.findings)[0] if report.exit_code != Exit.OK else None
    try:
        write_junit(file, list(report.outcomes.items()), cause)
    except OSError as error:
        report.fail(report.exit_code or Exit.PROBLEM, _unforeseen(error, console))


def _unforeseen(error: Exception, console: Console) -> Finding:
    if isinstance(error, OSError) and error.errno:
        place = f" ({error.filename2 or error.filename})" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            remedy = (
                "free some space there (`gpubuild cache prune --all` may help), and run the command again"
            )
            return Finding("disk-full", "error", "the disk is full", f"{error.strerror}{place}", remedy)
        remedy = "mend that, and run the command again"
        return Finding(
            "system-error", "error", "the system refused an operation", f"{error.strerror}{place}", remedy
        )
    if console.verbosity > 0:
        console.conclude(traceback.format_exc())
    remedy = "run the command again with -v, and report what it prints"
    return Finding(
        "internal-error", "error", "gpubuild has a fault", f"{type(error).__name__}: {error}", remedy
    )
