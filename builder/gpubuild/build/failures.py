"""Passes the output of a failed step through the catalogue of known faults."""

from __future__ import annotations

from gpubuild.core.errors import BuildError
from gpubuild.explain.catalogue import load_catalogue
from gpubuild.explain.matching import cause_in
from gpubuild.plan.plan import Plan
from gpubuild.registry import Registry
from gpubuild.runtime.monitor import Step


def explained(failure: BuildError, output: str, plan: Plan, step: Step) -> BuildError:
    """The same failure under the name of its cause, if that is known."""
    catalogue = load_catalogue({recipe.name: recipe.folder for recipe in Registry().all()})
    cause = cause_in(catalogue, output, again := plan.rebuild_request)
    if cause is None:
        return failure
    # To run this build is no advice for one who just did.
    remedy = failure.finding.remedy if str(again) in cause.remedy else cause.remedy
    summary = f"{failure.finding.summary}: {cause.summary}"
    return BuildError(cause.code, summary, step.with_log(cause.evidence), remedy)
