"""Examines the machine and every package in the target. Changes nothing."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, replace
from pathlib import Path

from gpubuild.core import cuda, fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import GpubuildError
from gpubuild.core.findings import Finding, main_cause_first
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import PackageReport
from gpubuild.doctor.context import DoctorContextImpl
from gpubuild.doctor.drift import drift_findings, journal_findings, shadows, without_refused_build
from gpubuild.doctor.package import Package, find_packages
from gpubuild.explain.catalogue import Catalogue, load_catalogue
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.target import Target
from gpubuild.platforms import host
from gpubuild.registry import Registry
from gpubuild.runtime.monitor import Monitor, Step
from gpubuild.runtime.tasks import Tasks


@dataclass(frozen=True)
class Diagnosis:
    # The package to suggest for an empty environment. Toolkits are checked against this package's needs.
    suggested: Package
    reports: tuple[PackageReport, ...]
    findings: tuple[Finding, ...]


def diagnose(target: Target, python: StrPath | None, registry: Registry, monitor: Monitor) -> Diagnosis:
    """Examine the machine and each package. `python` is the user's --python value, for use in remedies."""
    recipes = registry.all()
    catalogue = load_catalogue({recipe.name: recipe.folder for recipe in recipes})
    with fs.temporary_folder() as scratch, monitor.step("doctor") as step:
        step.progress("examining")
        packages = find_packages(target, recipes)
        examine = functools.partial(_examine, python, registry, catalogue, scratch, step)
        with Tasks() as tasks:
            examined = [tasks.start(functools.partial(examine, package)) for package in packages]
    suggested = max(packages, key=lambda package: package.recipe.suggested)
    findings = [
        *journal_findings(target, python),
        *_driver_findings(suggested.survey.machine.driver, catalogue),
    ]
    # Every package runs into the same driver problem, so report the problem only once.
    reported = {finding.code for finding in findings}
    findings += [
        finding for future in examined for finding in future.result()[1] if finding.code not in reported
    ]
    if not any(package.imported_copy for package in packages):
        titles = ", ".join(recipe.title for recipe in recipes)
        absence = catalogue.kinds[Code.NOT_INSTALLED_IN_THIS_ENV].finding(
            f"looked for {titles}", suggested.repair(python)
        )
        findings.append(
            replace(absence, summary=f"none of gpubuild's packages is installed for {target.python}")
        )
    findings = [without_refused_build(finding, packages) for finding in findings]
    findings += [*registry.problems, *catalogue.problems]
    return Diagnosis(
        suggested, tuple(future.result()[0] for future in examined), tuple(main_cause_first(findings))
    )


def _driver_findings(driver: Driver, catalogue: Catalogue) -> list[Finding]:
    """Return a finding that explains why no GPU is visible, or an empty list if a GPU is visible.

    The finding is an error only if the machine seems to have a GPU that cannot be used.
    """
    nodes = [node for node in host.device_nodes() if re.search(r"nvidia([0-9]+|ctl)$", node)]
    unreachable = nodes and (driver.library is None or driver.status == cuda.STATUS_STUB)
    broken = driver.library and driver.status not in (0, cuda.STATUS_NO_DEVICE, cuda.STATUS_STUB)
    finding = driver.why_no_gpu("error" if unreachable or broken else "info")
    return (
        [replace(finding, remedy=catalogue.kinds[finding.code].on(host.system()).remedy)] if finding else []
    )


def _examine(
    python: StrPath | None,
    registry: Registry,
    catalogue: Catalogue,
    scratch: Path,
    step: Step,
    package: Package,
) -> tuple[PackageReport, list[Finding]]:
    recipe, copies = package.recipe, tuple(copy.summary for copy in package.survey.copies)
    repair, findings = package.repair(python), drift_findings(package, python)
    if not package.installed:
        findings += _foreign_copy_findings(package, repair)
    if package.imported_copy is None:
        return PackageReport(recipe.name, copies, ()), findings

    (scratch / recipe.name).mkdir()
    examination = DoctorContextImpl(
        package, package.imported_copy, repair, catalogue, scratch / recipe.name, step
    )
    try:
        examination.findings += _missing_needs(package, registry, python)
        if not examination.findings:
            recipe.diagnose(examination)
    except GpubuildError as error:
        examination.note(replace(error.finding, severity="warning"))
    except Exception as error:
        if recipe.name in registry.built_in:
            raise
        summary = f"the recipe {recipe.name} failed while checking its package"
        examination.note(Finding(Code.RECIPE_BROKEN, "warning", summary, f"{type(error).__name__}: {error}"))
    # Drift findings show the cause of a problem and the recipe's checks show its effects, so prefer a drift
    # error with the same code. The exception is a recipe's finding that says that a rebuild is not enough.
    own_advice = {finding.code for finding in examination.findings if finding.fix != repair}
    findings = [finding for finding in findings if finding.code not in own_advice]
    known = {finding.code for finding in findings if finding.severity == "error"}
    findings += [finding for finding in examination.findings if finding.code not in known]
    if not (host.can_build and host.system().name in recipe.systems):
        findings = list(map(_with_linux_remedy, findings))
    return PackageReport(recipe.name, copies, tuple(examination.observations)), findings


def _missing_needs(package: Package, registry: Registry, python: StrPath | None) -> list[Finding]:
    # A copy from another installer may be used without the GPU library that gpubuild would install with it.
    needs = [need for need in package.variant.needs if package.built or not need.shares_cuda]
    findings = []
    for needed in (registry.get(need.name) for need in needs):
        if needed.distribution not in package.survey.machine.distributions:
            summary = f"{package.recipe.title} needs {needed.title}, which is not installed"
            finding = Finding(Code.NOT_INSTALLED_IN_THIS_ENV, "error", summary)
            findings.append(finding.fixed_by(Request(needed.name, python=python)))
    return findings


def _with_linux_remedy(finding: Finding) -> Finding:
    remedy = f"gpubuild can build this package on Linux or in WSL 2, so run this there:\n{finding.remedy}"
    return replace(finding, remedy=remedy, fix=None) if isinstance(finding.fix, Request) else finding


def _foreign_copy_findings(package: Package, repair: Request) -> list[Finding]:
    copies = package.survey.copies
    inside = [copy for copy in copies if copy.place == "environment" and copy.code]
    # If the environment has no copy, then a copy in the user site or in a parent environment shadows nothing.
    # It is simply the installed copy.
    findings = shadows(
        package.recipe, tuple(copy for copy in copies if inside or copy.place == "current folder")
    )
    if len(inside) > 1:
        summary = f"the environment holds {len(inside)} copies of {package.recipe.title}"
        findings.append(
            Finding(Code.CONFLICTING_COPY, "warning", summary, "\n".join(map(str, inside))).fixed_by(repair)
        )
    return findings
