"""Gathers the facts that the planner needs about the machine and about what is installed in the target."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from gpubuild.build.key import wheel_family
from gpubuild.core.codes import Code
from gpubuild.core.errors import BuildError, UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.numpy_abi import is_compatible
from gpubuild.core.request import Request
from gpubuild.doctor.drift import drift_findings, file_drift, missing_dependencies_of_wheel
from gpubuild.doctor.package import describe_package, rebuild_request
from gpubuild.inspect.compilers import AUTO
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.machine import Subject, Survey, survey_machine
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.install.provenance import Installed, Provenance, find_installed, last_built
from gpubuild.install.stage import is_written
from gpubuild.pipeline.run import Job, Run
from gpubuild.plan.plan import Plan, Source
from gpubuild.plan.steps import Facts, Goal, InstalledCheck
from gpubuild.plan.wanted import LastBuild, Wanted


def installed_names(run: Run) -> set[str]:
    return set(visible_distributions(run.target))


def last_builds(run: Run, requests: Sequence[Request]) -> dict[str, LastBuild]:
    """Return the details of gpubuild's last build of each requested package and of its dependencies."""
    registry, found = run.session.registry, {}
    for request in requests:
        for recipe in registry.with_needs(registry.get(request.package)):
            if built := last_built(run.target, recipe.name, recipe.distribution):
                rebuild = rebuild_request(recipe, built, None)
                found[recipe.name] = LastBuild(built.settings, built.cuda, built.compiler_choice, rebuild)
    return found


def gather_facts(run: Run, packages: Sequence[Wanted], goal: Goal) -> dict[str, Facts]:
    """Inspect the machine once, and return the facts that the planner needs for each package."""
    jobs = [run.job_for(package) for package in packages]
    surveys = survey_machine(run.target, [_subject(run, package) for package in packages], run.driver)
    facts = {}
    for job, survey in zip(jobs, surveys, strict=True):
        request = job.wanted.request
        may_keep = goal is Goal.INSTALL and request.install and not request.force
        is_intact = bool(may_keep and job.wanted.needed_by and _is_intact(job, survey))
        facts[request.package] = Facts(
            survey,
            job.constraints,
            # A package that is left alone needs no source.
            None if is_intact and not (request.cuda or request.cuda_root) else unpack_own_source(job),
            is_intact,
            functools.partial(_check_installed, job) if may_keep else lambda plan: InstalledCheck(),
        )
    return facts


def unpack_own_source(job: Job) -> Source | None:
    """Unpack the --source, if there is one, because its version can only be read from its files."""
    if not job.wanted.request.source:
        return None
    from gpubuild.obtain.source import own_source

    with job.monitor.step("source") as step:
        downloader = job.fetcher.downloader
        return own_source(job.wanted.request, job.wanted.recipe, downloader, job.work / "own-source", step)


def _subject(run: Run, package: Wanted) -> Subject:
    recipe, request = package.recipe, package.request
    built = last_built(run.target, recipe.name, recipe.distribution)
    return Subject(
        recipe.names,
        package.variant.toolkit_needs,
        cuda_root=Path(request.cuda_root) if request.cuda_root else None,
        earlier_root=built.toolkit_root(run.target) if built else None,
        compiler=str(request.compiler),
    )


def _is_intact(job: Job, survey: Survey) -> bool:
    package = describe_package(job.wanted.recipe, survey)
    findings = drift_findings(package, None)
    has_problems = any(
        finding.severity == "error" or finding.code == Code.TOOLKIT_CHANGED for finding in findings
    )
    return package.installed is not None and not has_problems


