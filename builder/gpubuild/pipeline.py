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
from gpubuild.cache import Cache
from gpubuild.console import Console
from gpubuild.findings import Exit
from gpubuild.inspect.copies import find_copies
from gpubuild.inspect.driver import Driver, inspect_driver
from gpubuild.inspect.facts import gather_facts
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import Toolkit, obtained_folder
from gpubuild.install import access
from gpubuild.install.drift import file_drift, shadows
from gpubuild.install.provenance import Provenance, find_installed, last_built
from gpubuild.install.rollback import recover
from gpubuild.install.stage import Stage, is_written
from gpubuild.plan import view
from gpubuild.plan.plan import Plan, make_plan
from gpubuild.plan.toolkit import toolkit_notes
from gpubuild.recipe import load_recipe
from gpubuild.report import Report
from gpubuild.request import BuildRequest
from gpubuild.testing.outcome import Outcome, write_junit
from gpubuild.testing.runner import TestRun, judge, run_tests
from gpubuild.workspace import workspace

if TYPE_CHECKING:
    from gpubuild.obtain.supplier import Supplier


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
    def supplier(self) -> Supplier:
        # Imported late, here and below: a run with nothing to do needs no HTTP client and no build backend.
        from gpubuild.obtain.supplier import Supplier

        return Supplier(self.target, self.request.sources, self.cache, self.work)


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
                report.findings += recover(target, console)
            plan = _plan(run, driver)
            if request.dry_run:
                return _show_plan(run, plan)
            if request.download_only:
                return _download(run, plan, request.download_only)
            up_to_date = request.install and not request.force and _is_installed(plan)
            if request.wheel_dir or not up_to_date:
                _build(run, plan, install=request.install and not up_to_date)
            if up_to_date:
                report.fields["cache"] = report.fields["cache"] or "hit"
                console.show(f"{plan.title} is already installed in {target.root}")
        return _test(run, plan)


def _plan(run: Run, driver: Future[Driver]) -> Plan:
    request, recipe = run.request, load_recipe(run.request.package)
    previous = last_built(run.target, recipe)
    settings = recipe.settle(request.options, previous.settings if previous else {})
    earlier_root = Path(previous.cuda_root) if previous and previous.cuda_root else None
    needs = recipe.toolkit_needs(settings)
    facts = gather_facts(run.target, driver, recipe.footprint, needs, request.cuda_root, earlier_root)
    if matched := recipe.match_version(request, facts):
        request = replace(request, version=matched[0])
        run.console.say("release", f"{matched[0]}, {matched[1]}")
    source = None
    if request.source:
        from gpubuild.obtain.source import own_source

        with run.console.step("source") as step:
            source = own_source(request, recipe, run.supplier.downloader, run.work / "own-source", step)
    plan = make_plan(request, recipe, settings, facts, source)
    run.report.fields["version"] = plan.source.version
    for label, text in view.headline(plan):
        run.console.say(label, text)
    return plan


def _show_plan(run: Run, plan: Plan) -> None:
    from gpubuild.obtain.index import require_find_links

    require_find_links(run.request.sources)
    toolkit = view.expected_toolkit(plan)
    files = plan.recipe.configuration(plan, toolkit)
    run.report.fields.update(plan=view.as_json(plan), configuration=files)
    _note_toolkit(run, plan, toolkit)
    for label, text in view.details(plan):
        run.console.show_row(label, text)
    for name, text in files.items():
        run.console.show(f"\n{name}:\n{text.rstrip()}")


def _download(run: Run, plan: Plan, folder: Path) -> None:
    from gpubuild.obtain.supplies import download_everything

    run.report.fields["downloaded"] = download_everything(plan, run.supplier, folder, run.console)
    run.console.show(f"to build with no network, add: --offline --find-links {shlex.quote(str(folder))}")


def _is_installed(plan: Plan) -> bool:
    """Whether installing would change nothing."""
    installed, toolkit = find_installed(plan.facts.target, plan.recipe), plan.toolkit.installed
    if installed is None or toolkit is None or plan.missing_requirements:
        return False
    if plan.request.evict_user_site and any(copy.place == "user site" for copy in plan.facts.copies):
        return False
    site = installed.distribution.metadata.parent
    return (
        installed.provenance.key == wheel_key(plan, toolkit, plan.facts.distributions["numpy"].version)
        and installed.provenance.python == plan.facts.target.full_version
        and is_written(site, plan.recipe.machine_files(plan, toolkit))
        and not file_drift(plan.recipe, installed, plan.facts, "")
    )


def _build(run: Run, plan: Plan, *, install: bool) -> None:
    from gpubuild.build.wheel import built_wheel
    from gpubuild.install.install import install_stage, require_removable, seal
    from gpubuild.obtain.supplies import obtain_supplies

    if install:
        require_removable(plan)
    stage = Stage(run.target, run.work / "stage")
    supplies = obtain_supplies(plan, run.supplier, stage, run.console)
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
        seal(stage, plan, built, toolkit, provenance)

    def announce(removed: Sequence[Path]) -> None:
        run.report.fields.update(changed=True, removed=removed)
        run.report.aftermath = f"{plan.title} stays installed."
        run.console.show(f"installed {plan.title} in {run.target.root}")

    check = functools.partial(_verify, run, plan, toolkit, run.target.sites, staged=False)
    run.report.findings += install_stage(plan, stage, extras, provenance, run.console, check, announce)


def _note_toolkit(run: Run, plan: Plan, toolkit: Toolkit) -> None:
    run.report.findings += toolkit_notes(toolkit.version, plan.facts)


def _place_toolkit(plan: Plan, toolkit: Toolkit) -> tuple[Toolkit, dict[Path, Path]]:
    """An obtained toolkit enters the environment, so that pruning the cache cannot break the install."""
    if plan.toolkit.installed:
        return toolkit, {}
    home = obtained_folder(plan.facts.target, str(toolkit.version), plan.facts.needs)
    return toolkit.moved_to(home), {home: toolkit.root}


def _verify(run: Run, plan: Plan, toolkit: Toolkit, sites: tuple[Path, ...], *, staged: bool) -> None:
    from gpubuild.verify.verification import Verification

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


def _test(run: Run, plan: Plan) -> None:
    request, recipe, report = run.request.tests, plan.recipe, run.report
    if run.request.install:
        copies = find_copies(run.target, recipe.footprint) if report.fields["changed"] else plan.facts.copies
        report.findings += (rivals := shadows(recipe, copies))
        report.aftermath = f"{plan.title} stays installed."
    if not run.request.install:
        outcome = Outcome(reason="--no-install was given")
    elif any(rival.severity == "error" for rival in rivals):
        report.exit, outcome = Exit.PROBLEM, Outcome(reason="another copy wins the import")
    elif not (report.fields["changed"] or request.depth or request.require_gpu or request.junit):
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
        )
        outcome = run_tests(tests)
        judge(tests, outcome, request, run.request.python, report)
    report.fields["tests"] = outcome.as_json()
    if request.junit:
        write_junit(request.junit, [(recipe.name, outcome)])
