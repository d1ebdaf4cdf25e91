"""Makes one portable wheel: downloads a Python, plans, builds, repacks, and verifies a trial install."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from gpubuild.build import portable
from gpubuild.build.verification import verify
from gpubuild.build.wheel import BuildInputs, Built, built_wheel, cached_key
from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.findings import Finding
from gpubuild.core.numpy_abi import compatible_range
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import BuildResult, SyncResult
from gpubuild.inspect.distributions import Distribution, applies, distributions_in, parse_requirements
from gpubuild.inspect.target import Target, describe_target, interpreter_in
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.install.provenance import FILE_NAME, SUITE_FOLDER
from gpubuild.install.stage import Stage
from gpubuild.obtain.build_inputs import with_compiler
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.obtain.python import obtain_python
from gpubuild.obtain.toolkit import wheel_pins
from gpubuild.pipeline.install import export, provenance_of
from gpubuild.pipeline.obtain import first_that_builds, obtain_toolkit, require_source
from gpubuild.pipeline.project import ProjectFiles
from gpubuild.pipeline.results import Session
from gpubuild.pipeline.run import Job, Run
from gpubuild.pipeline.survey import unpack_own_source
from gpubuild.plan import view
from gpubuild.plan.plan import Plan
from gpubuild.plan.portable import bare_machine, local_version, nvidia_requirements
from gpubuild.plan.steps import Build, Candidate, Facts, Goal, plan_builds
from gpubuild.plan.wanted import Wanted, wanted_packages
from gpubuild.platforms import host
from gpubuild.platforms.portable import (
    emulated_python,
    emulator_name,
    emulator_shutdown,
    extension_suffix,
    wheel_tags,
)
from gpubuild.platforms.system import System
from gpubuild.runtime import process
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.wheels import flat_scheme, metadata_values, unpack_wheel
from gpubuild.runtime.workspace import workspace


@dataclass(frozen=True)
class Platform:
    """The Python and the system that one wheel is built for."""

    python_version: str
    system: System
    nvidia_wheels: bool

    @property
    def is_cross(self) -> bool:
        return self.system.label != host.system().label


@dataclass(frozen=True)
class _BuiltWheel:
    wanted: Wanted
    plan: Plan
    toolkit: CudaToolkit
    # Downloads wheels for the platform that this wheel is built for.
    fetcher: Fetcher
    wheel: Path
    nvidia_pins: list[str]


def make_wheel(session: Session[SyncResult], request: Request, platform: Platform, out: StrPath) -> Path:
    """Build one portable wheel in the folder `out`, and return the wheel's path.

    If the package needs other packages that gpubuild builds, their wheels are built too. Those wheels are
    used only to verify the requested wheel, and are not copied to `out`.
    """
    monitor, cache, system = session.monitor, Cache.locate(), platform.system
    monitor.say("target", f"Python {platform.python_version} on {system.name.title()}, {system.machine}")
    with workspace(cache) as work:
        fetcher = Fetcher(describe_target(Path(sys.executable), ""), request.sources, cache, work)
        with monitor.step("python") as progress:
            native = obtain_python(platform.python_version, host.system(), fetcher, progress)
            prefix = obtain_python(platform.python_version, system, fetcher, progress)
        run = Run(session, _target(native, prefix, platform), cache, work, ProjectFiles(session, [request]))
        made = [_build(run.job_for(step.wanted), step, platform) for step in _plan(run, request, system)]
        job = run.job_for(made[-1].wanted)
        _verify(job.session, platform, made[::-1], prefix, work)
        return export(made[-1].wheel, out)


def _plan(run: Run, request: Request, system: System) -> list[Build]:
    # Apply the project's pins only to the requested package. They may pin a needed package to a portable
    # wheel, which the build here would not match.
    packages = [
        replace(package, request=replace(package.request, constraint=(), requirement=()))
        if package.needed_by
        else package
        for package in wanted_packages(
            [run.project_files.with_source(request, run.target)], run.session.registry, system
        )
    ]
    jobs = [run.job_for(package) for package in packages]
    facts = {
        job.wanted.recipe.name: Facts(
            bare_machine(job.wanted.variant, run.target), job.constraints, unpack_own_source(job)
        )
        for job in jobs
    }
    return [step for step in plan_builds(packages, facts, Goal.PORTABLE) if isinstance(step, Build)]


def _target(native: Path, prefix: Path, platform: Platform) -> Target:
    """Return a description of the imaginary environment for which a portable wheel is built.

    Programs run with `native`, which is a Python for this machine. The C headers come from `prefix`, which is
    a Python for `platform`. Extension modules get the file suffix that `platform` uses.
    """
    python = interpreter_in(native)
    assert python
    target = describe_target(python, "obtained")
    include = (
        "include" if platform.system.is_windows else target.include.resolve().relative_to(native.resolve())
    )
    return replace(
        target,
        include=prefix / include,
        extension_suffix=extension_suffix(platform.system, target.extension_suffix, platform.python_version),
        sys_path=(),
        user_site=None,
    )


def _build(job: Job, step: Build, platform: Platform) -> _BuiltWheel:
    tags = wheel_tags(platform.system) if platform.is_cross else ()
    # This fetcher downloads wheels for the platform. `job.fetcher` downloads build tools for this machine.
    platform_fetcher = job.fetcher_for(tags)

    def download(candidate: Candidate) -> tuple[Plan, CudaToolkit]:
        require_source(job, step, candidate)
        return candidate.plan, obtain_toolkit(job, candidate, platform_fetcher)

    return first_that_builds(
        job, step, download, lambda inputs: _build_plan(job, platform, platform_fetcher, *inputs)
    )


def _build_plan(
    job: Job, platform: Platform, platform_fetcher: Fetcher, plan: Plan, toolkit: CudaToolkit
) -> _BuiltWheel:
    session, monitor, work, recipe = job.session, job.monitor, job.work, plan.recipe
    request = job.wanted.request
    with monitor.step("toolkit") as progress:
        pins = [pin for order in plan.toolkit.orders for pin in wheel_pins(order, platform_fetcher, progress)]
    session.note(*(replace(note, remedy="") if request.cuda else note for note in view.notes(plan, toolkit)))
    plan = with_compiler(plan, toolkit, job.fetcher, monitor)
    numpy = _numpy(job, plan, platform_fetcher if platform.system.is_windows else job.fetcher)
    inputs = BuildInputs(job.fetcher, toolkit, numpy)
    with built_wheel(plan, replace(inputs, cached_key=cached_key(plan, inputs)), work, monitor) as built:
        session.result = replace(session.result, cache="hit" if built.from_cache else "miss")
        session.note(*built.warnings)
        with monitor.step("audit") as progress:
            cuda_libraries = [
                platform.system.driver_library,
                *(library.name for library in toolkit.libraries),
            ]
            tag = portable.platform_tag(
                _link_with_platform_name(built.wheel, platform, work),
                [*cuda_libraries, *recipe.optional_libraries],
                progress,
            )
        changes = _changes(platform, plan, toolkit, built, tag, nvidia_requirements(plan, pins))
        return _BuiltWheel(
            job.wanted, plan, toolkit, platform_fetcher, portable.repack(built.wheel, changes, work), pins
        )


def _link_with_platform_name(wheel: Path, platform: Platform, work: Path) -> Path:
    """Return a link to the wheel, with the tag of `platform` in the link's file name.

    The link is needed because the build backend names the wheel for this machine, even in a cross-build.
    """
    link = work / wheel.name.replace(host.system().wheel_platform, platform.system.wheel_platform)
    host.link(wheel, link)
    return link


def _numpy(job: Job, plan: Plan, fetcher: Fetcher) -> Distribution | None:
    """Download and unpack the NumPy to build against. Return None if the package needs no NumPy.

    NumPy's headers are the same for both Linux architectures. So a Linux cross-build uses this machine's
    NumPy, which can also be imported.
    """
    wanted = [text for text in plan.missing_requirements if text.startswith("numpy")]
    if not wanted:
        return None
    fs.remove(job.work / "numpy")
    with job.monitor.step("dependencies") as step:
        for file in fetcher.wheels(wanted, step):
            unpack_wheel(file, flat_scheme(job.work / "numpy"), plan.target.python)
    return distributions_in(job.work / "numpy/site", "numpy")[0]


def _changes(
    platform: Platform, plan: Plan, toolkit: CudaToolkit, built: Built, tag: str, nvidia: list[str]
) -> portable.Changes:
    compiles = plan.recipe.compiles
    provenance = replace(
        provenance_of(replace(plan, request=replace(plan.request, compiler=None)), toolkit, built),
        python=plan.target.short_version if compiles else "",
        numpy=built.numpy if compiles else "",
        key="",
        cuda_root="",
        compiler_root="",
        time="",
        environment="",
        portable=True,
    )
    files = plan.recipe.portable_files(plan.recipe_context(toolkit), platform.nvidia_wheels)
    numpy = [compatible_range(provenance.numpy)] if provenance.numpy else []
    return portable.Changes(
        version=local_version(plan, toolkit.version, platform.nvidia_wheels),
        platform=tag,
        requirements=[*plan.variant.requires, *numpy, *(nvidia if platform.nvidia_wheels else [])],
        files={name: text.encode() for name, text in files.items()},
        metadata_files={
            FILE_NAME: json.dumps(provenance.as_json(), indent=1).encode(),
            **portable.files_in(built.suite, SUITE_FOLDER),
        },
    )


def _verify(
    session: Session[BuildResult], platform: Platform, made: list[_BuiltWheel], prefix: Path, work: Path
) -> None:
    """Unpack the wheels and their dependencies as pip would, and then verify the first wheel."""
    plan, fetcher = made[0].plan, made[0].fetcher
    python = emulated_python(platform.system, prefix, work) if platform.is_cross else plan.target.python
    if python is None:
        emulator = emulator_name(platform.system)
        summary = f"the wheel for {platform.system.label} was not verified, since {emulator} is not installed"
        return session.note(
            Finding(Code.NOT_VERIFIED, "warning", summary, remedy=f"sudo apt install {emulator}")
        )

    built_names = {built.plan.recipe.distribution for built in made}
    declared = parse_requirements(
        text for built in made for text in metadata_values(built.wheel, "Requires-Dist")
    )
    wanted = [
        f"{requirement.name}{requirement.specifier}"
        for requirement in declared
        if applies(requirement, plan.target)
        and canonicalize_name(requirement.name) not in built_names
        and "nvidia" not in requirement.name
    ]
    stage = Stage(plan.target, work / "stage")
    with session.monitor.step("dependencies") as step:
        pins = dict.fromkeys(pin for built in made for pin in built.nvidia_pins)
        nvidia = [fetcher.downloader.package(pin, step) for pin in pins]
        for file in (*fetcher.wheels(wanted, step), *nvidia, *(built.wheel for built in made)):
            stage.add_wheel(file)
    machine = replace(plan.machine, target=replace(plan.target, python=python))
    plan = replace(plan, survey=replace(plan.survey, machine=machine))
    try:
        return session.note(*verify(plan, made[0].toolkit, stage.sites, work, session.monitor, staged=True))
    finally:
        if shutdown := emulator_shutdown(work):
            process.run(shutdown, timeout=30)
