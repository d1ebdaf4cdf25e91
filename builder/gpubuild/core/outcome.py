"""The results of testing a package."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "not-run"]
Verdict = Literal["passed", "failed", "skipped", "expected failure"]


@dataclass(frozen=True)
class Device:
    """A device that tests can run on."""

    name: str
    is_gpu: bool = True
    # The name by which the package selects the device, such as "opencl0:0".
    address: str = ""


@dataclass(frozen=True)
class Case:
    """The result of one test."""

    # "smoke" for gpubuild's own checks. For an upstream test, its module or class.
    group: str
    name: str
    result: Verdict
    detail: str = ""
    seconds: float = 0


@dataclass(frozen=True)
class Outcome:
    """The results of all the tests in a run."""

    cases: tuple[Case, ...] = ()
    device: str | None = None
    # The reason that no test ran on a device, or None if some did.
    reason: str | None = None
    # The checks that need no device. A failed check fails the outcome, but passed checks alone do not pass
    # it.
    checks: tuple[Case, ...] = ()

    @property
    def status(self) -> Status:
        """The overall result. It is "passed" only if nothing failed and a test passed on a device."""
        return "failed" if self.failures else "passed" if self.count("passed") else "not-run"

    @property
    def failures(self) -> list[Case]:
        """The checks and cases that failed."""
        return [case for case in (*self.checks, *self.cases) if case.result == "failed"]

    def count(self, result: Verdict) -> int:
        """Return the number of tests that have the given result.

        The "failed" count includes failed `checks`. Every other count includes only `cases`.
        """
        return len(self.failures) if result == "failed" else sum(case.result == result for case in self.cases)

    def __str__(self) -> str:
        if not self.cases:
            return f"the {self.failures[0].name} check failed" if self.failures else f"not run: {self.reason}"
        counts = [
            f"{self.count('passed')} passed",
            f"{self.count('failed')} failed",
            f"{self.count('skipped')} skipped",
        ]
        if expected := self.count("expected failure"):
            counts.append(f"{expected} expected to fail")
        return ", ".join(counts)
