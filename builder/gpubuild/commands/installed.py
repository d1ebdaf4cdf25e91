"""Tells whether an environment already has what a plan would install."""

from __future__ import annotations

from gpubuild.build.key import wheel_key
from gpubuild.commands.pipeline import Run, describe, evicted_copies
from gpubuild.core.errors import BuildError
from gpubuild.core.findings import Finding
from gpubuild.doctor.drift import file_drift
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.install.provenance import Installed, Provenance, find_installed
from gpubuild.install.stage import is_written
from gpubuild.plan.plan import Plan, fallback_plan


def already_installed(run: Run, plan: Plan) -> Plan | None:
    """The plan, or its fallback, if that is what the environment has."""
    installed = find_installed(run.target, plan.recipe.distribution)
    if installed is None:
        return None
    built, fallback = installed.provenance, plan.selection.fallback
    if fallback and fallback[0].stored() == built.settings and plan.source.version == built.version:
        plan = fallback_plan(plan, fallback[0])
    toolkit = plan.toolkit.installed
    if toolkit is None or not _has_the_inputs(installed, plan, toolkit):
        return None
    if built.key != wheel_key(plan, toolkit, built.numpy) and not _still_works(run, plan, toolkit, built):
        return None
    describe(run, plan)
    return plan


def _has_the_inputs(installed: Installed, plan: Plan, toolkit: CudaToolkit) -> bool:
    built, recipe, site = installed.provenance, plan.recipe, installed.distribution.metadata.parent
    return (
        not (plan.missing_requirements or evicted_copies(plan))
        and (built.source_sha256, built.python) == (plan.source.sha256, plan.target.full_version)
        and built.cuda == str(toolkit.version or "")
        and (not plan.variant.uses_numpy or built.numpy == plan.machine.distributions["numpy"].version)
        and (not plan.compiler or built.compiler == plan.compiler.identity)
        and recipe.options.from_stored(built.settings).stored() == plan.variant.options.stored()
        and is_written(site, recipe.local_files(plan.values(toolkit)))
        and not file_drift(recipe, installed, plan.survey.copies)
    )


def _still_works(run: Run, plan: Plan, toolkit: CudaToolkit, built: Provenance) -> bool:
    """What differs is gpubuild's code, or a detail of the machine: no reason to touch what works."""
    from gpubuild.build.verification import verify

    try:
        verify(plan, toolkit, run.target.sites, run.work, run.session.monitor, staged=False)
    except BuildError:
        return False
    summary = f"this {plan.recipe.title} works, and was left alone, though a build now would differ in detail"
    remedy = "to have it built anew, add --force"
    run.session.note(Finding("built-earlier", "info", summary, f"it is from {built.time}", remedy))
    return True
