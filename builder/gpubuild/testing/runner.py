"""Runs a recipe's smoke checks and upstream's suite against the installed copy, away from any sources."""

from __future__ import annotations

import contextlib
import functools
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpubuild.build.stub import with_driver_stub
from gpubuild.cli.output import Console, Step
from gpubuild.core.errors import Exit, UnsupportedError
from gpubuild.core.findings import Finding, Severity, first_few
from gpubuild.core.fs import read_text
from gpubuild.core.report import Report
from gpubuild.core.request import Depth, PackageSources, TestRequest, command_line
from gpubuild.inspect.compilers import inspect_compilers
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.resources import inspect_resources
from gpubuild.inspect.target import Target
from gpubuild.install.provenance import SUITE_FOLDER, find_installed
from gpubuild.recipe import Recipe, Settings
from gpubuild.runtime import probing
from gpubuild.runtime.cache import Cache
from gpubuild.testing.outcome import Case, Device, Outcome, Result
from gpubuild.testing.suite import fit_workers, run_pytest

if TYPE_CHECKING:
    from gpubuild.obtain.fetcher import Fetcher

_RESULTS: dict[str, Result] = {"passed": "passed", "failed": "failed", "not-run": "skipped"}


@dataclass
class TestRun:
    __test__ = False

    recipe: Recipe
    target: Target
    version: str
    driver: Driver
    depth: Depth
    sources: PackageSources
    cache: Cache
    scratch: Path
    console: Console
    cases: list[Case] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    device: Device | None = None
    # Whether it has just been verified, which covers the checks that need no device.
    verified: bool = False

    @property
    def first_gpu(self) -> Device | None:
        return Device(self.driver.gpus[0].name) if self.driver.gpus else None

    @property
    def workers(self) -> int:
        return fit_workers(inspect_resources(), next(iter(self.driver.gpus), None))

    @property
    def wants_suite(self) -> bool:
        return self.depth != "smoke" and not any(case.result == "failed" for case in self.cases)

    @property
    def env(self) -> dict[str, str]:
        return probing.environment_without("PYTEST_") | probing.confined_to(self.scratch)

    @property
    def settings(self) -> Settings | None:
        """None for a copy that gpubuild did not build."""
        installed = find_installed(self.target, self.recipe)
        return installed.provenance.settings if installed else None

    def smoke(self, script: Path, *arguments: str, driver_symbols: Sequence[str] = ()) -> list[probing.Check]:
        """Run a probe's checks in their own process; with no driver, against a stub of `driver_symbols`."""
        with self.console.step("smoke") as step:
            step.progress(script.stem)
            env = self.env
            if driver_symbols and self.driver.library is None:
                compiler = inspect_compilers(self.target).default
                if compiler is None:
                    self.cases.append(
                        Case("smoke", "load", "skipped", "there is no driver, nor a compiler for a stub")
                    )
                    return []
                env = with_driver_stub(env, self.scratch, driver_symbols, compiler, step)
            checks = probing.ask(
                self.target.python,
                script,
                *arguments,
                timeout=600,
                env=env,
                cwd=self.scratch,
                log=step.log,
            ).checks
        for check in checks:
            summary = check.detail.partition("\n")[0]
            self.console.say(
                "smoke", f"{check.name}: {check.status.replace('-', ' ')}" + f" ({summary})" * bool(summary)
            )
            self.cases.append(Case("smoke", check.name, _RESULTS[check.status], check.detail, check.seconds))
        return checks

    def pytest_suite(self, *, heavy: Sequence[str] = (), conftest: Path | None = None) -> None:
        """Tests named in `heavy` need gigabytes: they run only at depth "full", and one at a time."""
        if not self.wants_suite:
            return
        with self.suite_step() as step:
            try:
                folder, layers = self._upstreams_tests(), self.tools()
            except UnsupportedError as obstacle:
                self.note_not_run("upstream's suite", obstacle)
                self.cases.append(Case("suite", "all", "skipped", obstacle.finding.summary))
                return
            if conftest and not (folder / "conftest.py").exists():
                shutil.copyfile(conftest, folder / "conftest.py")
            passes = [(f"not ({' or '.join(heavy)})", self.workers, 300)]
            # Older releases have none of them.
            present = any(name in read_text(file) for file in folder.glob("*.py") for name in heavy)
            passes += [(" or ".join(heavy), 1, 3600)] * (self.depth == "full" and present)
            for names, workers, seconds_each in passes:
                step.announce(f"upstream's tests, {workers} at a time")
                self.cases += run_pytest(
                    self.target.python,
                    folder,
                    ["-k", names] if heavy else [],
                    layers=layers,
                    workers=workers,
                    seconds_each=seconds_each,
                    env=self.env,
                    step=step,
                )

    @contextlib.contextmanager
    def suite_step(self) -> Iterator[Step]:
        with self.console.step("suite") as step:
            yield step
            step.summary = str(Outcome(tuple(case for case in self.cases if case.group != "smoke")))

    def note_not_run(self, what: str, obstacle: UnsupportedError) -> None:
        found = obstacle.finding
        summary = f"{what} could not be run: {found.summary}"
        self.notes.append(Finding("suite-not-run", "warning", summary, found.evidence, found.remedy))

    def tools(self) -> Sequence[Path]:
        """Folders that hold the recipe's test tools, unless the environment has them itself."""
        wanted = self.recipe.test_tools(visible_distributions(self.target))
        if not self._fetcher.lacking_from_target(wanted):
            return ()
        with self.console.step("test tools") as step:
            return self._fetcher.private_tools("test", wanted, step).layers

    @functools.cached_property
    def _fetcher(self) -> Fetcher:
        from gpubuild.obtain.fetcher import Fetcher

        return Fetcher(self.target, self.sources, self.cache, self.scratch)

    def _upstreams_tests(self) -> Path:
        from gpubuild.obtain.source import release_tree

        installed = find_installed(self.target, self.recipe)
        release = next((each for each in self.recipe.releases if each.version == self.version), None)
        if installed and (installed.distribution.metadata / SUITE_FOLDER).is_dir():
            tests = installed.distribution.metadata / SUITE_FOLDER
        elif release and self.recipe.suite_folder:
            with self.console.step("source") as step:
                tree = release_tree(self.recipe, release, self._fetcher, self.scratch / "source", step)
            tests = tree / self.recipe.suite_folder
        else:
            summary = f"gpubuild has no tests for {self.recipe.title} {self.version}".strip()
            raise UnsupportedError("unknown-version", summary, remedy=command_line(self.recipe.name))
        return Path(shutil.copytree(tests, self.scratch / "suite"))


