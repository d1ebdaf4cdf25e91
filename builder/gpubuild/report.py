"""What a command has found and done so far. It is printed however the command ends."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gpubuild.findings import Exit, Finding, main_cause_first

if TYPE_CHECKING:
    from gpubuild.testing.outcome import Outcome

SCHEMA = 1


@dataclass
class Report:
    exit: Exit = Exit.OK
    findings: list[Finding] = field(default_factory=list)
    # The command's own JSON keys.
    fields: dict[str, Any] = field(default_factory=dict)
    # Of testing, by package.
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    # What has become of the environment: the last line after an error.
    aftermath: str = ""
    # Whether the findings are the command's result, and so belong on stdout.
    is_diagnosis: bool = False

    def fail(self, exit: Exit, *findings: Finding) -> None:
        self.exit = exit
        self.findings += findings

    def settle_exit(self) -> Exit:
        """For a command whose result is its findings."""
        if any(finding.severity == "error" for finding in self.findings):
            self.exit = Exit.PROBLEM
        return self.exit

    def as_json(self) -> dict[str, Any]:
        findings = [vars(finding) for finding in main_cause_first(self.findings)]
        return {"schema": SCHEMA, "ok": self.exit == Exit.OK, "findings": findings, **self.fields}
