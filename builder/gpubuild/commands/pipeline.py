"""A build from end to end: inspect, plan, obtain, build, verify, install, test."""

from __future__ import annotations

import contextlib
import functools
import shlex
import shutil
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpubuild.build.key import wheel_key
from gpubuild.cli.output import Console
from gpubuild.core.errors import BuildError, Exit, GpubuildError, UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.report import Report
from gpubuild.core.request import BuildRequest, command_line
from gpubuild.doctor.drift import file_drift, shadows
from gpubuild.inspect.copies import find_copies
from gpubuild.inspect.driver import Driver, inspect_driver
from gpubuild.inspect.machine import inspect_machine
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit, obtained_folder
from gpubuild.install import access
from gpubuild.install.provenance import Installed, Provenance, find_installed, last_built
from gpubuild.install.rollback import recover, unfinished_changes
from gpubuild.install.stage import Stage, is_written
from gpubuild.plan import view
from gpubuild.plan.plan import Plan, make_plan
from gpubuild.plan.toolkit import toolkit_notes
from gpubuild.recipe import Settings
from gpubuild.registry import load_recipe
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.workspace import workspace
from gpubuild.testing.outcome import Outcome
from gpubuild.testing.runner import TestRun, judge, run_tests

if TYPE_CHECKING:
    from gpubuild.obtain.fetcher import Fetcher


@dataclass
class Run:
    """What every stage of one run shares."""

    request: BuildRequest
    target: Target
    cache: Cache
    work: Path
    console: Console
    report: Report

    @functools.cached_property
    def fetcher(self) -> Fetcher:
        # Imported late, here and below: a run with nothing to do needs no HTTP client and no build backend.
        from gpubuild.obtain.fetcher import Fetcher

        return Fetcher(self.target, self.request.sources, self.cache, self.work)


def build_package(
    request: BuildRequest, target: Target, driver: Future[Driver], console: Console, report: Report
) -> None:
    cache = Cache.locate()
    console.say("target", str(target))
    with cache.in_use(console), workspace(cache) as work:
        console.log_folder = cache.new_log_folder(request.package)
        run = Run(request, target, cache, work, console, report)
        with contextlib.ExitStack() as lock:
            if request.changes_environment:
                access.require_permission(target, request.break_system_packages)
                access.require_writable(target)
                lock.enter_context(access.locked(target, console))
                recover(target, console, report)
            plan = _plan(run, driver)
            if request.dry_run:
                return _show_plan(run, plan)
            may_stay = request.install and not (request.force or request.download_only)
            installed = _already_installed(run, plan) if may_stay else None
            plan = installed or _with_its_source_in_reach(run, plan)
            report.fields.update(plan.recipe.report_fields(plan.settings))
            if request.download_only:
                return _download(run, plan, request.download_only)
            if request.wheel_dir or not installed:
                _build(run, plan, install=request.install and not installed)
            if installed:
                report.fields["cache"] = report.fields["cache"] or "hit"
                console.show(f"{plan.title} is already installed in {target.root}")
        return _test(run, plan, is_new=request.install and not installed)


def _plan(run: Run, driver: Future[Driver]) -> Plan:
    request, recipe = run.request, load_recipe(run.request.package)
    previous = last_built(run.target, recipe)
    options = {**request.options, "own_source": bool(request.source)}
    settings = recipe.settle(options, previous.settings if previous else {})
    run.report.fields.update(recipe.report_fields(settings))
    earlier_root = Path(previous.cuda_root) if previous and previous.cuda_root else None
    needs = recipe.toolkit_needs(settings)
    facts = inspect_machine(run.target, driver, recipe.names, needs, request.cuda_root, earlier_root)
    if matched := recipe.match_version(request, facts):
        request = replace(request, version=matched[0])
        run.console.say("release", f"{matched[0]}, {matched[1]}")
    source = None
    if request.source:
        from gpubuild.obtain.source import own_source

        with run.console.step("source") as step:
            source = own_source(request, recipe, run.fetcher.downloader, run.work / "own-source", step)
    plan = make_plan(request, recipe, settings, facts, source)
    run.report.fields["version"] = plan.source.version
    for label, text in view.headline(plan):
        run.console.say(label, text)
    return plan


def _replanned(plan: Plan, settings: Settings) -> Plan:
    """For the same release."""
    again = make_plan(replace(plan.request, version=plan.source.version), plan.recipe, settings, plan.facts)
    return replace(again, request=plan.request)