def run_tests(run: TestRun) -> Outcome:
    if run.depth == "none":
        return Outcome(reason="--test none was given")
    run.scratch.mkdir()
    run.device = run.recipe.test_device(run)
    if run.device is None:
        no_gpu = run.driver.why_no_gpu("info")
        if not run.verified:
            run.recipe.test_without_device(run)
        reason = no_gpu.summary if no_gpu else "there is no device to test on"
        return Outcome(reason=reason, checks=tuple(replace(case, group="check") for case in run.cases))
    run.recipe.test(run)
    return Outcome(tuple(run.cases), run.device.name)


def judge(run: TestRun, outcome: Outcome, request: TestRequest, python: str | None, report: Report) -> None:
    """Turn an outcome into findings and an exit status."""
    report.findings += run.notes
    run.console.show(
        f"tests of {run.recipe.title}{f' on {outcome.device}' if outcome.device else ''}: {outcome}"
    )
    if outcome.status == "failed":
        failed = outcome.failures
        lines = [f"{case.name}: {case.detail.partition(chr(10))[0][:200]}" for case in failed]
        evidence = f"{first_few(lines)}\nlogs: {run.console.log_folder}"
        undo = command_line("rollback", run.recipe.name, python=python)
        remedy = (
            f"to go back to what was there before: {undo}"
            if run.settings is not None
            else command_line(run.recipe.name, python=python)
        )
        if not outcome.cases:
            remedy = command_line("doctor", python=python)
        summary = f"{len(failed)} of the tests of {run.recipe.title} failed"
        report.fail(Exit.TESTS_FAILED, Finding("tests-failed", "error", summary, evidence, remedy))
    elif run.depth != "none" and (outcome.status == "not-run" or not (run.device and run.device.is_gpu)):
        severity: Severity = "error" if request.require_gpu else "info"
        if outcome.status == "passed":
            summary = "the tests ran on a CPU, which says nothing of any GPU"
            report.findings.append(Finding("tested-on-cpu", severity, summary, str(outcome.device)))
        else:
            nothing_ran = Finding("no-test-ran", severity, "every test was skipped")
            report.findings.append(run.driver.why_no_gpu(severity) or nothing_ran)
        if request.require_gpu and report.exit_code == Exit.OK:
            report.exit_code = Exit.NO_GPU
