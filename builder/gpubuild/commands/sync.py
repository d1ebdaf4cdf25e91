"""Builds several packages, each after the packages that it needs."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from gpubuild.commands.session import begin
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import command_line
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import SyncResult
from gpubuild.inspect.project import find_project, plain_project
from gpubuild.inspect.target import only_own_environment_is_left
from gpubuild.pipeline.execute import require_valid, run_builds
from gpubuild.pipeline.run import Mode
from gpubuild.pipeline.uv_project import build_in_uv_project, uv_in_charge


def sync(
    requests: Sequence[Request],
    *,
    dry_run: bool = False,
    download_to: StrPath | None = None,
    reporter: Reporter | None = None,
) -> SyncResult:
    """Plan all the requests together, then build them. Stop at the first one that fails.

    With `create`, also install the rest of what the requests' `requirement` files list.
    """
    mode = Mode(dry_run, download_to)
    with begin(SyncResult(), reporter) as session:
        if len({request.package for request in requests}) < len(requests):
            raise UsageError(
                Code.BAD_USAGE, "a package is asked for twice", remedy="give one request for each"
            )
        require_valid(session, requests, mode)
        if uv := uv_in_charge(requests, session.monitor):
            build_in_uv_project(session, uv, requests, mode)
            return session.result
        _require_project_environment(requests)
        for python in dict.fromkeys(request.python for request in requests):
            if session.result.ok:
                run_builds(
                    session,
                    [request for request in requests if request.python == python],
                    mode,
                    fills_new_environment=True,
                )
    return session.result


def _require_project_environment(requests: Sequence[Request]) -> None:
    """Refuse to put a project's packages into gpubuild's own environment for lack of another."""
    project = find_project() or plain_project()
    if not project or all(request.python or request.create for request in requests):
        return
    if only_own_environment_is_left(project):
        raise UsageError(
            Code.PYTHON_NOT_FOUND,
            f"the project in {project.folder} has no environment, and none is active",
            f"{sys.prefix} is gpubuild's own environment",
            command_line("sync", "--create", project.folder / ".venv")
            + "\nor activate an environment, or name one with --python",
        )
