"""Reports what is installed, how it was built, and what has changed since."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.commands.session import begin
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import StrPath
from gpubuild.core.results import PackageStatus, StatusResult
from gpubuild.doctor.drift import drift_findings, journal_findings
from gpubuild.doctor.package import Package, find_packages
from gpubuild.inspect.target import find_target
from gpubuild.install import access
from gpubuild.install.journal import State, read_changes
from gpubuild.platforms import host


def status(*, python: StrPath | None = None, reporter: Reporter | None = None) -> StatusResult:
    """Report how each package in an environment was built, and what has changed since. Change nothing.

    The result's `packages` describe the installed packages. Its `findings` list any problems, and the result
    is not `ok` if one of them is an error.

    Args:
        python: The target interpreter or environment folder. The default is the active environment.
        reporter: Receives progress, and the result so far.
    """
    with begin(StatusResult(), reporter) as session:
        host.require_builds()
        target = find_target(python)
        session.result = replace(session.result, python=target.python, target=str(target))
        with access.locked(target, session.monitor, shared=True):
            session.note(*journal_findings(target, python))
            changes = [
                change.package for change in read_changes(target.root) if change.state == State.COMMITTED
            ]
            for package in find_packages(target, session.registry.all()):
                session.note(*drift_findings(package, python))
                described = _describe(package, changes.count(package.recipe.name))
                session.result = replace(session.result, packages=(*session.result.packages, described))
        session.note(*session.registry.problems)
        session.fail_on_errors()
    return session.result


def _describe(package: Package, backups: int) -> PackageStatus:
    copies = package.survey.copies
    found = PackageStatus(
        package=package.recipe.name,
        version=next((copy.version for copy in copies if copy.wins and copy.version), None),
        copies=tuple(copy.summary for copy in copies),
        backups=backups,
    )
    if package.installed is None:
        return found
    build = package.installed.provenance.as_json()
    return replace(found, build=build, label=package.variant.label, request=package.repair(None))
