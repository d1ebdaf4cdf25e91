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
from gpubuild.pipeline.uv_project import build_in_uv_project, uv_for_target


def sync(
    requests: Sequence[Request],
    *,
    dry_run: bool = False,
    download_to: StrPath | None = None,
    reporter: Reporter | None = None,
) -> SyncResult:
    """Plan all the requests together, then build and install them. Stop at the first one that fails.

    If the requests have `create`, also install the other packages that their `requirement` files list. In a
    uv project whose environment is new or empty, uv installs the rest of the lock. The result's `builds` has
    a result for each package. Errors are raised as in `install`.

    Args:
        requests: One request for each package. `declared_requests` reads them from a project's files.
        dry_run: Only plan, as `plan` does.
        download_to: Only download the needed files into this folder, as `download` does.
        reporter: Receives progress, and the result so far.
    """
    mode = Mode(dry_run, download_to)
    with begin(SyncResult(), reporter) as session:
        if len({request.package for request in requests}) < len(requests):
            raise UsageError(
                Code.BAD_USAGE, "a package is requested twice", remedy="give one request for each package"
            )
        require_valid(session, requests, mode)
        if uv := uv_for_target(requests, session.monitor):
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
    """Raise if the project's packages would be installed in the environment that gpubuild itself runs in.

    That would happen if the project has no environment, and the user has not activated or named one.
    """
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
