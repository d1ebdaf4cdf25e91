"""What a command has found and done so far. It is printed however the command ends."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gpubuild.core.errors import Exit
from gpubuild.core.findings import Finding, main_cause_first

if TYPE_CHECKING:
    from gpubuild.testing.outcome import Outcome

SCHEMA = 1


@dataclass
class Report:
    exit_code: Exit = Exit.OK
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
        self.exit_code = exit
        self.findings += findings

    def settle_exit(self) -> Exit:
        """For a command whose result is its findings."""
        if any(finding.severity == "error" for finding in self.findings):
            self.exit_code = Exit.PROBLEM
        return self.exit_code

    def as_json(self) -> dict[str, Any]:
        findings = [vars(finding) for finding in main_cause_first(self.findings)]
        return {"schema": SCHEMA, "ok": self.exit_code == Exit.OK, "findings": findings, **self.fields}
