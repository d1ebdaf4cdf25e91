"""Runs a recipe's smoke checks and upstream's suite on the installed copy, outside any source folder."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from gpubuild.build.prober import Prober
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.fs import read_text
from gpubuild.core.outcome import Case, Device, Outcome, Verdict
from gpubuild.core.request import Depth, Request
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.machine import Survey
from gpubuild.install.provenance import SUITE_FOLDER, find_installed
from gpubuild.plan.context import ContextImpl
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host
from gpubuild.runtime import process
from gpubuild.runtime.monitor import Monitor
from gpubuild.runtime.probing import Answers, Check
from gpubuild.runtime.process import Completed
from gpubuild.runtime.tasks import Tasks
from gpubuild.testing.suite import fit_workers, room_for_workers, run_pytest

if TYPE_CHECKING:
    from gpubuild.obtain.fetcher import Fetcher

T = TypeVar("T")

_VERDICTS: dict[str, Verdict] = {"passed": "passed", "failed": "failed", "not-run": "skipped"}
_SUITE_TIMEOUT = 6 * 3600


class TestContextImpl(ContextImpl):
    """The context that a recipe's `test` hook receives.

    `variant` has the installed version. It also has the build's options, if gpubuild built the package.
    """

    __test__ = False

    def __init__(
        self,
        variant: Variant,
        survey: Survey,
        depth: Depth,
        scratch: Path,
        monitor: Monitor,
        fetcher: Callable[[], Fetcher],
        *,
        verified: bool = False,
    ) -> None:
        """Create the context.

        Set `verified` if the package has just passed the recipe's `verify` hook. The checks that need no
        device are then skipped.
        """
        self.recipe = variant.recipe
        self._built = find_installed(survey.machine.target, self.recipe.distribution)
        super().__init__(survey, variant.options if self._built else None)
        gpu = next(iter(self.driver.gpus), None)
        self.device = Device(gpu.name) if gpu else None
        self.depth, self.scratch = depth, scratch
        resources = host.resources()
        self.workers = fit_workers(resources, gpu)
        # The smoke checks may use as many processes as the suite, so running both needs twice the room.
        self._has_room_for_both = room_for_workers(resources, gpu) >= 2 * self.workers
        self.notes: list[Finding] = []
        self._prober = Prober(self.recipe, survey.machine, scratch, hidden=("PYTEST_",))
        self.env: Mapping[str, str] = self._prober.env
        self._variant, self._monitor, self._fetcher, self._verified = variant, monitor, fetcher, verified
        self._cases: list[Case] = []
        self._checks: list[Case] = []

    def run(self) -> Outcome:
        if self.depth == "none":
            return Outcome(reason="--test none was given")
        self.scratch.mkdir()
        self.recipe.test(self)
        if not (self._cases or self._checks or self._verified):
            self._checks += self._cases_of("check", self._imports)
        if self.device:
            return Outcome(tuple(self._cases), self.device.name, checks=tuple(self._checks))
        no_gpu = self.driver.why_no_gpu("info")
        reason = no_gpu.summary if no_gpu else "there is no device to test on"
        return Outcome(reason=reason, checks=tuple(self._checks))

    @property
    def wants_suite(self) -> bool:
        return bool(self.device) and self.depth != "smoke" and not Outcome(tuple(self._cases)).failures

    def ask(self, probe: str, *arguments: str) -> Answers:
        with self._monitor.step("smoke") as step:
            step.progress(f"checking {self.recipe.title}")
            return self._prober.ask(probe, *arguments, step=step)

    def together(self, *work: Callable[[], T]) -> list[T]:
        if len(work) > self.workers:
            return [job() for job in work]
        with Tasks() as tasks:
            started = [tasks.start(job) for job in work]
        return [job.result() for job in started]

    def check(self, probe: str, *arguments: str) -> None:
        if not (self.device or self._verified):
            self._checks += self._cases_of("check", lambda: self.ask(probe, *arguments))

    def smoke(self, probe: str, *arguments: str) -> list[Case]:
        cases = self._cases_of("smoke", lambda: self.ask(probe, *arguments)) if self.device else []
        self.add(*cases)
        return cases

    def add_smoke(self, answers: Answers) -> list[Case]:
        cases = self._reported("smoke", answers.checks)
        self.add(*cases)
        return cases

    def pytest(
        self, *, heavy: Sequence[str] = (), conftest: str = "", smoke: Callable[[], object] = lambda: None
    ) -> None:
        with Tasks() as tasks:
            # Run the suite alongside the smoke checks, except in a full run, whose heavy tests need the whole
            # GPU.
            is_early = self.wants_suite and self.depth != "full" and self._has_room_for_both
            early = tasks.start(lambda: self._suite(heavy, conftest)) if is_early else None
            smoke()
            if not self.wants_suite:
                return tasks.abandon()
        return self.add(*(early.result() if early else self._suite(heavy, conftest)))

    def tools(self) -> Sequence[Path]:
        from gpubuild.obtain.build_inputs import tools_for_tests

        wanted = self._variant.test_requires(visible_distributions(self.python))
        return tools_for_tests(wanted, self._fetcher(), self._monitor)

    def run_suite(self, script: Path, *arguments: str) -> Completed:
        with self._monitor.step("suite") as step:

            def follow(line: str) -> None:
                step.log(line)
                if counts := re.match(r"([0-9]+)/([0-9]+) ", line):
                    step.progress("the package's own tests", int(counts[1]), int(counts[2]))

            step.announce(f"the package's own tests, {self.workers} in parallel")
            command, env = (
                [self.python.python, script, *arguments],
                {**self.env, "PYTHONDONTWRITEBYTECODE": "1"},
            )
            return process.run(
                list(map(str, command)), timeout=_SUITE_TIMEOUT, env=env, cwd=self.scratch, log=follow
            )

    def add(self, *cases: Case) -> None:
        self._cases += cases

    def note(self, finding: Finding) -> None:
        self.notes.append(finding)

    def _suite(self, heavy: Sequence[str], conftest: str) -> list[Case]:
        with self._monitor.step("suite") as step:
            try:
                folder, layers = self._copy_upstream_tests(), self.tools()
            except UnsupportedError as error:
                summary = f"upstream's suite could not be run: {error}"
                self.note(
                    replace(error.finding, code=Code.SUITE_NOT_RUN, severity="warning", summary=summary)
                )
                return [Case("suite", "all", "skipped", str(error))]
            if conftest and not (folder / "conftest.py").exists():
                shutil.copyfile(self.recipe.folder / conftest, folder / "conftest.py")
            passes = [(f"not ({' or '.join(heavy)})", self.workers, 300)]
            # Older releases have none of the heavy tests.
            if self.depth == "full" and any(
                name in read_text(file) for file in folder.glob("*.py") for name in heavy
            ):
                passes.append((" or ".join(heavy), 1, 3600))
            cases = []
            for names, workers, seconds_each in passes:
                step.announce(f"the package's own tests, {workers} in parallel")
                cases += run_pytest(
                    self.python.python,
                    folder,
                    ["-k", names] if heavy else [],
                    layers=layers,
                    workers=workers,
                    seconds_each=seconds_each,
                    env=self.env,
                    step=step,
                )
            step.summary = str(Outcome(tuple(cases)))
        return cases

    def _imports(self) -> Answers:
        with self._monitor.step("smoke") as step:
            return self._prober.imports(step=step)

    def _cases_of(self, group: str, ask: Callable[[], Answers]) -> list[Case]:
        if self._prober.cannot_load:
            return [Case(group, "load", "skipped", "there is no driver, and no compiler to build a stub")]
        return self._reported(group, ask().checks)

    def _reported(self, group: str, checks: Sequence[Check]) -> list[Case]:
        for check in checks:
            detail = check.detail.partition("\n")[0]
            self._monitor.say(
                group, f"{check.name}: {check.status.replace('-', ' ')}" + (detail and f" ({detail})")
            )
        return [
            Case(group, check.name, _VERDICTS[check.status], check.detail, check.seconds) for check in checks
        ]

    def _copy_upstream_tests(self) -> Path:
        from gpubuild.obtain.source import release_tree

        recipe, version = self.recipe, self._variant.version
        release = next((known for known in self._variant.releases if known.version == version), None)
        if self._built and (self._built.distribution.metadata / SUITE_FOLDER).is_dir():
            tests = self._built.distribution.metadata / SUITE_FOLDER
        elif release and recipe.suite:
            with self._monitor.step("source") as step:
                tests = (
                    release_tree(recipe, release, self._fetcher(), self.scratch / "source", step)
                    / recipe.suite
                )
        else:
            summary = f"gpubuild has no tests for {recipe.title} {version or ''}".strip()
            raise UnsupportedError(
                Code.UNKNOWN_VERSION, summary, fix=Request(recipe.name, python=self.python.python)
            )
        return Path(shutil.copytree(tests, self.scratch / "suite"))
