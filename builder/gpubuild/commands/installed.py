"""Tells whether an environment already has what a plan would install."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.build.key import wheel_family
from gpubuild.commands.pipeline import Run, describe, evicted_copies
from gpubuild.core.codes import Code
from gpubuild.core.errors import BuildError, ConflictError, GpubuildError, UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.numpy_abi import serves
from gpubuild.doctor.drift import file_drift, lacking_for_wheel
from gpubuild.inspect.compilers import AUTO
from gpubuild.inspect.toolkits import CudaToolkit, describe_toolkit
from gpubuild.install.provenance import Installed, Provenance, find_installed
from gpubuild.install.stage import is_written
from gpubuild.plan.plan import Plan, with_variant


def already_installed(run: Run, plan: Plan) -> Plan | None:
    """The plan, or one that differs only where the request was silent, if the environment has that."""
    if keeps_portable_wheel(run, plan):
        return plan
    installed = find_installed(run.target, plan.recipe.distribution)
    if installed is None or plan.pinned_wheel or plan.source.version != installed.provenance.version:
        return None
    built = installed.provenance
    if plan.variant.defects_without(built.patches):
        return None
    plan = _as_built(plan, built)
    toolkit = plan.toolkit.installed
    if toolkit is None or not _has_the_inputs(installed, plan, toolkit):
        return None
    site, values = installed.distribution.metadata.parent, plan.values(toolkit)
    is_same = built.key.startswith(wheel_family(plan, toolkit)) and is_written(
        site, plan.recipe.local_files(values)
    )
    if not (is_same or _still_works(run, plan, toolkit, built)):
        return None
    describe(run, plan)
    return plan


def keeps_portable_wheel(run: Run, plan: Plan) -> bool:
    """Whether one is installed, whole, that is all that was asked for."""
    installed, request = find_installed(plan.target, plan.recipe.distribution), plan.request
    if request.force or not (installed and installed.provenance.portable):
        return False
    built, pin, title = installed.provenance, plan.pinned_wheel, plan.recipe.title
    if not (
        built.source_sha256 == plan.source.sha256
        and (not pin or installed.distribution.version in pin.specifier)
        and str(request.cuda_version or built.cuda) == built.cuda
        and not (request.cuda_root or request.compiler != AUTO or evicted_copies(plan))
        and all(built.settings.get(name) == plan.variant.options.stored()[name] for name in request.options)
        and not file_drift(plan.recipe, installed, plan.survey.copies)
        and (pin or not plan.variant.defects_without(built.patches))
    ):
        return False
    remedy = "to replace it with a build for this machine, add --force"
    if lacking := lacking_for_wheel(title, installed, plan.machine):
        raise UnsupportedError(lacking.code, lacking.summary, remedy=f"{lacking.remedy}\nor, {remedy}")
    summary = f"this {title} is a portable wheel, with its own CUDA, and is left alone"
    run.session.note(Finding(Code.PORTABLE_WHEEL, "info", summary, remedy=remedy))
    return True


def require_no_pinned_wheel(plan: Plan) -> None:
    if pin := plan.pinned_wheel:
        raise ConflictError(
            f"the project pins a portable wheel of {plan.recipe.title}, which a build here would not be",
            str(pin),
            "install it as the project's other packages are, as with `uv sync` or `pip install -r`",
        )


def _as_built(plan: Plan, built: Provenance) -> Plan:
    """With the options of a build that fell back, or that is older than some of them."""
    options, fallback = plan.recipe.options.from_stored(built.settings), plan.selection.fallback
    differing = {
        name for name, value in options.stored().items() if value != getattr(plan.variant.options, name)
    }
    is_older = not differing & {*built.settings, *plan.request.options}
    if not differing or not (is_older or (fallback and fallback[0].stored() == options.stored())):
        return plan
    variant = replace(plan.variant, options=options)
    toolkits = tuple(
        describe_toolkit(t.root, t.found_by, variant.toolkit_needs) for t in plan.survey.toolkits
    )
    try:
        return with_variant(
            plan, variant, replace(plan.survey, needs=variant.toolkit_needs, toolkits=toolkits)
        )
    except GpubuildError:
        return plan


def _has_the_inputs(installed: Installed, plan: Plan, toolkit: CudaToolkit) -> bool:
    built, recipe = installed.provenance, plan.recipe
    return (
        not (plan.missing_requirements or evicted_copies(plan))
        and (built.source_sha256, built.python) == (plan.source.sha256, plan.target.full_version)
        and (built.cuda, built.toolkit_root(plan.target) or toolkit.root)
        == (str(toolkit.version or ""), toolkit.root)
        and (not plan.variant.uses_numpy or serves(built.numpy, plan.machine.distributions["numpy"].version))
        and built.compiler_choice == plan.request.compiler
        and (not plan.compiler or plan.compiler.root is not None or built.compiler == plan.compiler.identity)
        and recipe.options.from_stored(built.settings).stored() == plan.variant.options.stored()
        and not file_drift(recipe, installed, plan.survey.copies)
    )


def _still_works(run: Run, plan: Plan, toolkit: CudaToolkit, built: Provenance) -> bool:
    """What differs is gpubuild's code, or a detail of the machine: no reason to touch what works."""
    from gpubuild.build.verification import verify

    # The machine's compiler has become too new for nvcc, and another has to be obtained.
    if plan.lacks_host_compiler(toolkit) and plan.compiler:
        return False
    try:
        verify(plan, toolkit, run.target.sites, run.work, run.session.monitor, staged=True)
    except BuildError:
        return False
    summary = f"this {plan.recipe.title} works, and was left alone, though a build now would differ in detail"
    remedy = "to have it built anew, add --force"
    run.session.note(Finding(Code.BUILT_EARLIER, "info", summary, f"it is from {built.time}", remedy))
    return True
