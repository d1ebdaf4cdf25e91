"""What came of testing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "not-run"]
Verdict = Literal["passed", "failed", "skipped", "expected failure"]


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
    result: Verdict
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

    def count(self, result: Verdict) -> int:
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