def _with_its_source_in_reach(run: Run, plan: Plan) -> Plan:
    """The plan itself, or its recipe's fallback if the release cannot be downloaded."""
    fallback = plan.recipe.fallback(plan.request, plan.settings)
    if fallback is None or plan.source.release is None:
        return plan
    from gpubuild.obtain.source import release_archives

    try:
        with run.console.step("source") as step:
            release_archives(plan.recipe, plan.source.release, run.fetcher, step)
        return plan
    except UnsupportedError as failure:
        found = failure.finding
        if found.code != "download-failed":
            raise
    settings, warning = fallback
    try:
        plan = _replanned(plan, settings)
    except GpubuildError as refusal:
        evidence = f"{found.evidence}\nand there is nothing to fall back to: {refusal}".strip()
        raise UnsupportedError(found.code, found.summary, evidence, refusal.finding.remedy) from None
    run.report.findings.append(replace(warning, evidence=found.evidence or found.summary))
    run.console.say("package", f"{plan.title}, since {found.summary}")
    return plan


def _show_plan(run: Run, plan: Plan) -> None:
    from gpubuild.obtain.index import require_find_links

    require_find_links(run.request.sources)
    if run.request.install:
        try:
            access.require_permission(run.target, run.request.break_system_packages)
            access.require_writable(run.target)
        except UnsupportedError as refusal:
            summary = f"the install would be refused: {refusal}"
            run.report.findings.append(replace(refusal.finding, severity="warning", summary=summary))
    toolkit = view.expected_toolkit(plan)
    files = plan.recipe.configuration(plan, toolkit)
    run.report.fields.update(plan=view.as_json(plan), configuration=files)
    _note_toolkit(run, plan, toolkit)
    for label, text in view.details(plan):
        run.console.show_row(label, text)
    for name, text in files.items():
        run.console.show(f"\n{name}:\n{text.rstrip()}")


def _download(run: Run, plan: Plan, folder: Path) -> None:
    from gpubuild.obtain.build_inputs import download_everything

    if run.request.wheel_dir:
        summary = "--download-only builds nothing, so --wheel-dir gets no wheel"
        remedy = "for the wheel, run the build again with --no-install in place of --download-only"
        run.report.findings.append(Finding("option-ignored", "warning", summary, remedy=remedy))
    run.report.fields["downloaded"] = download_everything(plan, run.fetcher, folder, run.console)
    run.console.show(f"to build with no network, add: --offline --find-links {shlex.quote(str(folder))}")


def _already_installed(run: Run, plan: Plan) -> Plan | None:
    """The plan, or its fallback, if that is what the environment has."""
    installed = find_installed(run.target, plan.recipe)
    if installed is None:
        return None
    built, fallback = installed.provenance, plan.recipe.fallback(plan.request, plan.settings)
    if fallback and fallback[0] == built.settings and plan.source.version == built.version:
        plan = _replanned(plan, fallback[0])
    toolkit = plan.toolkit.installed
    if toolkit is None or not _has_the_inputs(installed, plan, toolkit):
        return None
    if built.key == wheel_key(plan, toolkit, built.numpy):
        return plan
    # What differs is gpubuild's own code, or a detail of the machine. That is no reason to touch what works.
    try:
        _verify(run, plan, toolkit, run.target.sites, staged=False)
    except BuildError:
        return None
    summary = f"this {plan.recipe.title} works, and was left alone, though a build now would differ in detail"
    remedy = "to have it built anew, add --force"
    run.report.findings.append(Finding("built-earlier", "info", summary, f"it is from {built.time}", remedy))
    return plan


def _has_the_inputs(installed: Installed, plan: Plan, toolkit: CudaToolkit) -> bool:
    built, facts = installed.provenance, plan.facts
    evicts = plan.request.evict_user_site and any(copy.place == "user site" for copy in facts.copies)
    return (
        not (plan.missing_requirements or evicts)
        and (built.source_sha256, built.python) == (plan.source.sha256, facts.target.full_version)
        and (built.numpy, built.cuda) == (facts.distributions["numpy"].version, str(toolkit.version or ""))
        and built.compiler == plan.compiler.identity
        and {**plan.recipe.settle({}, {}), **built.settings} == plan.settings
        and is_written(installed.distribution.metadata.parent, plan.recipe.machine_files(plan, toolkit))
        and not file_drift(plan.recipe, installed, facts, "")
    )


