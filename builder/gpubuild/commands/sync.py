"""Runs several builds, each after those that it needs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from gpubuild.commands.build import download_in, install_in, plan_in
from gpubuild.commands.session import Session, begin
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import main_cause_first
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import BuildResult, SyncResult
from gpubuild.plan.order import in_order
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host


def sync(
    requests: Sequence[Request],
    *,
    dry_run: bool = False,
    download_to: StrPath | None = None,
    reporter: Reporter | None = None,
) -> SyncResult:
    """Stops at the first that fails. A dependency that one adds suits them all."""
    with begin(SyncResult(), reporter) as session:
        by_name = {request.package: request for request in requests}
        if len(by_name) < len(requests):
            raise UsageError("bad-usage", "a package is asked for twice", remedy="give one request for each")
        recipes = in_order([session.registry.get(name) for name in by_name])
        # Every request is checked before the first build starts.
        variants = [Variant(each, each.options.of(by_name[each.name]), host.system()) for each in recipes]
        constraints = [
            text for each in variants for text in replace(each, version=each.releases[0].version).requires
        ]
        for recipe in recipes:
            request, record = by_name[recipe.name], functools.partial(_record, session, session.result.builds)
            own = Session(BuildResult(package=recipe.name), session.monitor, session.registry, record)
            if dry_run:
                plan_in(own, request, constraints)
            elif download_to is not None:
                download_in(own, request, download_to)
            else:
                install_in(own, request, constraints)
            if not own.result.ok:
                break
    return session.result


def _record(session: Session[SyncResult], earlier: tuple[BuildResult, ...], latest: BuildResult) -> None:
    builds = (*earlier, latest)
    session.update(
        builds=builds,
        findings=tuple(main_cause_first(finding for build in builds for finding in build.findings)),
        changed=any(build.changed for build in builds),
        unfinished=latest.unfinished,
        exit_code=latest.exit_code,
    )
