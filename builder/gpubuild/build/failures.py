"""Passes the output of a failed step through the catalogue of known faults."""

from __future__ import annotations

from gpubuild.console import Step
from gpubuild.diagnose.explain import cause_in
from gpubuild.findings import BuildFailed
from gpubuild.plan.plan import Plan


def explained(failure: BuildFailed, output: str, plan: Plan, step: Step) -> BuildFailed:
    """The same failure under the name of its cause, if that is known."""
    cause = cause_in(output, plan.recipe.name, "{build}", plan.request.python)
    if cause is None:
        return failure
    # To build with gpubuild is no advice for one who just did.
    remedy = failure.finding.remedy if "{build}" in cause.remedy else cause.remedy
    summary = f"{failure.finding.summary}: {cause.summary}"
    return BuildFailed(cause.code, summary, step.with_log(cause.evidence), remedy)
