"""Writes test results as JUnit XML."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from gpubuild.core.findings import Finding
from gpubuild.core.outcome import Case, Outcome
from gpubuild.core.redact import printable


def write_junit(file: Path, outcomes: Sequence[tuple[str, Outcome]], cause: Finding | None = None) -> None:
    """Write the test outcomes to `file` as JUnit XML, with one test suite for each package.

    If none of a package's tests ran on a device, the suite gets a skipped test case that gives the reason.

    `cause` is the error that made the command fail. If no test failed, `cause` is written as a failed test
    case, so that the file shows a failure whenever the exit code does.
    """
    suites = {
        package: (
            *outcome.checks,
            *(outcome.cases or [Case(package, "all", "skipped", f"not run: {outcome.reason}")]),
        )
        for package, outcome in outcomes
    }
    if cause and not any(outcome.failures for _, outcome in outcomes):
        detail = "\n".join(filter(None, [cause.summary, cause.evidence, cause.remedy]))
        suites["gpubuild"] = (Case("gpubuild", cause.code, "failed", detail),)
    root = ElementTree.Element("testsuites")
    for package, cases in suites.items():
        failures, passes = (sum(case.result == result for case in cases) for result in ("failed", "passed"))
        totals = {
            "tests": len(cases),
            "failures": failures,
            "errors": 0,
            "skipped": len(cases) - failures - passes,
        }
        suite = ElementTree.SubElement(
            root, "testsuite", {key: str(n) for key, n in totals.items()}, name=package
        )
        for case in cases:
            element = ElementTree.SubElement(
                suite, "testcase", classname=case.group, name=printable(case.name), time=f"{case.seconds:.3f}"
            )
            if case.result != "passed":
                detail = printable(case.detail)
                tag = "failure" if case.result == "failed" else "skipped"
                ElementTree.SubElement(element, tag, message=detail.partition("\n")[0]).text = detail
    file.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
