"""Collects the result of an API call while the call runs.

Each new value of the result is sent to the reporter. The caller can therefore see what was completed, even if
the call ends with an exception.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from gpubuild.core.errors import Exit
from gpubuild.core.findings import Finding, main_cause_first
from gpubuild.core.redact import redact
from gpubuild.core.results import BuildResult, Result, SyncResult
from gpubuild.registry import Registry
from gpubuild.runtime.monitor import Monitor

R = TypeVar("R", bound=Result)
P = TypeVar("P", bound=Result)


class Session(Generic[R]):
    """The state of one API call: the result so far, the progress monitor and the registry of recipes.

    Assigning to `result` calls `publish` with the new value, which updates the reporter or the parent
    session.
    """

    def __init__(self, result: R, monitor: Monitor, registry: Registry, publish: Callable[[R], None]) -> None:
        self.monitor, self.registry, self._publish = monitor, registry, publish
        self.result = result

    @property
    def result(self) -> R:
        return self._result

    @result.setter
    def result(self, result: R) -> None:
        self._result = result
        self._publish(result)

    def note(self, *findings: Finding) -> None:
        findings = (*self.result.findings, *map(redacted, findings))
        self.result = replace(self.result, findings=tuple(main_cause_first(findings)))

    def part(self, result: P, publish: Callable[[P], None]) -> Session[P]:
        """Return a session for one part of this call. The new session passes its results to `publish`."""
        return Session(result, self.monitor, self.registry, publish)

    def fail_on_errors(self) -> None:
        if any(finding.severity == "error" for finding in self.result.findings):
            self.result = replace(self.result, exit_code=Exit.PROBLEM)


def for_package(session: Session[SyncResult], package: str) -> Session[BuildResult]:
    """Return a session for one requested package. Its result is stored in `session.result.builds`."""

    def publish(build: BuildResult) -> None:
        builds = {**{other.package: other for other in session.result.builds}, package: build}
        session.note(*build.findings)
        changed = session.result.changed or build.changed
        session.result = replace(
            session.result, builds=tuple(builds.values()), changed=changed, exit_code=build.exit_code
        )

    started = next((build for build in session.result.builds if build.package == package), None)
    return session.part(
        started or BuildResult(package=package, environment=session.result.environment), publish
    )


def for_needed_package(session: Session[BuildResult], package: str) -> Session[BuildResult]:
    """Return a session for a dependency that is built before the requested package.

    The dependency's result is added to `built_first` in the requested package's result.
    """

    def publish(build: BuildResult) -> None:
        builds = {**{other.package: other for other in session.result.built_first}, package: build}
        session.note(*(finding for finding in build.findings if finding.severity != "info"))
        changed = session.result.changed or build.changed
        session.result = replace(
            session.result, built_first=tuple(builds.values()), changed=changed, exit_code=build.exit_code
        )

    return session.part(BuildResult(package=package, environment=session.result.environment), publish)


def for_one_request(session: Session[BuildResult]) -> Session[SyncResult]:
    """Return a SyncResult session for an API call that has only one request.

    The pipeline needs a SyncResult, because it works on a list of requests. The result of the single build is
    copied back to `session` whenever it changes.
    """
    initial = session.result

    def publish(overall: SyncResult) -> None:
        session.result = replace(
            overall.builds[0] if overall.builds else initial,
            findings=overall.findings,
            exit_code=overall.exit_code,
            changed=overall.changed,
            unfinished=overall.unfinished,
            environment=overall.environment,
            kept_environment=overall.kept_environment,
        )

    return session.part(SyncResult(), publish)


def redacted(finding: Finding) -> Finding:
    return replace(
        finding,
        summary=redact(finding.summary),
        evidence=redact(finding.evidence),
        remedy=redact(finding.remedy),
    )


def add_downloads(session: Session[BuildResult], files: Iterable[Path]) -> None:
    """Add files to the result's list of the files that --download-only has downloaded."""
    downloaded = dict.fromkeys([*(session.result.downloaded or ()), *files])
    session.result = replace(session.result, downloaded=tuple(downloaded))
