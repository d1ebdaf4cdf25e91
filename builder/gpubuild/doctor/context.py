"""What `doctor` hands a recipe, to examine the copy that wins the import, whoever installed it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpubuild.build.stub import with_driver_stub
from gpubuild.cli.output import Step
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding, Severity
from gpubuild.explain.catalogue import load_catalogue
from gpubuild.explain.matching import cause_in
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.machine import Machine
from gpubuild.recipe import Recipe, Settings
from gpubuild.runtime import probing

PROBE_SECONDS = 40


@dataclass
class Examination:
    recipe: Recipe
    facts: Machine
    copy: Copy
    # None unless gpubuild built it.
    settings: Settings | None
    # The command that builds it again.
    build: str
    # The target as the user named it, for other commands.
    python: str | None
    scratch: Path
    step: Step
    findings: list[Finding] = field(default_factory=list)
    # What was seen to work, for the screen.
    observations: list[str] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        """The package's own."""
        return self.copy.code[0]

    def note(
        self, code: str, evidence: str, severity: Severity | None = None, summary: str = "", remedy: str = ""
    ) -> None:
        """A finding of one of the catalogue's kinds, in its words unless better ones are known."""
        usual = load_catalogue().kinds[code].finding(evidence, self.build)
        self.findings.append(
            replace(
                usual,
                severity=severity or usual.severity,
                summary=summary or usual.summary,
                remedy=remedy or usual.remedy,
            )
        )

    def ask(
        self, script: Path, *arguments: str | Path, driver_symbols: Sequence[str] = ()
    ) -> probing.Answers:
        """Run a probe as the user's programs run; with no driver, against a stub of `driver_symbols`."""
        env: Mapping[str, str] = probing.environment_without() | probing.confined_to(self.scratch)
        compiler = self.facts.compilers.default
        if driver_symbols and compiler and self.facts.driver.library is None:
            with contextlib.suppress(UnsupportedError):
                env = with_driver_stub(env, self.scratch, driver_symbols, compiler, self.step)
        return probing.ask(
            self.facts.target.python,
            script,
            *arguments,
            timeout=PROBE_SECONDS,
            env=env,
            cwd=self.scratch,
            log=self.step.log,
        )

    def judge(self, answers: probing.Answers) -> bool:
        """Note what passed, and the cause of the first check that failed. Returns whether none did."""
        for check in answers.checks:
            if check.status == "failed":
                self.findings.append(self._cause_of(check, answers))
                return False
            if check.detail:
                self.observations.append(check.detail)
        return True

    def _cause_of(self, check: probing.Check, answers: probing.Answers) -> Finding:
        title = self.recipe.title
        if cause := cause_in(
            f"{answers.child.output}\n{check.detail}", self.recipe.name, self.build, self.python
        ):
            # That this machine has no driver is told once, and is no fault of the package.
            absent = cause.code == "driver-library-missing" and self.facts.driver.library is None
            return replace(cause, severity="info") if absent else cause
        evidence = "\n".join(line[:300] for line in check.detail.splitlines()[:6])
        if answers.child.timed_out:
            return Finding(
                "package-hangs", "error", f"{title} hangs in the {check.name} check", evidence, self.build
            )
        if not answers.child.ok:
            return Finding(
                "package-crashes", "error", f"{title} crashes in the {check.name} check", evidence, self.build
            )
        return Finding("check-failed", "error", f"{title} fails the {check.name} check", evidence, self.build)
