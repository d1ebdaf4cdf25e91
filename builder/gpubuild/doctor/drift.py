"""Finds what has changed since a package was built: its files, dependencies, Python, toolkit or driver."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gpubuild.core import fs, shell
from gpubuild.core.codes import Code
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import GpubuildError
from gpubuild.core.findings import Finding, Severity, command_line, first_few
from gpubuild.core.numpy_abi import is_compatible
from gpubuild.core.request import Request, Rollback, StrPath
from gpubuild.doctor.package import Package
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.distributions import unmet
from gpubuild.inspect.machine import Machine
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import OBTAINED, describe_toolkit
from gpubuild.install.journal import State, read_changes
from gpubuild.install.provenance import Installed, Provenance
from gpubuild.install.rollback import unfinished_changes
from gpubuild.install.stage import record_hash
from gpubuild.plan.context import SelectContextImpl
from gpubuild.plan.toolkit import object_to_version
from gpubuild.recipe import Recipe

_NEW_WHEEL = "rebuild the portable wheel with `gpubuild wheel`, and reinstall it"


def journal_findings(target: Target, python: StrPath | None) -> list[Finding]:
    findings = [
        Finding(
            Code.UNFINISHED_CHANGE,
            "error",
            ("the rollback of " if change.state in (State.UNDOING, State.UNDONE) else "")
            + f"{change} was interrupted",
            f"its journal is {change.folder}",
        ).fixed_by(Rollback(python=python))
        for change in unfinished_changes(target)
    ]
    return findings + [
        Finding(
            Code.JOURNAL_DAMAGED,
            "warning",
            f"{change} can no longer be undone",
            "gpubuild's record of the change is damaged, and so is the spare copy of the record",
            command_line("cache", "prune", "--backups", python=python) + "\nthis deletes every backup",
        )
        for change in read_changes(target.root)
        if change.heading is None and change.state == State.COMMITTED
    ]


def drift_findings(package: Package, python: StrPath | None) -> list[Finding]:
    """Return findings about what has changed since gpubuild built the package.

    If another distribution has files in the package's modules, the finding about that distribution comes
    first.
    """
    findings = _drift(package, package.built, python) if package.built else []
    if package.overlap is None:
        return findings
    # The other distribution is an error only if it has damaged gpubuild's copy.
    severity: Severity = "warning" if package.installed else "info"
    if any(finding.code == Code.FILES_CHANGED for finding in findings):
        severity = "error"
    overlap = replace(package.overlap, severity=severity)
    return [overlap, *(without_refused_build(finding, [package]) for finding in findings)]


def without_refused_build(finding: Finding, packages: Iterable[Package]) -> Finding:
    """Return the finding, with its automatic fix removed if that fix would fail.

    A fix that builds the package fails while another distribution has files in the package's modules. In that
    case, the returned finding has a remedy that tells the user how to resolve that conflict.
    """
    for package in packages:
        if (
            package.overlap
            and isinstance(finding.fix, Request)
            and finding.fix.package == package.recipe.name
        ):
            return replace(finding, fix=None, remedy=package.overlap.remedy)
    return finding


def _drift(package: Package, built: Provenance, python: StrPath | None) -> list[Finding]:
    recipe, copies = package.recipe, package.survey.copies
    if package.installed:
        findings = [*file_drift(recipe, package.installed, copies), *_surrounding_drift(package, built)]
        if not built.portable:
            findings += _known_defects(package, built, "")
    elif others := [str(copy) for copy in copies if copy.place == "environment"]:
        summary = f"the {recipe.title} that gpubuild installed has been replaced"
        findings = [Finding(Code.FILES_CHANGED, "error", summary, "\n".join(others))]
    else:
        findings = [
            Finding(Code.UNINSTALLED, "info", f"the {recipe.title} that gpubuild installed has been removed")
        ]
    repair = package.repair(python)
    try:
        recipe.select(
            SelectContextImpl(package.survey, package.variant.options, repair, package.variant.options)
        )
        findings = [
            finding if finding.code == Code.DRIVER_CHANGED else finding.fixed_by(repair)
            for finding in findings
        ]
    except GpubuildError as refusal:
        # A rebuild would be refused, so give the remedy for that refusal instead.
        findings = [replace(finding, remedy=refusal.finding.remedy) for finding in findings]
    if package.installed and built.portable:
        findings += _known_defects(package, built, _NEW_WHEEL)
        findings += filter(
            None, [missing_dependencies_of_wheel(recipe.title, package.installed, package.survey.machine)]
        )
    return findings + (shadows(recipe, copies) if package.installed else [])


def _known_defects(package: Package, built: Provenance, remedy: str) -> list[Finding]:
    defects = package.variant.defects_without(built.patches)
    summary = f"an older gpubuild built this {package.recipe.title}, which has bugs that a new build fixes"
    return [Finding(Code.KNOWN_DEFECTS, "warning", summary, "\n".join(defects), remedy)] if defects else []


def missing_dependencies_of_wheel(title: str, installed: Installed, machine: Machine) -> Finding | None:
    """Return an error if a portable wheel's dependencies are missing.

    The remedy uses the tool that installed the wheel, because that tool manages the dependencies.
    """
    missing = unmet(map(str, installed.distribution.requirements()), machine.distributions, machine.target)
    if not missing:
        return None
    installed_by_uv = installed.distribution.read("INSTALLER").strip() == "uv"
    python = str(machine.target.python)
    command = (
        ["uv", "pip", "install", "--python", python]
        if installed_by_uv
        else ["pip", "--python", python, "install"]
    )
    return replace(_unmet_requirements(title, missing), remedy=shell.join([*command, *missing]))


def _unmet_requirements(title: str, missing: Iterable[str]) -> Finding:
    summary = f"packages that {title} needs are missing or have the wrong version: {', '.join(missing)}"
    return Finding(Code.PYTHON_DEPS_INCOMPATIBLE, "error", summary)


def file_drift(recipe: Recipe, installed: Installed, copies: Iterable[Copy]) -> list[Finding]:
    """Return errors if the package's files have changed, or if the environment has another copy."""
    findings = []
    if changed := _changed_files(recipe, installed):
        findings.append(
            Finding(Code.FILES_CHANGED, "error", f"files of {recipe.title} have changed", first_few(changed))
        )
    ours = installed.distribution.metadata
    if others := [copy for copy in copies if copy.place == "environment" and copy.location != ours]:
        summary = f"another copy of {recipe.title} has been installed beside gpubuild's"
        findings.append(Finding(Code.CONFLICTING_COPY, "error", summary, "\n".join(map(str, others))))
    return findings


