"""`gpubuild doctor`: examines the machine and every package in the target. Changes nothing."""

from __future__ import annotations

import functools
import glob
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from gpubuild.cli.output import Console, Step
from gpubuild.core import cuda
from gpubuild.core.findings import Finding, main_cause_first
from gpubuild.core.request import command_line
from gpubuild.doctor.context import Examination
from gpubuild.doctor.drift import drift_findings, shadows
from gpubuild.explain.catalogue import load_catalogue
from gpubuild.inspect.copies import usual_winner
from gpubuild.inspect.machine import Machine, inspect_for_each
from gpubuild.inspect.target import Target
from gpubuild.install.provenance import find_installed, last_built, needs_here
from gpubuild.install.rollback import journal_findings
from gpubuild.recipe import Recipe
from gpubuild.registry import load_recipe, recipe_names
from gpubuild.runtime.tasks import Tasks

# The kernel's side of the driver.
_DEVICE_NODES = ("/dev/nvidia[0-9]*", "/dev/nvidiactl")


@dataclass(frozen=True)
class PackageReport:
    recipe: Recipe
    facts: Machine
    findings: tuple[Finding, ...]
    observations: tuple[str, ...] = ()


@dataclass(frozen=True)
class Diagnosis:
    packages: tuple[PackageReport, ...]
    findings: tuple[Finding, ...]

    @property
    def facts(self) -> Machine:
        """The machine, with its toolkits as the most demanding recipe sees them."""
        return _most_demanding(self.packages).facts


def diagnose(target: Target, python: str | None, console: Console) -> Diagnosis:
    recipes = list(map(load_recipe, recipe_names()))
    with tempfile.TemporaryDirectory(prefix="gpubuild-") as scratch, console.step("doctor") as step:
        step.progress("examining")
        facts = inspect_for_each(target, [(recipe.names, needs_here(target, recipe)) for recipe in recipes])
        with Tasks() as tasks:
            examined = [
                tasks.start(
                    functools.partial(_examine, recipe, own, python, Path(scratch, recipe.name), step)
                )
                for recipe, own in zip(recipes, facts, strict=True)
            ]
    packages = tuple(future.result() for future in examined)
    findings = [*journal_findings(target, python), *_of_the_driver(facts[0])]
    # A fault of the driver is met again by each package.
    told = {finding.code for finding in findings}
    findings += [finding for package in packages for finding in package.findings if finding.code not in told]
    if not any(usual_winner(package.facts.copies) for package in packages):
        findings.append(_nothing_installed(packages, python))
    return Diagnosis(packages, tuple(main_cause_first(findings)))


def _most_demanding(packages: tuple[PackageReport, ...]) -> PackageReport:
    return max(packages, key=lambda package: package.facts.needs.nvcc)


def _of_the_driver(facts: Machine) -> list[Finding]:
    """To have no GPU is no error. To have one that cannot be reached is."""
    driver = facts.driver
    nodes = [node for pattern in _DEVICE_NODES for node in glob.glob(pattern)]
    unreachable = nodes and (driver.library is None or driver.status == cuda.STATUS_STUB)
    broken = driver.library and driver.status not in (0, cuda.STATUS_NO_DEVICE, cuda.STATUS_STUB)
    finding = driver.why_no_gpu("error" if unreachable or broken else "info")
    return [replace(finding, remedy=load_catalogue().kinds[finding.code].remedy)] if finding else []


def _examine(recipe: Recipe, facts: Machine, python: str | None, scratch: Path, step: Step) -> PackageReport:
    target, winner = facts.target, usual_winner(facts.copies)
    installed, built = find_installed(target, recipe), last_built(target, recipe)
    build = command_line(*(built.words if built else recipe.repair_words(facts, winner)), python=python)
    findings = drift_findings(recipe, facts, python)
    if not installed:
        findings += _of_foreign_copies(recipe, facts, build)
    if winner is None:
        return PackageReport(recipe, facts, tuple(findings))

    scratch.mkdir()
    settings = installed.provenance.settings if installed and winner.place == "environment" else None
    examination = Examination(recipe, facts, winner, settings, build, python, scratch, step)
    recipe.examine(examination)
    # The build's own record shows the cause, and the examination meets its effects; but where that knows
    # that a rebuild is not enough, its advice stands.
    own_advice = {each.code for each in examination.findings if not each.remedy.startswith(build)}
    findings = [finding for finding in findings if finding.code not in own_advice]
    known = {finding.code for finding in findings if finding.severity == "error"}
    findings += [finding for finding in examination.findings if finding.code not in known]
    if sys.platform != "linux":
        findings = [replace(each, remedy=_without_builds(each.remedy, build)) for each in findings]
    return PackageReport(recipe, facts, tuple(findings), tuple(examination.observations))


def _without_builds(remedy: str, build: str) -> str:
    return remedy.replace(build, f"on Linux or in WSL 2, where gpubuild builds: {build}")


def _of_foreign_copies(recipe: Recipe, facts: Machine, build: str) -> list[Finding]:
    inside = [copy for copy in facts.copies if copy.place == "environment" and copy.code]
    # With none in the environment, a copy in the user site or a parent is simply the installed one.
    findings = shadows(recipe, tuple(c for c in facts.copies if inside or c.place == "current folder"))
    if len(inside) > 1:
        summary = f"the environment holds {len(inside)} copies of {recipe.title}"
        findings.append(Finding("conflicting-copy", "warning", summary, "\n".join(map(str, inside)), build))
    return findings


def _nothing_installed(packages: tuple[PackageReport, ...], python: str | None) -> Finding:
    usual = _most_demanding(packages)
    build = command_line(*usual.recipe.repair_words(usual.facts, None), python=python)
    titles = ", ".join(package.recipe.title for package in packages)
    finding = load_catalogue().kinds["not-installed-in-this-env"].finding(f"looked for {titles}", build)
    return replace(
        finding, summary=f"none of gpubuild's packages is installed for {usual.facts.target.python}"
    )
