"""`gpubuild doctor`: examines the machine and every package in the target. Changes nothing."""

from __future__ import annotations

import functools
import glob
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from gpubuild import cuda
from gpubuild.console import Console, Step
from gpubuild.diagnose.catalogue import load_catalogue
from gpubuild.diagnose.examination import Examination
from gpubuild.findings import Finding, main_cause_first
from gpubuild.inspect.copies import usual_winner
from gpubuild.inspect.facts import Facts, facts_for_each
from gpubuild.inspect.target import Target
from gpubuild.install.drift import drift_findings, shadows
from gpubuild.install.provenance import find_installed, last_built, needs_here
from gpubuild.install.rollback import journal_findings
from gpubuild.recipe import Recipe, load_recipe, recipe_names
from gpubuild.request import command_line
from gpubuild.tasks import Tasks

# The kernel's side of the driver.
_DEVICE_NODES = ("/dev/nvidia[0-9]*", "/dev/nvidiactl")


@dataclass(frozen=True)
class Patient:
    recipe: Recipe
    facts: Facts
    findings: tuple[Finding, ...]
    observations: tuple[str, ...] = ()


@dataclass(frozen=True)
class Diagnosis:
    patients: tuple[Patient, ...]
    findings: tuple[Finding, ...]

    @property
    def facts(self) -> Facts:
        """The machine, with its toolkits as the most demanding recipe sees them."""
        return _most_demanding(self.patients).facts


def diagnose(target: Target, python: str | None, console: Console) -> Diagnosis:
    recipes = list(map(load_recipe, recipe_names()))
    with tempfile.TemporaryDirectory(prefix="gpubuild-") as scratch, console.step("doctor") as step:
        step.progress("examining")
        facts = facts_for_each(target, [(recipe.footprint, needs_here(target, recipe)) for recipe in recipes])
        with Tasks() as tasks:
            examined = [
                tasks.start(
                    functools.partial(_examine, recipe, own, python, Path(scratch, recipe.name), step)
                )
                for recipe, own in zip(recipes, facts, strict=True)
            ]
    patients = tuple(future.result() for future in examined)
    findings = [*journal_findings(target, python), *_of_the_driver(facts[0])]
    # A fault of the driver is met again by each package.
    told = {finding.code for finding in findings}
    findings += [finding for patient in patients for finding in patient.findings if finding.code not in told]
    if not any(usual_winner(patient.facts.copies) for patient in patients):
        findings.append(_nothing_installed(patients, python))
    return Diagnosis(patients, tuple(main_cause_first(findings)))


def _most_demanding(patients: tuple[Patient, ...]) -> Patient:
    return max(patients, key=lambda patient: patient.facts.needs.nvcc)


def _of_the_driver(facts: Facts) -> list[Finding]:
    """To have no GPU is no error. To have one that cannot be reached is."""
    driver = facts.driver
    nodes = [node for pattern in _DEVICE_NODES for node in glob.glob(pattern)]
    unreachable = nodes and (driver.library is None or driver.status == cuda.STATUS_STUB)
    broken = driver.library and driver.status not in (0, cuda.STATUS_NO_DEVICE, cuda.STATUS_STUB)
    finding = driver.why_no_gpu("error" if unreachable or broken else "info")
    return [replace(finding, remedy=load_catalogue().kinds[finding.code].remedy)] if finding else []


def _examine(recipe: Recipe, facts: Facts, python: str | None, scratch: Path, step: Step) -> Patient:
    target, winner = facts.target, usual_winner(facts.copies)
    installed, built = find_installed(target, recipe), last_built(target, recipe)
    build = command_line(*(built.words if built else recipe.repair_words(facts, winner)), python=python)
    findings = drift_findings(recipe, facts, python)
    if not installed:
        findings += _of_foreign_copies(recipe, facts, build)
    if winner is None:
        return Patient(recipe, facts, tuple(findings))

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
    return Patient(recipe, facts, tuple(findings), tuple(examination.observations))


def _without_builds(remedy: str, build: str) -> str:
    return remedy.replace(build, f"on Linux or in WSL 2, where gpubuild builds: {build}")


def _of_foreign_copies(recipe: Recipe, facts: Facts, build: str) -> list[Finding]:
    inside = [copy for copy in facts.copies if copy.place == "environment" and copy.code]
    # With none in the environment, a copy in the user site or a parent is simply the installed one.
    findings = shadows(recipe, tuple(c for c in facts.copies if inside or c.place == "current folder"))
    if len(inside) > 1:
        summary = f"the environment holds {len(inside)} copies of {recipe.title}"
        findings.append(Finding("conflicting-copy", "warning", summary, "\n".join(map(str, inside)), build))
    return findings


def _nothing_installed(patients: tuple[Patient, ...], python: str | None) -> Finding:
    usual = _most_demanding(patients)
    build = command_line(*usual.recipe.repair_words(usual.facts, None), python=python)
    titles = ", ".join(patient.recipe.title for patient in patients)
    finding = load_catalogue().kinds["not-installed-in-this-env"].finding(f"looked for {titles}", build)
    return replace(
        finding, summary=f"none of gpubuild's packages is installed for {usual.facts.target.python}"
    )
