"""Implements the checks that a recipe runs on its package, just before and just after the install."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from gpubuild.build import verification_cache
from gpubuild.build.failures import explained
from gpubuild.build.prober import Prober, extension_file
from gpubuild.core import cuda
from gpubuild.core.codes import Code
from gpubuild.core.errors import BuildError
from gpubuild.core.findings import Finding, first_few
from gpubuild.inspect.driver import symbols_missing_from_driver
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.context import PlanContextImpl
from gpubuild.plan.plan import Plan
from gpubuild.plan.toolkit import obtainable_versions
from gpubuild.platforms.binaries import Linkage, read_linkage
from gpubuild.recipe.project import INPUTS
from gpubuild.runtime.monitor import Monitor, Step
from gpubuild.runtime.probing import Answers
from gpubuild.runtime.tasks import Tasks

# The package has to work in a shell where none of these variables is set.
_HIDDEN_VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")


def verify(
    plan: Plan,
    toolkit: CudaToolkit,
    sites: tuple[Path, ...],
    work: Path,
    monitor: Monitor,
    *,
    staged: bool,
    record: Path | None = None,
) -> list[Finding]:
    """Run the recipe's checks, and return their warnings. Raise BuildError if a check fails.

    If the checks pass without warnings, the time is recorded in the `record` file, so that later runs can
    skip the slow checks for a day.
    """
    with monitor.step("verify") as step:
        step.progress("checking the build" if staged else "checking the install")
        (work / "verify").mkdir(exist_ok=True)
        verification = CheckContextImpl(plan, toolkit, sites, work / "verify", step, staged)
        verification.passed_recently = bool(record and verification_cache.is_recent(record))
        for module in plan.recipe.driver_modules:
            verification.check_driver_module(module)
        plan.recipe.verify(verification)
    if record and not (verification.passed_recently or verification.notes):
        with contextlib.suppress(OSError):
            record.touch()
    return verification.notes


class CheckContextImpl(PlanContextImpl):
    def __init__(
        self,
        plan: Plan,
        toolkit: CudaToolkit,
        sites: tuple[Path, ...],
        scratch: Path,
        step: Step,
        staged: bool,
    ) -> None:
        super().__init__(plan.survey, plan.variant, toolkit)
        self.sites, self.staged, self.passed_recently = sites, staged, False
        self.notes: list[Finding] = []
        self._plan, self._scratch, self._step = plan, scratch, step
        self._prober = Prober(plan.recipe, plan.machine, scratch, sites, _HIDDEN_VARIABLES, plan.portable)
        self._linkages: dict[str, Linkage] = {}

    def check(self, probe: str, *arguments: str, meanings: Mapping[str, str] | None = None) -> None:
        self._require(lambda: self._prober.ask(probe, *arguments, step=self._step), meanings)

    def check_each(
        self, probe: str, runs: Sequence[Sequence[str]], meanings: Mapping[str, str] | None = None
    ) -> None:
        def ask_all() -> Answers:
            with Tasks() as tasks:
                futures = [
                    tasks.start(partial(self._prober.ask, probe, *arguments, step=self._step))
                    for arguments in runs
                ]
            results = [future.result() for future in futures]
            # Return the first run that has a failure, if there is one.
            return min(results, key=lambda answers: all(check.status == "passed" for check in answers.checks))

        self._require(ask_all, meanings)

    def _require(self, ask: Callable[[], Answers], meanings: Mapping[str, str] | None = None) -> None:
        if self._prober.cannot_load:
            summary = (
                f"{self._plan.recipe.title} was not loaded: there is no driver, "
                "and no compiler to build a stub of the driver"
            )
            return self.note(
                Finding(
                    Code.NOT_VERIFIED, "info", summary, remedy="run `gpubuild test` on a machine with a GPU"
                )
            )
        answers = ask()
        for check in answers.checks:
            if check.status != "passed":
                answers.child.raise_if_disk_full(self._scratch)
                what = {"load": "does not load", **(meanings or {})}.get(
                    check.name, f"fails the {check.name} check"
                )
                failure = self.failure(Code.VERIFICATION_FAILED, what, check.detail)
                raise explained(failure, f"{answers.child.output}\n{check.detail}", self._plan, self._step)
        return None

    def check_imports(self, *more: str) -> None:
        modules = (*self._plan.recipe.imports, *more)
        self._require(lambda: self._prober.imports(*more, step=self._step))
        if not self._prober.cannot_load:
            self.summarise(
                f"{(', ' if more else ' and ').join(modules)} {'loads' if len(modules) == 1 else 'load'}"
            )

    def extension(self, module: str) -> Linkage:
        if module not in self._linkages:
            path = extension_file(self.sites[0], module, self.python)
            if not path.is_file():
                raise self.failure(
                    Code.BUILD_FAILED, f"has no {module} for this Python", f"there is no {path.name}"
                )
            linkage = self._linkages[module] = read_linkage(path)
            self._step.log(
                f"{module} needs {', '.join(linkage.needed)}; run-time path: {linkage.search_path}"
            )
        return self._linkages[module]

    def summarise(self, text: str) -> None:
        if self.staged:
            self._step.summary = text

    def note(self, finding: Finding) -> None:
        self.notes.append(finding)

    def failure(self, code: str, what: str, evidence: str, remedy: str = "") -> BuildError:
        summary = f"the new {self._plan.recipe.title} {what}"
        return BuildError(code, summary, self._step.with_log(evidence), remedy or self.options.build_remedy())

    def check_driver_module(self, module: str) -> None:
        linkage = self.extension(module)
        if self.system.driver_library not in linkage.needed:
            what = f"is not linked against {self.system.driver_library}"
            raise self.failure(
                Code.CUDA_LINK_LIB_MISSING, what, f"{module} needs only {', '.join(linkage.needed)}"
            )
        for folder in map(Path, linkage.search_path):
            if (
                folder.name == "stubs"
                or folder.is_relative_to(self._scratch.parent)
                or INPUTS in folder.parts
            ):
                evidence = f"the run-time path of {module} has {folder}"
                raise self.failure(
                    Code.STUB_ON_RUNTIME_PATH, "could load a stub in place of the driver", evidence
                )
        called = cuda.driver_symbols(linkage.undefined)
        if self.driver.library and (missing := symbols_missing_from_driver(self.python.python, called)):
            version = self.toolkit.version
            available = obtainable_versions(self._plan.survey)
            older = [candidate for candidate in available if version and candidate < version]
            raise self.failure(
                Code.DRIVER_OLDER_THAN_HEADERS,
                "calls functions that this driver lacks",
                f"{self.driver.library} lacks {first_few(missing, ', ')}",
                f"use `--cuda {older[0]}`\nor update the driver" if older else "update the driver",
            )