def _check_installed(job: Job, plan: Plan) -> InstalledCheck:
    installed = find_installed(plan.target, plan.recipe.distribution)
    if installed is None:
        return InstalledCheck(False)
    built, toolkit = installed.provenance, plan.toolkit.installed
    # Rebuild a copy with known defects, unless the project pins that wheel.
    if plan.variant.defects_without(built.patches) and not plan.pinned_wheel:
        return InstalledCheck(False)
    if built.portable and _is_the_requested_wheel(installed, plan):
        return InstalledCheck(True, (_portable_wheel_note(installed, plan),))
    if plan.pinned_wheel or toolkit is None or not _has_same_inputs(installed, plan, toolkit):
        return InstalledCheck(False)
    site, local_files = (
        installed.distribution.metadata.parent,
        plan.recipe.local_files(plan.recipe_context(toolkit)),
    )
    if built.key.startswith(wheel_family(plan, toolkit)) and is_written(site, local_files):
        return InstalledCheck(True)
    if not _still_works(job, plan, toolkit, built.key):
        return InstalledCheck(False)
    summary = f"this {plan.recipe.title} works and was kept, although a new build would differ slightly"
    remedy = "to build it again, add --force"
    note = Finding(Code.BUILT_EARLIER, "info", summary, f"it was built on {built.time}", remedy)
    return InstalledCheck(True, (note,))


def _is_the_requested_wheel(installed: Installed, plan: Plan) -> bool:
    built, pin, request = installed.provenance, plan.pinned_wheel, plan.request
    return (
        built.source_sha256 == plan.source.sha256
        and (not pin or installed.distribution.version in pin.specifier)
        and str(request.cuda_version or built.cuda) == built.cuda
        and not (request.cuda_root or request.compiler != AUTO or plan.evicted_copies)
        and all(
            built.settings.get(name) == plan.variant.options.stored().get(name) for name in request.options
        )
        and not file_drift(plan.recipe, installed, plan.survey.copies)
    )


def _portable_wheel_note(installed: Installed, plan: Plan) -> Finding:
    title, remedy = plan.recipe.title, "to replace it with a build for this machine, add --force"
    if lacking := missing_dependencies_of_wheel(title, installed, plan.machine):
        raise UnsupportedError(lacking.code, lacking.summary, remedy=f"{lacking.remedy}\nor, {remedy}")
    summary = f"the installed {title} was kept, because it is a portable wheel that has its own CUDA"
    return Finding(Code.PORTABLE_WHEEL, "info", summary, remedy=remedy)


def _has_same_inputs(installed: Installed, plan: Plan, toolkit: CudaToolkit) -> bool:
    """Return whether the installed copy is intact, and was built from the same inputs as the plan."""
    built: Provenance = installed.provenance
    return (
        not (plan.missing_requirements or plan.evicted_copies)
        and (built.version, built.source_sha256) == (plan.source.version, plan.source.sha256)
        and built.python == plan.target.full_version
        and built.used_cuda(toolkit.version)
        and (built.toolkit_root(plan.target) or toolkit.root) == toolkit.root
        and (
            not plan.variant.uses_numpy
            or is_compatible(built.numpy, plan.machine.distributions["numpy"].version)
        )
        and built.compiler_choice == plan.request.compiler
        and (not plan.compiler or plan.compiler.root is not None or built.compiler == plan.compiler.identity)
        and plan.recipe.options.from_stored(built.settings).stored() == plan.variant.options.stored()
        and not file_drift(plan.recipe, installed, plan.survey.copies)
    )


def _still_works(job: Job, plan: Plan, toolkit: CudaToolkit, key: str) -> bool:
    """Return whether the installed copy passes verification.

    This is called when the request has not changed since the build, but gpubuild's code or a detail of the
    machine has. If the installed copy still works, it is kept instead of being rebuilt.
    """
    from gpubuild.build.verification import verify
    from gpubuild.build.verification_cache import record_of

    # The machine's compiler has become too new for nvcc, and another has to be downloaded.
    if plan.lacks_host_compiler(toolkit) and plan.compiler:
        return False
    record = record_of(f"{key} in {plan.target.root}", plan, toolkit, job.run.cache)
    try:
        # `staged` selects all the checks, as for a new build.
        verify(plan, toolkit, plan.target.sites, job.work, job.monitor, staged=True, record=record)
    except BuildError:
        return False
    return True
