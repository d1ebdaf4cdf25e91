"""The verbs that take a request: install, plan and download."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.commands import pipeline
from gpubuild.commands.changing import changing, refusals
from gpubuild.commands.creating import new_environment
from gpubuild.commands.doing_without import with_all_that_can_be_had
from gpubuild.commands.installed import already_installed, keeps_portable_wheel, require_no_pinned_wheel
from gpubuild.commands.needs import needed_builds
from gpubuild.commands.session import Session, begin
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError, contradiction
from gpubuild.core.findings import Finding
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, StrPath, require_text
from gpubuild.core.results import BuildResult
from gpubuild.install.overlaps import require_no_overlap
from gpubuild.plan import view
from gpubuild.plan.order import lacking_recipes
from gpubuild.plan.plan import Plan
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host


def install(request: Request, *, reporter: Reporter | None = None) -> BuildResult:
    """Build, verify, install and test a package. If its tests fail, it stays, and the result is not `ok`."""
    with (
        begin(BuildResult(package=request.package), reporter) as session,
        new_environment(session, [request]),
    ):
        install_in(session, request)
    return session.result


def plan(request: Request, *, reporter: Reporter | None = None) -> BuildResult:
    """Decide all that `install` would do, and change nothing. The result's `plan` tells."""
    with (
        begin(BuildResult(package=request.package), reporter) as session,
        new_environment(session, [request], temporary=True),
    ):
        plan_in(session, request)
    return session.result


def download(request: Request, folder: StrPath, *, reporter: Reporter | None = None) -> BuildResult:
    """Gather all that the request needs where there is no network."""
    with (
        begin(BuildResult(package=request.package), reporter) as session,
        new_environment(session, [request], temporary=True, gather_in=folder),
    ):
        download_in(session, request, folder)
    return session.result


def install_in(session: Session[BuildResult], request: Request, alongside: Sequence[str] = ()) -> None:
    if request.require_gpu and not request.install:
        raise contradiction("--require-gpu", "--no-install")
    for needed in needed_builds(session, request) if request.install else ():
        install_in(_part_for(needed, session), needed, [*alongside, *_requirements(session, request)])
    with pipeline.started(session, request, alongside) as run:
        with (
            changing(session, run.target, request.break_system_packages)
            if request.install
            else contextlib.nullcontext()
        ):
            planned = with_all_that_can_be_had(run, _install)
        pipeline.test(run, planned)


def _install(run: pipeline.Run) -> Plan:
    session, request = run.session, run.request
    planned = pipeline.decide(run)
    for lacking in lacking_recipes(
        session.registry.with_needs(planned.recipe), planned.machine, request.python
    ):
        raise UnsupportedError(lacking.code, lacking.summary, fix=lacking.fix)
    present = already_installed(run, planned) if request.install and not request.force else None
    if request.install and not present:
        require_no_pinned_wheel(planned)
    planned = present or pipeline.with_source_in_reach(run, planned)
    if request.wheel_dir or not present:
        planned = pipeline.build(run, planned, install=request.install and not present)
    if present:
        session.update(installed="already", cache=session.result.cache or "hit")
    return planned


def plan_in(session: Session[BuildResult], request: Request, alongside: Sequence[str] = ()) -> None:
    from gpubuild.obtain.build_inputs import download_size
    from gpubuild.obtain.index import require_find_links

    for needed in needed_builds(session, request):
        session.note(Finding(Code.BUILT_FIRST, "info", f"this would first run: {needed}"))
    with pipeline.started(session, request, alongside) as run:
        planned = with_all_that_can_be_had(run, pipeline.decide)
        require_find_links(request.sources)
        summary = view.summary(planned)
        if request.install and keeps_portable_wheel(run, planned):
            nothing = replace(summary, add=(), remove=(), obtains_toolkit=False, obtains_compiler=False)
            return session.update(plan=replace(nothing, configuration={}))
        if request.install:
            require_no_pinned_wheel(planned)
            require_no_overlap(run.target, planned.recipe.names)
        if summary.obtains_toolkit or summary.obtains_compiler:
            size = download_size(planned, run.fetcher, session.monitor, summary.obtains_compiler)
            summary = replace(summary, download_size=size)
        session.update(plan=summary)
        session.note(*view.notes(planned, view.expected_toolkit(planned)))
        if request.install:
            session.note(*view.release_change(planned), *refusals(run.target, request.break_system_packages))
    return None


def download_in(session: Session[BuildResult], request: Request, folder: StrPath) -> None:
    from gpubuild.obtain.build_inputs import download_everything

    require_text("download-only", folder)
    if request.require_gpu:
        raise contradiction("--require-gpu", "--download-only")
    files: list[Path] = []
    for needed in needed_builds(session, request, all_of_them=True):
        download_in(part := _part_for(needed, session), needed, folder)
        files += part.result.downloaded or ()
    with pipeline.started(session, request) as run:
        planned = pipeline.with_source_in_reach(run, with_all_that_can_be_had(run, pipeline.decide))
        if request.wheel_dir:
            summary = "--download-only builds nothing, so --wheel-dir gets no wheel"
            remedy = "for the wheel, run the build again with --no-install in place of --download-only"
            session.note(Finding(Code.OPTION_IGNORED, "warning", summary, remedy=remedy))
        files += download_everything(planned, run.fetcher, Path(folder).absolute(), session.monitor)
        session.update(downloaded=tuple(dict.fromkeys(files)))


def _part_for(needed: Request, session: Session[BuildResult]) -> Session[BuildResult]:
    def record(result: BuildResult) -> None:
        session.note(*(each for each in result.findings if each.severity != "info"))
        earlier = [each for each in session.result.built_first if each.package != result.package]
        session.update(
            changed=session.result.changed or result.changed,
            unfinished=result.unfinished,
            built_first=(*earlier, result),
        )

    return session.part(BuildResult(package=needed.package), record)


def _requirements(session: Session[BuildResult], request: Request) -> tuple[str, ...]:
    recipe = session.registry.get(request.package)
    return Variant(recipe, recipe.options.of(request), host.system(), recipe.releases[0].version).requires
