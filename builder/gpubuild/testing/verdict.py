"""Turns the outcome of testing into findings and an exit code."""

from __future__ import annotations

from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.errors import Exit
from gpubuild.core.findings import Finding, Severity, command_line, first_few
from gpubuild.core.outcome import Outcome
from gpubuild.core.request import Request, Rollback, StrPath
from gpubuild.testing.runner import TestContextImpl


def verdict(
    run: TestContextImpl, outcome: Outcome, require_gpu: bool, python: StrPath | None, logs: Path | None
) -> tuple[Exit, list[Finding]]:
    if outcome.failures:
        return Exit.TESTS_FAILED, [*run.notes, _failed(run, outcome, python, logs)]
    if run.depth == "none" or (outcome.status == "passed" and run.device and run.device.is_gpu):
        return Exit.OK, run.notes
    severity: Severity = "error" if require_gpu else "info"
    if outcome.status == "passed":
        summary = "the tests ran on a CPU, so no GPU was tested"
        finding = Finding(Code.TESTED_ON_CPU, severity, summary, f"the device's name is {outcome.device}")
    else:
        finding = run.driver.why_no_gpu(severity) or Finding(
            Code.NO_TEST_RAN, severity, "every test was skipped"
        )
    return Exit.NO_GPU if require_gpu else Exit.OK, [*run.notes, finding]


def _failed(run: TestContextImpl, outcome: Outcome, python: StrPath | None, logs: Path | None) -> Finding:
    lines = [f"{case.name}: {case.detail.partition(chr(10))[0][:200]}" for case in outcome.failures]
    if not outcome.cases:
        remedy = command_line("doctor", python=python)
    elif run.options is None:
        remedy = str(Request(run.recipe.name, python=python))
    else:
        remedy = f"to restore what was there before, run `{Rollback(run.recipe.name, python)}`"
    summary = f"{len(lines)} of the {run.recipe.title} tests failed"
    return Finding(Code.TESTS_FAILED, "error", summary, f"{first_few(lines)}\nlogs: {logs}", remedy)
