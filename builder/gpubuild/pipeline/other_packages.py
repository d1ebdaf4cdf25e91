"""During `sync --create`, installs the project's requirements that have no gpubuild recipe.

These requirements are resolved before the builds, together with the dependencies of the built packages, so
that all packages agree on one NumPy version. They are installed after the builds, as one change in the
journal. A package that cannot be installed is reported in a warning, and does not stop the command.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename

from gpubuild.core.codes import Code
from gpubuild.core.errors import GpubuildError, NotOfferedError
from gpubuild.core.findings import Finding
from gpubuild.core.redact import hide_credentials_of
from gpubuild.core.shell import quote
from gpubuild.inspect.copies import PackageNames
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.install.apply import ChangeSet, apply
from gpubuild.install.journal import Heading
from gpubuild.install.stage import Stage
from gpubuild.obtain import git
from gpubuild.pipeline.install import now
from gpubuild.pipeline.results import add_downloads
from gpubuild.pipeline.run import Job, Mode, Run
from gpubuild.plan.steps import Build, Step
from gpubuild.project.model import PYTHON, Constraint, Role, source_of
from gpubuild.runtime import monitor

# The change's name in the journal.
_NAME = "project-requirements"
_TITLE = "the project's other requirements"


@dataclass
class OtherPackages:
    # The job whose index settings and constraints apply.
    job: Job
    lines: dict[str, list[Constraint]]
    # Exact versions of everything that comes from an index, the builds' dependencies included.
    pins: list[str] = field(default_factory=list)
    # Wheels of the packages that the project takes from a URL.
    wheels: list[Path] = field(default_factory=list)
    conda_only: list[Constraint] = field(default_factory=list)
    # One line for each package that cannot be installed, with the reason.
    failures: list[str] = field(default_factory=list)


def resolve(run: Run, steps: Sequence[Step]) -> OtherPackages:
    """Choose a version for each of the project's other requirements, and return the choices.

    A requirement that cannot be resolved together with the rest is left out, and is recorded in `failures`.
    """
    job, plans = (
        run.job_for(steps[-1].wanted),
        [step.candidates[0].plan for step in steps if isinstance(step, Build)],
    )
    built = {plan.recipe.distribution: plan.source.version for plan in plans}
    others = OtherPackages(job, run.project_files.lines_for(job.wanted.request, run.target))
    accepted = [text for plan in plans for text in plan.missing_requirements]

    def add(requirements: Sequence[tuple[str, str]]) -> None:
        """Add the requirements to `accepted` if they can be resolved together with the accepted ones.

        Otherwise split the list in two and try each half, until each failing requirement is found.
        """
        texts = [text for _, text in requirements]
        try:
            others.pins = resolver.resolve_for_project([*accepted, *texts], step, built)
            accepted.extend(texts)
        except NotOfferedError as error:
            if len(requirements) == 1:
                others.failures.append(_failure(others, requirements[0][0], error))
                return
            blamed = set(re.findall(r"[\w.-]*\w", error.finding.evidence))
            suspects = [pair for pair in requirements if pair[0] in blamed]
            if not 0 < len(suspects) < len(requirements):
                suspects = list(requirements[len(requirements) // 2 :])
            add([pair for pair in requirements if pair not in suspects])
            add(suspects)

    with run.session.monitor.step("project") as step:
        resolver = job.fetcher.project_resolver
        others.pins = job.fetcher.pins(accepted, step)
        if requirements := _requirements(others, {*built, PYTHON, "pip"}, step):
            add(requirements)
    return others


def install(run: Run, others: OtherPackages, mode: Mode) -> None:
    """Install the packages. With --dry-run, only list them. With --download-only, only download them."""
    session, fetcher = run.session, others.job.fetcher
    present = visible_distributions(run.target)
    pins = [pin for pin in others.pins if pin.partition("==")[0] not in present]
    if mode.dry_run:
        names = [*pins, *(wheel.name for wheel in others.wheels)]
        session.monitor.say("project", "would install " + (", ".join(names) or "nothing else"))
        session.note(*_findings(others, "would not be"))
        return
    wheels = list(others.wheels)
    with session.monitor.step("project") as step:
        for pin in pins:
            try:
                wheels.append(fetcher.wheel(pin, step))
            except GpubuildError as error:
                others.failures.append(_failure(others, pin.partition("==")[0], error))
        if mode.download_to is not None:
            files = fetcher.downloader.gather(Path(mode.download_to).absolute())
            add_downloads(others.job.session, files)
            step.summary = "gathered the files for the project's other requirements"
        elif wheels:
            _install_wheels(run, wheels)
            step.summary = "installed " + ", ".join(
                " ".join(map(str, parse_wheel_filename(wheel.name)[:2])) for wheel in wheels
            )
    session.note(*_findings(others, "were not"))


def _requirements(others: OtherPackages, provided: set[str], step: monitor.Step) -> list[tuple[str, str]]:
    """Return a (name, requirement) pair for each package to resolve. Record why any package is left out."""
    wanted = {
        name: [line for line in lines if line.role is Role.REQUIRED]
        for name, lines in others.lines.items()
        if name not in provided and any(line.role is Role.REQUIRED for line in lines)
    }
    from_conda = [name for name, lines in wanted.items() if all(line.is_conda for line in lines)]
    # The index may have an unrelated package with the name of one of conda's C libraries or programs.
    python_packages = others.job.fetcher.conda_forge.python_packages(
        [_conda_name(wanted[name][0]) for name in from_conda], step
    )
    requirements = []
    for name, lines in wanted.items():
        source = source_of(others.lines[name])
        extras = sorted({extra for line in lines for extra in line.extras})
        text = name + (f"[{','.join(extras)}]" if extras else "")
        if name in from_conda and _conda_name(lines[0]) not in python_packages:
            others.conda_only.append(lines[0])
        elif unread := [line for line in lines if line.problem]:
            others.failures += [f"{line}: {line.problem}" for line in unread]
        elif source is None:
            requirements.append((name, text))
        elif os.path.isdir(source.source):
            command = f"pip install -e {quote(source.source)}"
            others.failures.append(
                f"{source}: gpubuild does not run the project's own build; use `{command}`"
            )
        else:
            try:
                others.wheels.append(_wheel_from_address(others.job, others.lines[name], source.source, step))
                real_name = parse_wheel_filename(others.wheels[-1].name)[0]
                requirements.append(
                    (name, f"{real_name}{text.removeprefix(name)} @ {others.wheels[-1].as_uri()}")
                )
            except GpubuildError as error:
                others.failures.append(f"{source}: {error}")
    return requirements


def _conda_name(line: Constraint) -> str:
    name = re.match(r"[\w.-]+", line.text.rpartition("::")[2])
    return name[0].lower() if name else line.name


def _wheel_from_address(job: Job, lines: Sequence[Constraint], address: str, step: monitor.Step) -> Path:
    fetcher = job.fetcher
    hide_credentials_of(address)
    if git.is_address(address):
        folder = Path(tempfile.mkdtemp(dir=job.work), "clone")
        source = git.clone(address, folder, fetcher.downloader.index.offline, step)
    else:
        source = fetcher.downloader.file(address, None, step)
        fetcher.require_hash(lines, source)
    return source if source.suffix == ".whl" else fetcher.project_resolver.wheel_from(source, step)


def _failure(others: OtherPackages, name: str, error: GpubuildError) -> str:
    """Return one line that says why a package cannot be installed and, if possible, what to change."""
    lines = others.lines.get(name, [])
    others.wheels = [wheel for wheel in others.wheels if parse_wheel_filename(wheel.name)[0] != name]
    if advice := others.job.fetcher.advice_on(lines):
        return advice[0]
    # Keep uv's explanation, without the steps that only repeat the request.
    reason = re.search(
        r"Because (.*?)(?: and you require|, we can conclude)", " ".join(error.finding.evidence.split())
    )
    return f"{lines[0] if lines else name}: {reason[1] if reason else error}"


def _install_wheels(run: Run, wheels: Sequence[Path]) -> None:
    session, stage = run.session, Stage(run.target, run.work / "other-packages")
    for wheel in wheels:
        stage.add_wheel(wheel)
    heading = Heading(_NAME, _TITLE, now(), tuple(sorted(visible_distributions(run.target))), {})
    change = ChangeSet(heading, PackageNames(_NAME, ()), stage=stage)

    def record(_: object) -> None:
        session.result = replace(session.result, changed=True)

    session.note(*apply(run.target, change, run.work, session.monitor, lambda: None, record))


def _findings(others: OtherPackages, verb: str) -> list[Finding]:
    findings = []
    if others.failures:
        summary = f"some of the project's requirements {verb} installed"
        remedy = "correct those lines\nor try to install those packages with the new environment's pip"
        findings.append(
            Finding(Code.REQUIREMENTS_NOT_INSTALLED, "warning", summary, "\n".join(others.failures), remedy)
        )
    if others.conda_only:
        summary = (
            f"some of the project's conda packages {verb} installed, because they are not Python packages"
        )
        evidence = ", ".join(line.text for line in others.conda_only)
        remedy = "usually no action is needed; if you need one, install it with the system's package manager"
        findings.append(Finding(Code.REQUIREMENTS_NOT_INSTALLED, "info", summary, evidence, remedy))
    return findings
