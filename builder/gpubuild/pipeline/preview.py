"""Implements --dry-run and --download-only.

Both options follow the same steps and fallbacks as a real build, but build nothing.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.errors import DownloadError, NotOfferedError
from gpubuild.core.findings import Finding
from gpubuild.obtain import build_inputs, toolkit
from gpubuild.obtain.index import require_find_links
from gpubuild.pipeline.obtain import (
    Input,
    downloading,
    first_available,
    record_choice,
    require_source,
    show_plan,
)
from gpubuild.pipeline.results import add_downloads, for_package
from gpubuild.pipeline.run import Job, Mode
from gpubuild.plan import view
from gpubuild.plan.steps import Build, Candidate, Keep, Step
from gpubuild.plan.wheel_offers import CHANGE_THE_LINES


def preview(job: Job, step: Step, mode: Mode) -> None:
    require_find_links(step.wanted.request.sources)
    if isinstance(step, Keep):
        show_plan(job, step.candidate.plan)
        record_choice(job, step.candidate)
        _describe(job, step.candidate, download_size=0)
    elif mode.download_to is None:
        _require_pins_can_work(job, step)
        _describe(job, *first_available(job, step, lambda found: (found, _download_size(job, step, found))))
    else:
        _gather(job, step, Path(mode.download_to).absolute())


def _require_pins_can_work(job: Job, step: Build) -> None:
    """Raise if the project's pins conflict with the package's missing dependencies, as a real build would.

    Also warn if a pinned dependency has no wheel and would be compiled from source.
    """
    missing = step.candidates[0].plan.missing_requirements
    if job.constraints and missing:
        with job.monitor.step("dependencies") as progress, contextlib.suppress(DownloadError):
            names = {pin.partition("==")[0] for pin in job.fetcher.pins(missing, progress, pins=job.run.pins)}
            lines = [line for line in job.constraints if line.name in names and line.specifier]
            if advice := job.fetcher.advice_on(lines):
                summary = "some dependencies would be compiled from source, which often fails"
                job.session.note(
                    Finding(Code.CONSTRAINT_CONFLICT, "warning", summary, "\n".join(advice), CHANGE_THE_LINES)
                )


def _describe(job: Job, candidate: Candidate, download_size: int | None) -> None:
    plan, session = candidate.plan, job.session
    summary = replace(view.summary(plan), download_size=download_size)
    if candidate.is_installed:
        summary = replace(summary, add=(), remove=(), obtains_toolkit=False, obtains_compiler=False)
    else:
        session.note(*view.notes(plan, view.expected_toolkit(plan)))
        session.note(*(view.release_change(plan) if plan.request.install else ()))
    session.result = replace(session.result, plan=summary)
    if job.wanted.needed_by:
        note = Finding(
            Code.BUILT_FIRST,
            "info",
            f"a dependency would be built first, as by this command: {plan.rebuild_request}",
        )
        for_package(job.run.session, job.wanted.needed_by).note(note)


def _download_size(job: Job, step: Build, candidate: Candidate) -> int | None:
    """Return the download size in bytes of the toolkit and compiler, or None if a server does not answer."""
    if candidate.is_installed:
        return 0
    require_source(job, step, candidate)
    plan, order, size = candidate.plan, candidate.order, 0
    needs_compiler = view.summary(plan).obtains_compiler
    if not (order or needs_compiler):
        return 0
    with downloading(Input.TOOLKIT, candidate), job.monitor.step("download") as progress:
        try:
            size += toolkit.download_size(order, plan.machine.system, job.fetcher, progress) if order else 0
        except NotOfferedError:
            raise
        except DownloadError as error:
            progress.log(str(error))
            return None
        try:
            return size + (
                build_inputs.compiler_download_size(plan, job.fetcher, progress) if needs_compiler else 0
            )
        except DownloadError as error:
            progress.log(str(error))
            return None


def _gather(job: Job, step: Build, folder: Path) -> None:
    """Download into `folder` the files needed to run this build offline, in an empty environment."""

    def attempt(candidate: Candidate) -> Candidate:
        require_source(job, step, candidate)
        if candidate.order:
            with downloading(Input.TOOLKIT, candidate), job.monitor.step("toolkit") as progress:
                if size := toolkit.files_size(candidate.order, job.fetcher, progress):
                    progress.announce(f"downloading {size / 1e6:.0f} MB of CUDA {candidate.order.version}")
                toolkit.download_files(candidate.order, job.fetcher, progress)
        return candidate

    plan = first_available(job, step, attempt).plan
    if plan.request.wheel_dir:
        summary = "--download-only builds nothing, so --wheel-dir gets no wheel"
        remedy = "for the wheel, run the build again with --no-install in place of --download-only"
        job.session.note(Finding(Code.OPTION_IGNORED, "warning", summary, remedy=remedy))
    files = build_inputs.download_everything(plan, job.fetcher, folder, job.monitor)
    earlier = [file for needed in job.session.result.built_first for file in needed.downloaded or ()]
    add_downloads(job.session, [*earlier, *files])
