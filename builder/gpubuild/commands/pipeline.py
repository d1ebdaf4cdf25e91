"""The steps of a build: inspect and plan; obtain, build, verify and install; test.

A step that a run with nothing to do skips is imported late: that run needs no HTTP client or build backend.
"""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpubuild.commands.placing import placed, provenance_of
from gpubuild.commands.session import Session
from gpubuild.core.codes import Code
from gpubuild.core.errors import Exit, GpubuildError, UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.numpy_abi import served_range
from gpubuild.core.outcome import Outcome
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import BuildResult
from gpubuild.doctor.drift import shadows
from gpubuild.inspect.compilers import AUTO
from gpubuild.inspect.constraints import Constraint, read_constraints
from gpubuild.inspect.copies import Copy, find_copies
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.driver import Driver, inspect_driver
from gpubuild.inspect.known_gpus import driver_for_planning
from gpubuild.inspect.machine import Subject, survey_machine
from gpubuild.inspect.target import Target, choose_interpreter, describe_target
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.install.journal import Heading
from gpubuild.install.provenance import Provenance, last_built
from gpubuild.install.stage import Stage
from gpubuild.plan import view
from gpubuild.plan.plan import Plan, Source, make_plan, with_variant
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.tasks import Tasks
from gpubuild.runtime.workspace import workspace

if TYPE_CHECKING:
    from gpubuild.obtain.fetcher import Fetcher


@dataclass
class Run:
    """What the steps of one build share."""

    session: Session[BuildResult]
    request: Request
    # The requirements of packages that are to follow, which a dependency added now has to meet too.
    alongside: Sequence[str]
    constraints: tuple[Constraint, ...]
    target: Target
    driver: Future[Driver] | None
    cache: Cache
    work: Path

    @functools.cached_property
    def fetcher(self) -> Fetcher:
        from gpubuild.obtain.fetcher import Fetcher

        return Fetcher(self.target, self.request.sources, self.cache, self.work, self.constraints)


@contextlib.contextmanager
def started(session: Session[BuildResult], request: Request, alongside: Sequence[str] = ()) -> Iterator[Run]:
    # Bad options are refused now, before anything has been done.
    session.registry.get(request.package).options.of(request)
    host.require_builds()
    monitor, cache = session.monitor, Cache.locate()
    python, why = (session.created, "--create") if session.created else choose_interpreter(request.python)
    with Tasks() as tasks:
        driver = tasks.start(lambda: driver_for_planning(python, cache.gpus))
        target = describe_target(python, why)
        monitor.say("target", str(target))
        session.update(environment=target.root)
        if request.install and target.is_global_by_default:
            summary = f"no environment is active or near, so the target is a global Python, {target.python}"
            remedy = "to leave it alone: python3 -m venv .venv, and run this again\nor name it with --python"
            session.note(Finding(Code.GLOBAL_PYTHON, "warning", summary, remedy=remedy))
        constraints = read_constraints(request.constraint_files, target)
        with cache.in_use(monitor), workspace(cache) as work:
            monitor.log_folder = cache.new_log_folder(request.package)
            yield Run(session, request, alongside, constraints, target, driver, cache, work)


def decide(run: Run) -> Plan:
    request, monitor = run.request, run.session.monitor
    recipe = run.session.registry.get(request.package)
    previous = last_built(run.target, recipe.name, recipe.distribution)
    variant = Variant(
        recipe, recipe.options.of(request, previous.settings if previous else None), host.system()
    )
    run.session.update(details=variant.options.details())
    given = Path(request.cuda_root) if request.cuda_root else None
    earlier = previous.toolkit_root(run.target) if previous else None
    compiler = str(request.compiler or (previous.compiler_choice if previous else AUTO))
    request = replace(request, compiler=compiler, cuda=request.cuda or _cuda_of_needs(run, variant))
    (survey,) = survey_machine(
        run.target, [Subject(recipe.names, variant.toolkit_needs, given, earlier)], run.driver, compiler
    )
    plan = make_plan(request, variant, survey, given_source(run), run.alongside, run.constraints)
    describe(run, plan)
    for label, text in view.headline(plan):
        monitor.say(label, text)
    return plan


def _cuda_of_needs(run: Run, variant: Variant) -> str | None:
    needed = map(run.session.registry.get, variant.recipe.first_builds(variant.system))
    builds = [last_built(run.target, each.name, each.distribution) for each in needed]
    return None if run.request.cuda_root else next((each.cuda for each in builds if each and each.cuda), None)


