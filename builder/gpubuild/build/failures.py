"""Passes the output of a failed step through the catalogue of known faults."""

from __future__ import annotations

from gpubuild.cli.output import Step
from gpubuild.core.errors import BuildError
from gpubuild.explain.matching import cause_in
from gpubuild.plan.plan import Plan


def explained(failure: BuildError, output: str, plan: Plan, step: Step) -> BuildError:
    """The same failure under the name of its cause, if that is known."""
    cause = cause_in(output, plan.recipe.name, "{build}", plan.request.python)
    if cause is None:
        return failure
    # To build with gpubuild is no advice for one who just did.
    remedy = failure.finding.remedy if "{build}" in cause.remedy else cause.remedy
    summary = f"{failure.finding.summary}: {cause.summary}"
    return BuildError(cause.code, summary, step.with_log(cause.evidence), remedy)