def _surrounding_drift(package: Package, built: Provenance) -> list[Finding]:
    """Report changes to what the package was built against: dependencies, Python, toolkit and driver."""
    recipe, machine, findings = package.recipe, package.survey.machine, []

    def note(code: str, severity: Severity, summary: str, evidence: str = "") -> None:
        findings.append(Finding(code, severity, summary, evidence))

    if not built.portable and (
        missing := unmet(package.variant.requires, machine.distributions, machine.target)
    ):
        findings.append(_unmet_requirements(recipe.title, missing))
    numpy = machine.distributions.get("numpy")
    if numpy and built.numpy and recipe.compiles and not is_compatible(built.numpy, numpy.version):
        summary = f"{recipe.title} was built with NumPy {built.numpy}, but {numpy.version} is installed"
        note(Code.NUMPY_MISMATCH, "warning" if numpy.version[:2] == built.numpy[:2] else "error", summary)
    if machine.target.full_version != built.python and not built.portable:
        summary = (
            f"{recipe.title} was built for Python {built.python}, but this is {machine.target.full_version}"
        )
        note(
            Code.PYTHON_CHANGED,
            "info" if built.python.startswith(machine.target.short_version + ".") else "error",
            summary,
        )

    if not built.cuda:
        if machine.driver.gpus and package.survey.needs:
            note(
                Code.TOOLKIT_CHANGED,
                "warning",
                f"{recipe.title} was built without CUDA, but this machine now has a GPU",
            )
        return findings
    if built.portable:
        return findings + _driver_drift(package, built, has_nvcc=False)
    root = built.toolkit_root(machine.target)
    assert root
    # Older versions of gpubuild recorded only absolute paths. After the environment is moved or copied, those
    # paths still point to the original location.
    if (
        root not in (own := built.folders_used(machine.target))
        and not built.environment
        and any(map(os.path.isdir, own))
    ):
        summary = "the environment has been moved or copied since the build"
        note(
            Code.TOOLKIT_CHANGED,
            "warning" if root.exists() else "error",
            summary,
            f"the build's toolkit was in {root}",
        )
        return findings
    found_by = OBTAINED if root.parent == machine.target.own_folder else "the build"
    toolkit = describe_toolkit(root, found_by, package.survey.needs)
    is_same = built.used_cuda(toolkit.version)
    if not is_same or toolkit.faults:
        now = f"that folder now holds CUDA {toolkit.version}" if toolkit.version else "it is gone"
        evidence = "it " + " and ".join(toolkit.faults) if is_same else now
        note(Code.TOOLKIT_CHANGED, "error", f"the CUDA {built.cuda} toolkit in {root} has changed", evidence)

    return findings + _driver_drift(package, built, has_nvcc=toolkit.nvcc is not None)


