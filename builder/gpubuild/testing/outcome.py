"""What came of testing, and its JUnit form."""

from __future__ import annotations

import xml.etree.ElementTree as ElementTree
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from gpubuild.core.findings import Finding
from gpubuild.core.redact import printable

Status = Literal["passed", "failed", "not-run"]
Result = Literal["passed", "failed", "skipped", "expected failure"]


@dataclass(frozen=True)
class Device:
    name: str
    is_gpu: bool = True
    # What the package calls it.
    address: str = ""


@dataclass(frozen=True)
class Case:
    # "smoke" for our own checks; otherwise upstream's module or class.
    group: str
    name: str
    result: Result
    detail: str = ""
    seconds: float = 0


@dataclass(frozen=True)
class Outcome:
    cases: tuple[Case, ...] = ()
    device: str | None = None
    # Why nothing ran on a device, if nothing did.
    reason: str | None = None
    # Those that need no device. They can fail an outcome, but never pass one.
    checks: tuple[Case, ...] = ()

    @property
    def status(self) -> Status:
        return "failed" if self.failures else "passed" if self.count("passed") else "not-run"

    @property
    def failures(self) -> list[Case]:
        return [case for case in (*self.checks, *self.cases) if case.result == "failed"]

    def count(self, result: Result) -> int:
        return len(self.failures) if result == "failed" else sum(case.result == result for case in self.cases)

    def __str__(self) -> str:
        if not self.cases:
            return f"the {self.failures[0].name} check failed" if self.failures else f"not run: {self.reason}"
        counts = [
            f"{self.count('passed')} passed",
            f"{self.count('failed')} failed",
            f"{self.count('skipped')} skipped",
        ]
        expected = self.count("expected failure")
        return ", ".join(counts + [f"{expected} expected to fail"] * bool(expected))

    def as_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "device": self.device,
            "reason": self.reason or ("every test was skipped" if self.status == "not-run" else None),
            "passed": self.count("passed"),
            "failed": self.count("failed"),
            "skipped": self.count("skipped"),
            "expected_failures": self.count("expected failure"),
            "smoke": _by_name(case for case in self.cases if case.group == "smoke"),
            "checks": _by_name(self.checks),
        }


def _by_name(cases: Iterable[Case]) -> dict[str, dict[str, str]]:
    return {
        case.name: {"status": "not-run" if case.result == "skipped" else case.result, "detail": case.detail}
        for case in cases
    }


def read_junit(file: Path) -> list[Case]:
    cases = []
    for element in ElementTree.parse(file).iter("testcase"):
        verdict = next((child for child in element if child.tag in ("failure", "error", "skipped")), None)
        result: Result = "passed"
        detail = ""
        if verdict is not None:
            expected = verdict.get("type") == "pytest.xfail"
            result = "failed" if verdict.tag != "skipped" else "expected failure" if expected else "skipped"
            detail = f"{verdict.get('message', '')}\n{verdict.text or ''}".strip()
        names = element.get("classname", ""), element.get("name", "")
        cases.append(Case(*names, result, detail, float(element.get("time", 0))))
    return cases


def write_junit(file: Path, outcomes: Sequence[tuple[str, Outcome]], cause: Finding | None = None) -> None:
    """One suite for each package. Where nothing ran on a device, a skipped case says why.

    The `cause` of a command's failing is a failed case, unless a test is: the file agrees with the exit code.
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
