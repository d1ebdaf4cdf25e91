"""The steps for one portable wheel: obtain a Python, plan, build, repack, and verify as pip lays it out."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from gpubuild.build import portable
from gpubuild.build.verification import verify
from gpubuild.build.wheel import BuildInputs, Built, built_wheel, cached_key
from gpubuild.commands import pipeline
from gpubuild.commands.placing import provenance_of
from gpubuild.commands.session import Session
from gpubuild.core.codes import Code
from gpubuild.core.findings import Finding
from gpubuild.core.numpy_abi import served_range
from gpubuild.core.request import Request
from gpubuild.core.results import BuildResult
from gpubuild.inspect.constraints import read_constraints
from gpubuild.inspect.distributions import Distribution, applies, distributions_in, parse_requirements
from gpubuild.inspect.target import Target, describe_target, interpreter_in
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.install.provenance import FILE_NAME, SUITE_FOLDER
from gpubuild.install.stage import Stage
from gpubuild.obtain.build_inputs import with_compiler
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.obtain.python import obtain_python
from gpubuild.obtain.toolkit import obtain_toolkit, wheel_pins
from gpubuild.plan import view
from gpubuild.plan.plan import Plan
from gpubuild.plan.portable import local_version, nvidia_requirements, portable_plan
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
class Job:
    request: Request
    python_version: str
    system: System
    nvidia_wheels: bool

    @property
    def is_cross(self) -> bool:
        return self.system.label != host.system().label


@dataclass(frozen=True)
class _Made:
    plan: Plan
    toolkit: CudaToolkit
    # What gets wheels for the machines that it is for.
    fetcher: Fetcher
    wheel: Path
    nvidia_pins: list[str]


@contextlib.contextmanager
def make_wheel(session: Session[BuildResult], job: Job, cache: Cache) -> Iterator[Path]:
    """The file lasts for the block."""
    request, monitor = job.request, session.monitor
    monitor.say("target", f"Python {job.python_version} on {job.system.name.title()}, {job.system.machine}")
    with workspace(cache) as work:
        fetcher = Fetcher(describe_target(Path(sys.executable), ""), request.sources, cache, work)
        with monitor.step("python") as step:
            native = obtain_python(job.python_version, host.system(), fetcher, step)
            prefix = obtain_python(job.python_version, job.system, fetcher, step)
        target = _target(native, prefix, job)
        made = [_build(session, job, target, cache, work)]
        # A package that it needs is built only to verify it with.
        cuda = str(made[0].toolkit.version or "") or None
        for needed in session.registry.with_needs(made[0].plan.recipe)[1:]:
            other = Request(needed.name, cuda=cuda, offline=request.offline, find_links=request.find_links)
            quiet = Session(BuildResult(package=needed.name), monitor, session.registry, lambda _: None)
            (work / needed.name).mkdir()
            made.append(_build(quiet, replace(job, request=other), target, cache, work / needed.name))
        _verify(session, job, made, prefix, work)
        yield made[0].wheel


def _target(native: Path, prefix: Path, job: Job) -> Target:
    """Build tools run on this machine's system; the headers and the file names are the other's."""
    python = interpreter_in(native)
    assert python
    target = describe_target(python, "obtained")
    include = "include" if job.system.is_windows else target.include.resolve().relative_to(native.resolve())
    return replace(
        target,
        include=prefix / include,
        extension_suffix=extension_suffix(job.system, target.extension_suffix, job.python_version),
        sys_path=(),
        user_site=None,
    )


def _build(session: Session[BuildResult], job: Job, target: Target, cache: Cache, work: Path) -> _Made:
    request, monitor = job.request, session.monitor
    constraints = read_constraints(request.constraint_files, target)
    run = pipeline.Run(session, request, (), constraints, target, None, cache, work)
    recipe = session.registry.get(request.package)
    plan = portable_plan(request, recipe, job.system, target, pipeline.given_source(run), constraints)
    pipeline.describe(run, plan)
    monitor.say("package", plan.title)
    plan = replace(pipeline.with_source_in_reach(run, plan), toolkit=plan.toolkit, portable=True)

    tags = wheel_tags(job.system) if job.is_cross else ()
    theirs = Fetcher(target, request.sources, cache, work, constraints, tags)
    with monitor.step("toolkit") as step:
        toolkit = obtain_toolkit(plan.toolkit, plan.survey, theirs, step)
        pins = [pin for order in plan.toolkit.orders for pin in wheel_pins(order, theirs, step)]
    session.note(*(replace(each, remedy="") if request.cuda else each for each in view.notes(plan, toolkit)))
    plan = with_compiler(plan, toolkit, run.fetcher, monitor)
    inputs = BuildInputs(
        run.fetcher, toolkit, _numpy(run, plan, theirs if job.system.is_windows else run.fetcher)
    )
    with built_wheel(plan, inputs, cached_key(plan, inputs), work, monitor) as built:
        session.update(cache="hit" if built.from_cache else "miss")
        session.note(*built.warnings)
        with monitor.step("audit") as step:
            cuda = [job.system.driver_library, *(library.name for library in toolkit.libraries)]
            tag = portable.platform_tag(
                _named_for(built.wheel, job, work), [*cuda, *recipe.optional_libraries], step
            )
        changes = _changes(job, plan, toolkit, built, tag, nvidia_requirements(plan, pins))
        return _Made(plan, toolkit, theirs, portable.repack(built.wheel, changes, work), pins)


def _named_for(wheel: Path, job: Job, work: Path) -> Path:
    """The build backend names a wheel for the machine that it ran on."""
    link = work / wheel.name.replace(host.system().wheel_platform, job.system.wheel_platform)
    host.link(wheel, link)
    return link


def _numpy(run: pipeline.Run, plan: Plan, fetcher: Fetcher) -> Distribution | None:
    """Its headers are the same for both of Linux's architectures, and this machine's can be imported too."""
    wanted = [text for text in plan.missing_requirements if text.startswith("numpy")]
    if not wanted:
        return None
    with run.session.monitor.step("dependencies") as step:
        for file in fetcher.wheels(wanted, step):
            unpack_wheel(file, flat_scheme(run.work / "numpy"), run.target.python)
    return distributions_in(run.work / "numpy/site", "numpy")[0]


def _changes(
    job: Job, plan: Plan, toolkit: CudaToolkit, built: Built, tag: str, nvidia: list[str]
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
    files = plan.recipe.portable_files(plan.values(toolkit), job.nvidia_wheels)
    numpy = [served_range(provenance.numpy)] if provenance.numpy else []
    return portable.Changes(
        version=local_version(plan, toolkit.version, job.nvidia_wheels),
        platform=tag,
        requirements=[*plan.variant.requires, *numpy, *(nvidia if job.nvidia_wheels else [])],
        files={name: text.encode() for name, text in files.items()},
        metadata_files={
            FILE_NAME: json.dumps(provenance.as_json(), indent=1).encode(),
            **portable.files_in(built.suite, SUITE_FOLDER),
        },
    )


def _verify(session: Session[BuildResult], job: Job, made: list[_Made], prefix: Path, work: Path) -> None:
    plan, fetcher = made[0].plan, made[0].fetcher
    python = emulated_python(job.system, prefix, work) if job.is_cross else plan.target.python
    if python is None:
        emulator = emulator_name(job.system)
        summary = f"the wheel for {job.system.label} was not loaded, since there is no {emulator}"
        return session.note(
            Finding(Code.NOT_VERIFIED, "warning", summary, remedy=f"sudo apt install {emulator}")
        )

    own = {each.plan.recipe.distribution for each in made}
    declared = parse_requirements(
        text for each in made for text in metadata_values(each.wheel, "Requires-Dist")
    )
    wanted = [
        f"{each.name}{each.specifier}"
        for each in declared
        if applies(each, plan.target)
        and canonicalize_name(each.name) not in own
        and "nvidia" not in each.name
    ]
    stage = Stage(plan.target, work / "stage")
    with session.monitor.step("dependencies") as step:
        pins = dict.fromkeys(pin for each in made for pin in each.nvidia_pins)
        nvidia = [fetcher.downloader.package(pin, step) for pin in pins]
        for file in (*fetcher.wheels(wanted, step), *nvidia, *(each.wheel for each in made)):
            stage.add_wheel(file)
    machine = replace(plan.machine, target=replace(plan.target, python=python))
    plan = replace(plan, survey=replace(plan.survey, machine=machine))
    try:
        return session.note(*verify(plan, made[0].toolkit, stage.sites, work, session.monitor, staged=True))
    finally:
        if shutdown := emulator_shutdown(work):
            process.run(shutdown, timeout=30)
