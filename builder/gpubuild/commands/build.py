"""The verbs that take one request: install, plan and download. pipeline/execute.py does the work."""

from __future__ import annotations

from gpubuild.commands.session import begin
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import BuildResult
from gpubuild.pipeline.execute import run_builds
from gpubuild.pipeline.results import for_one_request
from gpubuild.pipeline.run import Mode


def install(request: Request, *, reporter: Reporter | None = None) -> BuildResult:
    """Build, verify, install and test a package, after any missing package that it needs.

    If its tests fail, the package stays installed, and the result is not `ok`.
    """
    return _run(request, Mode(), reporter)


def plan(request: Request, *, reporter: Reporter | None = None) -> BuildResult:
    """Decide all that `install` would do, and change nothing. The result's `plan` describes it."""
    return _run(request, Mode(dry_run=True), reporter)


def download(request: Request, folder: StrPath, *, reporter: Reporter | None = None) -> BuildResult:
    """Gather in the folder all the files that the request needs on a machine with no network."""
    return _run(request, Mode(download_to=folder), reporter)


def _run(request: Request, mode: Mode, reporter: Reporter | None) -> BuildResult:
    with begin(BuildResult(package=request.package), reporter) as session:
        run_builds(for_one_request(session), [request], mode)
    return session.result
