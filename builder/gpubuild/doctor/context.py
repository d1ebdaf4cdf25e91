"""Implements the context object that a recipe's `diagnose` hook receives.

The hook examines the copy of the package that Python imports, even if gpubuild did not install that copy.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from gpubuild.build.prober import Prober
from gpubuild.core.codes import Code
from gpubuild.core.findings import Finding
from gpubuild.core.request import Request
from gpubuild.doctor.package import Package
from gpubuild.explain.catalogue import Catalogue
from gpubuild.explain.matching import cause_in
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.driver import symbols_missing_from_driver
from gpubuild.plan.context import ContextImpl
from gpubuild.platforms.binaries import Linkage, try_read_linkage
from gpubuild.runtime.monitor import Step
from gpubuild.runtime.probing import PROBES, Answers, Check
from gpubuild.runtime.tasks import Tasks

T = TypeVar("T")
PROBE_SECONDS = 40


class DoctorContextImpl(ContextImpl):
    def __init__(
        self, package: Package, copy: Copy, repair: Request, catalogue: Catalogue, scratch: Path, step: Step
    ) -> None:
        is_ours = package.installed and copy.place == "environment"
        super().__init__(package.survey, package.variant.options if is_ours else None)
        self.copy, self.folder, self.toolkits, self.repair = (
            copy,
            copy.code[0],
            package.survey.toolkits,
            repair,
        )
        self.findings: list[Finding] = []
        self.observations: list[str] = []
        self._recipe, self._catalogue, self._step = package.recipe, catalogue, step
        self._prober = Prober(package.recipe, package.survey.machine, scratch)

    def ask(self, probe: str, *arguments: str | Path) -> Answers:
        return self._prober.ask(probe, *arguments, step=self._step, timeout=PROBE_SECONDS)

    def together(self, *work: Callable[[], T]) -> list[T]:
        with Tasks() as tasks:
            started = [tasks.start(job) for job in work]
        return [job.result() for job in started]

    def linkage(self, library: Path) -> Linkage | None:
        return try_read_linkage(library)

    def passed(self, answers: Answers) -> bool:
        for check in answers.checks:
            if check.status == "failed":
                self.note(self._cause_of(check, answers))
                return False
            if check.detail:
                self.observe(check.detail)
        return True

    def check_imports(self) -> bool:
        return self.passed(self._prober.imports(step=self._step, timeout=PROBE_SECONDS))

    def missing_from_driver(self, symbols: Iterable[str]) -> list[str]:
        return symbols_missing_from_driver(self.python.python, symbols) if self.driver.library else []

    def missing_libraries(self, module: str, names: Iterable[str]) -> list[str]:
        answers = self.ask(str(PROBES / "libraries.py"), module, *names)
        return list(answers.merged.get("missing", ()))

    def observe(self, text: str) -> None:
        self.observations.append(text)

    def note(self, finding: Finding) -> None:
        self.findings.append(finding)

    def known(self, code: str, evidence: str, **better: Any) -> Finding:
        usual = self._catalogue.kinds[code].on(self.system).finding(evidence, self.repair)
        return replace(usual, fix=None if "remedy" in better else usual.fix, **better)

    def _cause_of(self, check: Check, answers: Answers) -> Finding:
        if cause := cause_in(self._catalogue, f"{answers.child.output}\n{check.detail}", self.repair):
            # A missing driver is reported once for the machine, and is not a problem with the package.
            absent = cause.code == Code.DRIVER_LIBRARY_MISSING and self.driver.library is None
            return replace(cause, severity="info") if absent else cause
        if answers.child.timed_out:
            code, verb = Code.PACKAGE_HANGS, "hangs in"
        else:
            code, verb = (
                (Code.CHECK_FAILED, "fails") if answers.child.ok else (Code.PACKAGE_CRASHES, "crashes in")
            )
        evidence = "\n".join(line[:300] for line in check.detail.splitlines()[:6])
        summary = f"{self._recipe.title} {verb} the {check.name} check"
        return Finding(code, "error", summary, evidence).fixed_by(self.repair)
