"""The executor: plans every package of a command, and then carries out the steps in order.

A run with nothing to do must start quickly, so the modules that only a build needs are imported late.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gpubuild.core.request import Request
from gpubuild.core.results import SyncResult
from gpubuild.pipeline import install, survey
from gpubuild.pipeline.create import new_environment
from gpubuild.pipeline.obtain import Downloads, Inputs, first_that_builds, record_choice, show_plan
from gpubuild.pipeline.project import ProjectFiles
from gpubuild.pipeline.results import Session
from gpubuild.pipeline.run import Job, Mode, Run, open_run
from gpubuild.pipeline.test import test
from gpubuild.plan.steps import Build, Goal, Keep, Step, plan_builds
from gpubuild.plan.wanted import wanted_packages
from gpubuild.platforms import host
from gpubuild.runtime.tasks import Tasks

if TYPE_CHECKING:
    from gpubuild.build.wheel import Built


def run_builds(
    session: Session[SyncResult],
    requests: Sequence[Request],
    mode: Mode,
    assume_installed: Collection[str] = (),
    fills_new_environment: bool = False,
) -> None:
    """Plan the requests, and then carry out or preview the steps. Stop at the first step that fails.

    All the requests must have the same target environment. A step can fail in two ways: it raises an error,
    or it sets the result's exit code, as happens when tests fail. Even a command with one request passes a
    SyncResult session, because that result type holds a list of builds.

    `assume_installed` names distributions that another tool will install before the steps run. If
    `fills_new_environment` is true, --create also installs the rest of the project's requirements.
    """
    require_valid(session, requests, mode)
    files = ProjectFiles(session, requests)
    with (
        new_environment(session, requests, mode, files) as created,
        open_run(session, requests[0], created, files) as run,
        _lock_environment(run, requests, mode),
    ):
        steps, others = plan_steps(run, requests, mode, assume_installed), None
        if created and fills_new_environment:
            from gpubuild.pipeline import other_packages

            others = other_packages.resolve(run, steps)
            run.pins = others.pins
        for step in steps:
            job = run.job_for(step.wanted)
            if mode.dry_run or mode.download_to is not None:
                from gpubuild.pipeline.preview import preview

                preview(job, step, mode)
            elif isinstance(step, Keep):
                keep(job, step)
            else:
                build(job, step)
            if not session.result.ok:
                break
        # After failed tests the built packages stay installed, so install the other requirements too.
        if others and (session.result.ok or all(build.installed for build in session.result.builds)):
            other_packages.install(run, others, mode)


def build(job: Job, step: Build) -> None:
    """Download, compile, verify, install and test one package. Only the install changes the environment."""
    from gpubuild.build.wheel import built_wheel

    request = step.wanted.request
    with Tasks() as background, contextlib.ExitStack() as cache_lock:

        def build_and_verify(inputs: Inputs) -> tuple[Inputs, Built | None]:
            if inputs.is_installed and not request.wheel_dir:
                return inputs, None
            built = cache_lock.enter_context(
                built_wheel(inputs.plan, inputs.for_build, job.work, job.monitor)
            )
            install.stage_wheel(job, inputs, built)
            install.verify_staged(job, inputs, built)
            return inputs, built

        inputs, built = first_that_builds(
            job, step, Downloads(job, step, background).inputs_for, build_and_verify
        )
        if built and (request.wheel_dir or not request.install):
            wheel = install.export(built.wheel, request.wheel_dir)
            job.session.result = replace(job.session.result, wheel=wheel)
        if built and request.install and not inputs.is_installed:
            install.install(job, inputs, built)
    test(job, inputs.plan)


def keep(job: Job, step: Keep) -> None:
    """Report that the package is already installed. Run its tests only if the user asked for tests."""
    show_plan(job, step.candidate.plan)
    record_choice(job, step.candidate)
    test(job, step.candidate.plan)


def plan_steps(
    run: Run, requests: Sequence[Request], mode: Mode, assume_installed: Collection[str] = ()
) -> list[Step]:
    """Survey the machine, and return the steps for the requests. Raise if a request is impossible.

    Nothing in the environment is changed.
    """
    goal = Goal.INSTALL if mode.download_to is None else Goal.BUNDLE
    registry, last_builds = run.session.registry, survey.last_builds(run, requests)
    # A bundle is for an environment that may be empty.
    installed = {*survey.installed_names(run), *assume_installed} if goal is Goal.INSTALL else set()
    packages = wanted_packages(requests, registry, host.system(), installed, last_builds, run.adjusted)
    steps = plan_builds(packages, survey.gather_facts(run, packages, goal), goal)
    for step in steps:
        if isinstance(step, Build) and goal is Goal.INSTALL and step.wanted.request.install:
            install.require_replaceable(step.candidates[0])
    return steps


def require_valid(session: Session[SyncResult], requests: Sequence[Request], mode: Mode) -> None:
    """Raise for invalid options, or for a system that gpubuild cannot build on, before any work starts."""
    for request in requests:
        mode.require_valid_for(request)
        session.registry.get(request.package).options.of(request)
    host.require_builds()


def _lock_environment(
    run: Run, requests: Sequence[Request], mode: Mode
) -> contextlib.AbstractContextManager[None]:
    """Lock the environment if it is to be changed. A dry run makes the same checks, but takes no lock."""
    if mode.download_to is not None or not any(request.install for request in requests):
        return contextlib.nullcontext()
    break_system_packages = all(request.break_system_packages for request in requests)
    return install.changing(run.session, run.target, break_system_packages, dry_run=mode.dry_run)