def given_source(run: Run) -> Source | None:
    if not run.request.source:
        return None
    from gpubuild.obtain.source import own_source

    recipe = run.session.registry.get(run.request.package)
    with run.session.monitor.step("source") as step:
        return own_source(run.request, recipe, run.fetcher.downloader, run.work / "own-source", step)


def describe(run: Run, plan: Plan) -> None:
    run.session.update(version=plan.source.version, title=plan.title, details=plan.variant.options.details())


def with_source_in_reach(run: Run, plan: Plan) -> Plan:
    """The plan itself, or its recipe's fallback if the release cannot be downloaded."""
    if plan.selection.fallback is None or plan.source.release is None:
        return plan
    from gpubuild.obtain.source import release_archives

    try:
        with run.session.monitor.step("source") as step:
            release_archives(plan.recipe, plan.source.release, run.fetcher, step)
        return plan
    except UnsupportedError as failure:
        found = failure.finding
        if found.code != Code.DOWNLOAD_FAILED:
            raise
    options, warning = plan.selection.fallback
    try:
        plan = with_variant(plan, replace(plan.variant, options=options), plan.survey)
    except GpubuildError as refusal:
        evidence = f"{found.evidence}\nand there is nothing to fall back to: {refusal}".strip()
        raise UnsupportedError(found.code, found.summary, evidence, refusal.finding.remedy) from None
    run.session.note(replace(warning, evidence=found.evidence or found.summary))
    run.session.monitor.say("package", f"{plan.title}, since {found.summary}")
    describe(run, plan)
    return plan


def build(run: Run, plan: Plan, *, install: bool) -> Plan:
    """Returns the plan with any compiler that was obtained."""
    from gpubuild.build import passed
    from gpubuild.build.verification import verify
    from gpubuild.build.wheel import BuildInputs, built_wheel, cached_key
    from gpubuild.commands import ahead
    from gpubuild.install.apply import require_removable
    from gpubuild.obtain.build_inputs import obtain_inputs, with_compiler

    session, recipe = run.session, plan.recipe
    if install:
        require_removable(run.target, recipe.names, evicted_copies(plan))
    stage = Stage(run.target, run.work / "stage")
    fetcher, monitor = run.fetcher, session.monitor
    with contextlib.ExitStack() as stack:
        with Tasks() as tasks:
            tools = tasks.start(lambda: ahead.fetch_build_tools(plan, fetcher, monitor))
            toolkit = obtain_inputs(plan, fetcher, monitor, stage.add_wheel)
            session.note(*view.notes(plan, toolkit))
            present = {**plan.machine.distributions, **stage.distributions()}
            inputs = BuildInputs(fetcher, toolkit, present["numpy"] if plan.variant.uses_numpy else None)
            cached = cached_key(plan, inputs)
            if recipe.compiles and not plan.compiler and (recipe.compiles_at_run_time or not cached):
                plan = with_compiler(plan, toolkit, fetcher, monitor)
                cached = cached_key(plan, inputs)
            plan = _with_host_compiler(run, plan, toolkit)
            if install:
                tasks.start(lambda: ahead.fetch_test_tools(plan, present, fetcher, monitor, after=tools))
            built = stack.enter_context(built_wheel(plan, inputs, cached, run.work, monitor))
        session.update(cache="hit" if built.from_cache else "miss")
        session.note(*built.warnings)
        stage.add_wheel(built.wheel)
        stage.write(recipe.local_files(plan.values(toolkit, in_place=False)))
        record = passed.record_of(built.key, plan, toolkit, run.cache)
        if not built.from_cache:
            record.unlink(missing_ok=True)
        session.note(*verify(plan, toolkit, stage.sites, run.work, monitor, staged=True, record=record))
        if run.request.wheel_dir or not run.request.install:
            session.update(wheel=exported(built.wheel, run.request.wheel_dir))
        if not install:
            return plan
        plan, toolkit, folders = placed(plan, toolkit)
        provenance = provenance_of(plan, toolkit, built)
        stage.add_metadata(
            recipe.distribution, recipe.local_files(plan.values(toolkit)), provenance, built.suite
        )
    _install(run, plan, stage, folders, toolkit, provenance)
    return plan


