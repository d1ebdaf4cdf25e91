"""Runs a package's tests, after the package was installed or was found to be up to date."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.core.errors import Exit
from gpubuild.core.outcome import Outcome
from gpubuild.doctor.drift import shadows
from gpubuild.inspect.copies import find_copies
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.driver import inspect_driver
from gpubuild.pipeline.run import Job
from gpubuild.plan.plan import Plan


def test(job: Job, plan: Plan) -> None:
    """Record the outcome of the tests in the job's result, or the reason why they were not run."""
    session, request = job.session, plan.request
    is_new, exit_code = session.result.installed == "new", Exit.OK
    if not request.install:
        outcome = Outcome(reason="--no-install was given")
    elif _is_shadowed(job, plan, is_new):
        outcome, exit_code = Outcome(reason="Python imports another copy"), Exit.PROBLEM
    elif job.wanted.needed_by:
        outcome = Outcome(reason=f"it was built only because {job.wanted.needed_by} needs it")
    elif request.test == "none":
        outcome = Outcome(reason="--test none was given")
    elif not (is_new or request.test or request.require_gpu):
        outcome = Outcome(reason="nothing changed; add `--test suite` to run the tests anyway")
    else:
        outcome, exit_code = _run_tests(job, plan, is_new)
    session.result = replace(session.result, tests=outcome, exit_code=exit_code)


def _is_shadowed(job: Job, plan: Plan, is_new: bool) -> bool:
    """Return whether Python would import a copy of the package from outside the environment.

    Also add a finding for every copy that is outside the environment.
    """
    findings = shadows(
        plan.recipe, find_copies(plan.target, plan.recipe.names) if is_new else plan.survey.copies
    )
    job.session.note(*findings)
    return any(finding.severity == "error" for finding in findings)


def _run_tests(job: Job, plan: Plan, is_new: bool) -> tuple[Outcome, Exit]:
    from gpubuild.testing.runner import TestContextImpl
    from gpubuild.testing.verdict import verdict

    request, monitor = plan.request, job.monitor
    # The plan's list of GPUs may come from the cache, so query the driver again.
    driver = inspect_driver(plan.target.python) if plan.machine.driver.gpus else plan.machine.driver
    machine = replace(plan.machine, driver=driver, distributions=visible_distributions(plan.target))
    survey, depth = replace(plan.survey, machine=machine), request.test or "suite"
    tests = TestContextImpl(
        plan.variant, survey, depth, job.work / "test", monitor, lambda: job.fetcher, verified=is_new
    )
    outcome = tests.run()
    python = request.python or request.create
    exit_code, findings = verdict(tests, outcome, request.require_gpu, python, monitor.log_folder)
    job.session.note(*findings)
    return outcome, exit_code
