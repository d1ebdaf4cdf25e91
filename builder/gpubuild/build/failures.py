"""Looks up the output of a failed step in the catalogue of known errors."""

from __future__ import annotations

from gpubuild.core.errors import BuildError
from gpubuild.explain.catalogue import load_catalogue
from gpubuild.explain.matching import cause_in
from gpubuild.plan.plan import Plan
from gpubuild.registry import Registry
from gpubuild.runtime.monitor import Step


def explained(failure: BuildError, output: str, plan: Plan, step: Step) -> BuildError:
    """Return a more specific error for a failed step, if its `output` matches a known cause.

    The new error has the code, evidence and remedy of that cause. If no cause matches, return `failure`.
    """
    catalogue = load_catalogue({recipe.name: recipe.folder for recipe in Registry().all()})
    cause = cause_in(catalogue, output, rebuild := plan.rebuild_request)
    if cause is None:
        return failure
    # Do not advise the user to run the same build that has just failed.
    remedy = failure.finding.remedy if str(rebuild) in cause.remedy else cause.remedy
    summary = f"{failure.finding.summary}: {cause.summary}"
    return BuildError(cause.code, summary, step.with_log(cause.evidence), remedy)
