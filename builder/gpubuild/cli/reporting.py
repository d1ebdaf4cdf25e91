"""Turns a command's result or error into messages, JSON and an exit status."""

from __future__ import annotations

import itertools
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from gpubuild.cli import interrupts, json_view, text_view
from gpubuild.cli.bug_report import bug_report
from gpubuild.cli.output import Console
from gpubuild.core import scope
from gpubuild.core.codes import Code
from gpubuild.core.errors import Exit, GpubuildError, system_error
from gpubuild.core.findings import Finding, main_cause_first
from gpubuild.core.results import BuildResult, Result, SyncResult, TestResult
from gpubuild.core.scope import Scope


@dataclass
class Invocation:
    """Holds a command's console, and the settings that control how the command's result is printed.

    The command passes `console` to the API as the `reporter` argument.
    """

    console: Console
    # Extra keys for the JSON, which no result object has.
    keys: dict[str, Any] = field(default_factory=dict)
    # Whether the findings are the command's answer, and therefore go to stdout.
    is_diagnosis: bool = False


def run(command: Callable[[Invocation], Result], console: Console, junit: Path | None) -> Exit:
    invocation = Invocation(console)
    try:
        try:
            with scope.entered(Scope(interrupts.held)):
                result = command(invocation)
        finally:
            interrupts.ignore()
    except GpubuildError as error:
        result = _failed(console, error.exit_code, error.finding)
    except KeyboardInterrupt:
        result = _failed(console, Exit.INTERRUPTED, Finding(Code.INTERRUPTED, "error", "interrupted"))
    except Exception as error:
        changed = console.result and console.result.changed
        result = _failed(console, Exit.PROBLEM if changed else Exit.IMPOSSIBLE, _unforeseen(error, console))
    return _conclude(result, invocation, junit)


def report_usage_error(error: click.UsageError, words: list[str], package: str | None) -> Exit:
    remedy = f"see `{error.ctx.command_path if error.ctx else 'gpubuild'} --help`"
    if isinstance(error, click.NoSuchOption) and error.ctx and error.ctx.parent is None:
        remedy = f"put options after the command: gpubuild COMMAND {error.option_name}"
    console = Console(as_json="--json" in words)
    console.update(BuildResult(package=package) if package else Result())
    result = _failed(
        console, Exit.USAGE, Finding(Code.BAD_USAGE, "error", error.format_message(), remedy=remedy)
    )
    # Write the JUnit file even now, so that the results of an earlier run do not stay in it.
    pairs = [*itertools.pairwise(words), *(word.partition("=")[::2] for word in words)]
    junit = next((Path(value) for flag, value in pairs if flag == "--junit" and value[:1] not in "-"), None)
    return _conclude(result, Invocation(console), junit)


def _failed(console: Console, exit_code: Exit, finding: Finding) -> Result:
    so_far = console.result or Result()
    return replace(so_far, exit_code=exit_code, findings=tuple(main_cause_first([*so_far.findings, finding])))


def _conclude(result: Result, invocation: Invocation, junit: Path | None) -> Exit:
    console = invocation.console
    if junit:
        result = _with_junit_written(result, junit, console)
    if console.as_json:
        console.show_json(json_view.as_json(result) | invocation.keys)
    else:
        text_view.show(result, console)
        # On stderr the error comes last, where the user looks first.
        on_stdout = invocation.is_diagnosis
        for finding in (
            result.findings if on_stdout else sorted(result.findings, key=lambda f: f.severity == "error")
        ):
            console.show_finding(finding, sys.stdout if on_stdout else sys.stderr)
    if console.collected is not None:
        console.show_exactly(bug_report(console.collected))
    if not result.ok and (aftermath := text_view.aftermath(result)):
        console.conclude(aftermath)
    return result.exit_code


def _with_junit_written(result: Result, file: Path, console: Console) -> Result:
    from gpubuild.cli.junit import write_junit

    outcomes = dict(result.packages) if isinstance(result, TestResult) else {}
    for build in result.builds if isinstance(result, SyncResult) else [result]:
        if isinstance(build, BuildResult):
            outcomes[build.package] = build.tests
    try:
        write_junit(file, list(outcomes.items()), None if result.ok else result.findings[0])
    except OSError as error:
        console.update(result)
        return _failed(console, result.exit_code or Exit.PROBLEM, system_error(error, changed=True).finding)
    return result


def _unforeseen(error: Exception, console: Console) -> Finding:
    if isinstance(error, OSError) and error.errno:
        return system_error(error, changed=False).finding
    if console.verbosity > 0:
        console.conclude(traceback.format_exc())
    remedy = "run the command again with -v, and report what it prints"
    return Finding(
        Code.INTERNAL_ERROR, "error", "gpubuild has a bug", f"{type(error).__name__}: {error}", remedy
    )