def _build(run: Run, plan: Plan, *, install: bool) -> None:
    from gpubuild.build.wheel import built_wheel
    from gpubuild.install.install import add_metadata, install_stage, require_removable
    from gpubuild.obtain.build_inputs import obtain_inputs

    if install:
        require_removable(plan)
    stage = Stage(run.target, run.work / "stage")
    supplies = obtain_inputs(plan, run.fetcher, stage, run.console)
    _note_toolkit(run, plan, supplies.toolkit)
    with built_wheel(plan, supplies, run.work, run.console) as built:
        run.report.fields["cache"] = "hit" if built.from_cache else "miss"
        run.report.findings += built.warnings
        stage.add_wheel(built.wheel)
        stage.write(plan.recipe.machine_files(plan, supplies.toolkit))
        _verify(run, plan, supplies.toolkit, stage.sites, staged=True)
        if run.request.wheel_dir or not run.request.install:
            _export(run, built.wheel)
        if not install:
            return
        toolkit, extras = _place_toolkit(plan, supplies.toolkit)
        provenance = Provenance.of(plan, toolkit, supplies.numpy.version, built.key)
        add_metadata(stage, plan, built, toolkit, provenance)

    def announce(removed: Sequence[Path]) -> None:
        run.report.fields.update(changed=True, removed=removed)
        run.report.aftermath = f"{plan.title} stays installed."
        run.console.show(f"installed {plan.title} in {run.target.root}")

    check = functools.partial(_verify, run, plan, toolkit, run.target.sites, staged=False)
    try:
        run.report.findings += install_stage(plan, stage, extras, provenance, run.console, check, announce)
    finally:
        if unfinished_changes(run.target):
            undo = command_line("rollback", python=run.request.python)
            run.report.fields["changed"], run.report.aftermath = (
                True,
                f"The change is unfinished. Run: {undo}",
            )


def _note_toolkit(run: Run, plan: Plan, toolkit: CudaToolkit) -> None:
    run.report.findings += toolkit_notes(toolkit.version, plan.facts)


def _place_toolkit(plan: Plan, toolkit: CudaToolkit) -> tuple[CudaToolkit, dict[Path, Path]]:
    """An obtained toolkit enters the environment, so that pruning the cache cannot break the install."""
    if plan.toolkit.installed:
        return toolkit, {}
    home = obtained_folder(plan.facts.target, str(toolkit.version), plan.facts.needs)
    return toolkit.moved_to(home), {home: toolkit.root}


def _verify(run: Run, plan: Plan, toolkit: CudaToolkit, sites: tuple[Path, ...], *, staged: bool) -> None:
    from gpubuild.build.verification import Verification

    with run.console.step("verify") as step:
        step.progress("checking the build" if staged else "checking the install")
        scratch = run.work / "verify"
        scratch.mkdir(exist_ok=True)
        plan.recipe.verify(Verification(plan, toolkit, sites, scratch, step, staged, run.report.findings))


def _export(run: Run, wheel: Path) -> None:
    if folder := run.request.wheel_dir:
        folder.mkdir(parents=True, exist_ok=True)
        partial = shutil.copyfile(wheel, folder / f".{wheel.name}.partial")
        wheel = partial.replace(folder / wheel.name)
    run.report.fields["wheel"] = wheel
    run.console.show(f"built {wheel}")


def _test(run: Run, plan: Plan, *, is_new: bool) -> None:
    request, recipe, report = run.request.tests, plan.recipe, run.report
    if run.request.install:
        copies = find_copies(run.target, recipe.names) if is_new else plan.facts.copies
        report.findings += (rivals := shadows(recipe, copies))
        report.aftermath = f"{plan.title} stays installed."
    if not run.request.install:
        outcome = Outcome(reason="--no-install was given")
    elif any(rival.severity == "error" for rival in rivals):
        report.exit_code, outcome = Exit.PROBLEM, Outcome(reason="another copy wins the import")
    elif not (is_new or request.depth or request.require_gpu or request.junit):
        outcome = Outcome(reason="nothing changed; --test runs them anyway")
    else:
        # The plan's GPUs may be remembered ones.
        asks_driver = request.depth != "none" and plan.facts.driver.gpus
        tests = TestRun(
            recipe=recipe,
            target=run.target,
            version=plan.source.version,
            driver=inspect_driver(run.target.python) if asks_driver else plan.facts.driver,
            depth=request.depth or "suite",
            sources=run.request.sources,
            cache=run.cache,
            scratch=run.work / "test",
            console=run.console,
            verified=is_new,
        )
        outcome = run_tests(tests)
        judge(tests, outcome, request, run.request.python, report)
    report.fields["tests"] = outcome.as_json()
    report.outcomes[recipe.name] = outcome