def _driver_drift(package: Package, built: Provenance, *, has_nvcc: bool) -> list[Finding]:
    version, driver = CudaVersion.parse(built.cuda), package.survey.machine.driver.version
    if version and (objection := object_to_version(version, package.survey, has_nvcc=has_nvcc)):
        summary = f"the build's CUDA {version} {objection.reason}"
        return [Finding(objection.code, "error", summary, objection.evidence)]
    if built.driver and str(driver) != built.driver:
        now = f"now supports {driver}" if driver else "there is no driver now"
        summary = f"the driver supported CUDA {built.driver} at build time, but {now}"
        return [Finding(Code.DRIVER_CHANGED, "info", summary)]
    return []


def shadows(recipe: Recipe, copies: tuple[Copy, ...]) -> list[Finding]:
    """Return a finding for each copy of the package that is outside the environment.

    The finding is an error if Python imports that copy, and only information otherwise.
    """
    findings = []
    for copy in copies:
        if copy.place == "environment":
            continue
        code = Code.SOURCE_DIR_SHADOWS_INSTALL if copy.place == "current folder" else Code.OTHER_COPY_WINS
        if copy.wins:
            summary = f"Python imports another copy of {recipe.title}"
            findings.append(Finding(code, "error", summary, str(copy), copy.how_to_remove()))
        else:
            summary = f"there is another copy of {recipe.title}, which Python does not import"
            findings.append(Finding(Code.OTHER_COPY, "info", summary, str(copy), copy.how_to_remove()))
    return findings


def _changed_files(recipe: Recipe, installed: Installed) -> list[str]:
    site, changed = installed.distribution.metadata.parent, []
    hashes = {
        Path(os.path.normpath(site / name)): hashed for name, hashed, _ in installed.distribution.record()
    }
    for path, hashed in hashes.items():
        if path.suffix == ".pyc":
            continue
        if not (os.path.isfile(path) or (os.path.islink(path) and not hashed)):
            changed.append(f"{path} is missing")
        elif hashed and record_hash(path) != hashed:
            changed.append(f"{path} differs")
    for module in recipe.modules:
        unlisted = [path for _, path in fs.walk(site / module) if path not in hashes]
        changed += [f"{path} was added" for path in unlisted if os.path.isfile(path)]
    return changed
