"""Implements the API functions for one package: `install`, `plan` and `download`.

These functions are thin wrappers around pipeline/execute.py.
"""

from __future__ import annotations

from gpubuild.commands.session import begin
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import BuildResult
from gpubuild.pipeline.execute import run_builds
from gpubuild.pipeline.results import for_one_request
from gpubuild.pipeline.run import Mode


def install(request: Request, *, reporter: Reporter | None = None) -> BuildResult:
    """Build, verify, install and test a package. First install any missing package that it needs.

    If the installed copy already matches the request, nothing is built, and the result's `installed` is
    "already". If the tests fail, the package stays installed, and the result is not `ok`. `reporter` receives
    progress, and the result so far.

    Raises:
        UsageError: The request is invalid.
        UnsupportedError: The request cannot be met on this machine, or a download failed.
        BuildError: The package failed to compile, or failed verification.
    """
    return _run(request, Mode(), reporter)


def plan(request: Request, *, reporter: Reporter | None = None) -> BuildResult:
    """Work out what `install` would do, without changing the environment.

    The result's `plan` describes the source, the toolkit, the compiler, and the packages to add and remove.
    Raise GpubuildError if the request is invalid or cannot be met on this machine.
    """
    return _run(request, Mode(dry_run=True), reporter)


def download(request: Request, folder: StrPath, *, reporter: Reporter | None = None) -> BuildResult:
    """Download into `folder` all the files that are needed to install the request without a network.

    The environment is not changed, and the result's `downloaded` lists the files. On the other machine, call
    `install` with a request that has `offline=True` and `find_links=[folder]`.
    """
    return _run(request, Mode(download_to=folder), reporter)


def _run(request: Request, mode: Mode, reporter: Reporter | None) -> BuildResult:
    with begin(BuildResult(package=request.package), reporter) as session:
        run_builds(for_one_request(session), [request], mode)
    return session.result