def test(run: Run, plan: Plan) -> None:
    session, request = run.session, run.request
    if not request.install:
        return session.update(tests=Outcome(reason="--no-install was given"))
    is_new = session.result.installed == "new"
    copies = find_copies(run.target, plan.recipe.names) if is_new else plan.survey.copies
    rivals = shadows(plan.recipe, copies)
    session.note(*rivals)
    if any(rival.severity == "error" for rival in rivals):
        return session.update(exit_code=Exit.PROBLEM, tests=Outcome(reason="another copy wins the import"))
    if request.test == "none":
        return session.update(tests=Outcome(reason="--test none was given"))
    if not (is_new or request.test or request.require_gpu):
        return session.update(tests=Outcome(reason="nothing changed; --test runs them anyway"))
    from gpubuild.testing.runner import TestContextImpl
    from gpubuild.testing.verdict import verdict

    # The plan's GPUs may be remembered ones.
    driver = inspect_driver(run.target.python) if plan.machine.driver.gpus else plan.machine.driver
    machine = replace(plan.machine, driver=driver, distributions=visible_distributions(run.target))
    survey, depth = replace(plan.survey, machine=machine), request.test or "suite"
    tests = TestContextImpl(
        plan.variant, survey, depth, run.work / "test", session.monitor, lambda: run.fetcher, verified=is_new
    )
    outcome = tests.run()
    exit_code, findings = verdict(
        tests, outcome, request.require_gpu, request.python or request.create, session.monitor.log_folder
    )
    session.note(*findings)
    return session.update(tests=outcome, exit_code=exit_code)


def evicted_copies(plan: Plan) -> tuple[Copy, ...]:
    return tuple(
        copy for copy in plan.survey.copies if copy.place == "user site" and plan.request.evict_user_site
    )


def _with_host_compiler(run: Run, plan: Plan, toolkit: CudaToolkit) -> Plan:
    """Where nvcc is one of several ways to compile kernels, the build goes on without, if none can be had."""
    from gpubuild.obtain.build_inputs import with_compiler

    if not plan.lacks_host_compiler(toolkit):
        return plan
    try:
        return with_compiler(plan, toolkit, run.fetcher, run.session.monitor)
    except UnsupportedError as failure:
        others = set(plan.survey.needs.alternatives) - {"nvcc", *toolkit.missing}
        if not others or failure.finding.code == Code.HASH_MISMATCH:
            raise
        summary = f"nvcc will not work, so {' and '.join(others)} serves alone: {failure}"
        run.session.note(replace(failure.finding, severity="warning", summary=summary))
        return plan


def _install(
    run: Run,
    plan: Plan,
    stage: Stage,
    toolkits: Mapping[Path, Path],
    toolkit: CudaToolkit,
    provenance: Provenance,
) -> None:
    from gpubuild.build.verification import verify
    from gpubuild.commands.advice import advice_after_install
    from gpubuild.install import conda_pins
    from gpubuild.install.apply import Applied, ChangeSet, apply

    session, recipe = run.session, plan.recipe
    removed: list[Copy] = []

    def check() -> None:
        session.note(*verify(plan, toolkit, run.target.sites, run.work, session.monitor, staged=False))

    def done(applied: Applied) -> None:
        removed.extend(applied.copies)
        session.update(changed=True, installed="new", removed=applied.displaced)
        for copy in applied.copies:
            session.monitor.say("removed", f"{recipe.title} {copy}")

    ranges = [served_range(provenance.numpy)] if provenance.numpy and recipe.compiles else []
    held = conda_pins.hold(stage, recipe.names, [*plan.variant.requires, *ranges])
    present = tuple(sorted({*visible_distributions(run.target), recipe.distribution}))
    heading = Heading(recipe.name, plan.title, provenance.time, present, provenance.as_json())
    change = ChangeSet(heading, recipe.names, evicted_copies(plan), stage, toolkits)
    session.note(*apply(run.target, change, run.work, session.monitor, check, done))
    session.note(*view.release_change(plan), *advice_after_install(plan, held, removed))


def exported(wheel: Path, folder: StrPath | None) -> Path:
    if folder is None:
        return wheel
    os.makedirs(folder, exist_ok=True)
    return shutil.copyfile(wheel, Path(folder, f".{wheel.name}.partial")).replace(Path(folder, wheel.name))
