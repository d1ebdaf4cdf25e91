"""Examines a machine and an environment, and runs the commands that fix the problems found."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from dataclasses import replace

from gpubuild.commands.rollback import rollback_in
from gpubuild.commands.session import begin
from gpubuild.core.errors import Exit
from gpubuild.core.findings import Finding
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, Rollback, StrPath, Supply
from gpubuild.core.results import (
    DoctorResult,
    Result,
    RollbackResult,
    SyncResult,
    ToolkitSummary,
)
from gpubuild.inspect.target import Target, find_target
from gpubuild.pipeline.execute import run_builds
from gpubuild.pipeline.results import Session
from gpubuild.pipeline.run import Mode
from gpubuild.plan.wanted import in_order
from gpubuild.platforms import host
from gpubuild.registry import Registry


def doctor(*, python: StrPath | None = None, reporter: Reporter | None = None) -> DoctorResult:
    """Check the machine and the environment's GPU packages for problems, without changing anything.

    Packages that pip or conda installed are checked too.
    """
    with begin(DoctorResult(), reporter) as session:
        _examine(session, find_target(python), python)
    return session.result


def repair(diagnosis: DoctorResult, *, reporter: Reporter | None = None) -> DoctorResult:
    """Run the `fixes` that `doctor` returned. Then run `doctor` again, and return the new result."""
    with begin(DoctorResult(), reporter) as session:
        monitor, python = session.monitor, diagnosis.python
        failed_tests: list[Finding] = []

        def record(result: Result) -> None:
            session.result = replace(session.result, changed=session.result.changed or result.changed)

        for fix in diagnosis.fixes:
            if isinstance(fix, Rollback):
                rollback_in(session.part(RollbackResult(), record), replace(fix, python=python))
                continue
            fixing = session.part(SyncResult(), record)
            if isinstance(fix, Supply):
                from gpubuild.pipeline.dlls import supply_dlls

                supply_dlls(fixing, replace(fix, python=python))
                monitor.say("fixed", f"{fixing.result.builds[0].title} are installed")
                continue
            run_builds(fixing, [replace(fix, python=python)], Mode())
            build = fixing.result.builds[0]
            monitor.say("fixed", f"installed {build.title}")
            monitor.say("tests", str(build.tests))
            if build.exit_code == Exit.TESTS_FAILED:
                failed_tests += build.findings
        session.note(*failed_tests)
        _examine(session, find_target(python), python)
    return session.result


def _examine(session: Session[DoctorResult], target: Target, python: StrPath | None) -> None:
    from gpubuild.doctor.checks import diagnose

    diagnosis = diagnose(target, python, session.registry, session.monitor)
    survey = diagnosis.suggested.survey
    machine, numpy = survey.machine, survey.machine.distributions.get("numpy")
    session.result = replace(
        session.result,
        python=target.python,
        target=str(target),
        driver_library=machine.driver.library,
        driver_cuda=str(machine.driver.version or "") or None,
        gpus=machine.driver.gpus,
        toolkits=tuple(
            ToolkitSummary(
                toolkit.root,
                str(toolkit.version or "") or None,
                toolkit.found_by,
                toolkit.faults,
            )
            for toolkit in survey.toolkits
        ),
        compiler=shutil.which(host.native_compiler) or str(machine.compilers.default or "") or None,
        numpy=numpy.version if numpy else None,
        packages=diagnosis.reports,
        fixes=_fixes(diagnosis.findings, session.registry),
    )
    session.note(*diagnosis.findings)
    session.fail_on_errors()


def _fixes(findings: Iterable[Finding], registry: Registry) -> tuple[Request | Rollback | Supply, ...]:
    """Return the fixes to run: a rollback first, if one is needed, and then one fix for each package."""
    fixes = [finding.fix for finding in findings if finding.severity != "info"]
    rollbacks = [fix for fix in fixes if isinstance(fix, Rollback)]
    builds = {fix.package: fix for fix in reversed(fixes) if isinstance(fix, Request | Supply)}
    ordered = in_order([registry.get(name) for name in registry.names if name in builds])
    return (*rollbacks[:1], *(builds[recipe.name] for recipe in ordered))
