"""Runs `sync` in a uv project.

If the project has no environment, this module creates one, and asks uv to install the packages that gpubuild
does not build.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding, first_few
from gpubuild.core.request import Request
from gpubuild.core.results import SyncResult
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.project import Project, find_project
from gpubuild.inspect.target import Target, find_target, interpreter_in, uv_project_for_target
from gpubuild.pipeline.execute import plan_steps, run_builds
from gpubuild.pipeline.project import ProjectFiles
from gpubuild.pipeline.results import Session
from gpubuild.pipeline.run import Mode, open_run
from gpubuild.pipeline.venvs import NewVenv, is_free, new_venv, temporary_venv
from gpubuild.plan.dependencies import pinned_wheel, require_pin_matches
from gpubuild.plan.variant import Variant
from gpubuild.plan.wanted import wanted_packages
from gpubuild.platforms import host
from gpubuild.project.files import read_files
from gpubuild.runtime import probing, process
from gpubuild.runtime.monitor import Monitor

_TIMEOUT = 3600
# The files that uv adds to a venv: one hides the venv from git, and uv locks the other.
_UV_FILES = {".gitignore": "*\n", ".lock": ""}


@dataclass(frozen=True)
class Uv:
    project: Project
    monitor: Monitor
    offline: bool

    @property
    def program(self) -> str:
        """The path of uv. The uv on PATH is preferred, because it probably wrote the project's lock.

        If PATH has no uv, this is the uv that is installed as a dependency of gpubuild.
        """
        import uv

        return shutil.which("uv") or uv.find_uv_bin()

    def run(self, *arguments: str | Path) -> process.Completed:
        command = [self.program, *arguments, "--color", "never", *(["--offline"] if self.offline else [])]
        with self.monitor.step("uv") as step:
            env = probing.environment_without("VIRTUAL_ENV")
            return process.run(command, timeout=_TIMEOUT, env=env, cwd=self.project.folder, log=step.log)


def uv_for_target(requests: Sequence[Request], monitor: Monitor) -> Uv | None:
    """Return a `Uv` if the requests' target is, or will be, the environment of the current uv project."""
    pythons, project = {request.python for request in requests}, find_project()
    if any(request.create for request in requests) or not (project and project.uses_uv and len(pythons) == 1):
        return None
    is_default = pythons == {None} and uv_project_for_target()
    if is_default or find_target(*pythons).root == project.environment.resolve():
        return Uv(project, monitor, any(request.offline for request in requests))
    return None


def build_in_uv_project(
    session: Session[SyncResult], uv: Uv, requests: Sequence[Request], mode: Mode
) -> None:
    """Run the builds. If the project's environment is new or empty, let uv install the other packages."""
    installs = mode.changes_environment(requests) and all(request.install for request in requests)
    with _project_environment(session, uv, temporary=not installs) as temporary_folder:
        requests = [replace(request, python=temporary_folder or request.python) for request in requests]
        target = find_target(requests[0].python)
        installs_lock = bool(uv.project.lock) and _is_empty(target)
        # uv runs after the builds, unless the lock has wheels that the builds may need.
        wheels = [
            request for request in requests if _is_pinned_wheel(session, request, target) and installs_lock
        ]
        to_build = [request for request in requests if request not in wheels]
        built_names, wheel_names = (_distributions(session, group) for group in (to_build, wheels))
        if wheels and mode.dry_run:
            titles = [session.registry.get(request.package).title for request in wheels]
            session.monitor.say("uv", f"would install {' and '.join(titles)}")
            requests = to_build
        elif wheels and installs:
            _require_plannable(session, to_build, wheel_names)
            session.note(*_install_rest_of_lock(session, uv, built_names))
        if requests:
            run_builds(session, requests, mode, assume_installed=wheel_names)
        if installs and session.result.ok:
            session.note(
                *(_install_rest_of_lock(session, uv, built_names) if installs_lock and not wheels else ())
            )
            reported = {finding.code for finding in session.result.findings}
            findings = _check_lock(uv, _with_requirements(session, requests))
            session.note(*(finding for finding in findings if finding.code not in reported))


def _is_pinned_wheel(session: Session[SyncResult], request: Request, target: Target) -> bool:
    """Return whether the project pins a portable wheel. Raise if the request asks for another build."""
    recipe = session.registry.get(request.package)
    lines = read_files(request.requirement, request.constraint).for_python(target.full_version)
    pin = pinned_wheel(recipe, lines.get(recipe.distribution, []))
    if pin and request.install:
        require_pin_matches(pin, request, Variant(recipe, recipe.options.of(request), host.system()))
    return pin is not None


def _require_plannable(
    session: Session[SyncResult], requests: Sequence[Request], wheels: Collection[str]
) -> None:
    """Raise an error if any requested build is impossible.

    This is checked before uv installs anything, because gpubuild cannot undo uv's changes.
    """
    if requests:
        silent = Session(SyncResult(), Monitor(), session.registry, lambda _: None)
        with open_run(silent, requests[0], files=ProjectFiles(silent, requests)) as run:
            plan_steps(run, requests, Mode(dry_run=True), assume_installed=wheels)


def _distributions(session: Session[SyncResult], requests: Sequence[Request]) -> list[str]:
    return [session.registry.get(request.package).distribution for request in requests]


def _with_requirements(session: Session[SyncResult], requests: Sequence[Request]) -> set[str]:
    """Return the names of the distributions that gpubuild would build, and of their direct dependencies."""
    packages = wanted_packages(requests, session.registry, host.system())
    required = (Requirement(text).name for package in packages for text in package.variant.requires)
    return {*(package.recipe.distribution for package in packages), *map(canonicalize_name, required)}


@contextlib.contextmanager
def _project_environment(session: Session[SyncResult], uv: Uv, *, temporary: bool) -> Iterator[Path | None]:
    """Create the project's environment if it is missing, and yield None.

    If the `with` block fails, remove the new environment, unless a build has already changed it. If the
    environment is missing and `temporary` is true, create a temporary venv instead, and yield its folder.
    """
    folder = uv.project.environment

    def has_a_build() -> bool:
        return any(build.changed for build in session.result.builds)

    if interpreter_in(folder):
        yield None
    elif temporary:
        session.monitor.say("would make", str(folder))
        with temporary_venv() as venv:
            _set_up(venv, uv)
            yield venv.folder
    elif not is_free(folder):
        summary = f"the project's environment, {folder}, has no working Python"
        raise UnsupportedError(
            Code.PYTHON_UNUSABLE,
            summary,
            remedy="move that folder away\nor create the environment again with `uv venv`",
        )
    else:
        with new_venv(session, folder, is_worth_keeping=has_a_build) as venv:
            _set_up(venv, uv)
            session.monitor.say("created", str(folder))
            yield None


def _is_empty(target: Target) -> bool:
    return not set(visible_distributions(target)) - {"pip", "setuptools", "wheel"}


def _install_rest_of_lock(session: Session[SyncResult], uv: Uv, excluded: Sequence[str]) -> list[Finding]:
    """Have uv install every package in the lock except `excluded`. Return a warning if uv fails."""
    result = uv.run("sync", "--frozen", "--inexact", *(f"--no-install-package={name}" for name in excluded))
    session.result = replace(session.result, changed=True)
    if result.ok:
        session.monitor.say("uv", f"installed the rest of {uv.project.lock}")
        return []
    summary = "uv could not install the project's other packages"
    return [Finding(Code.UV_PROJECT_INCOMPLETE, "warning", summary, result.tail(3), "uv sync")]


def _check_lock(uv: Uv, needed: Collection[str]) -> list[Finding]:
    """Return findings that say whether the lock is out of date, and what `uv sync` would change now.

    gpubuild leaves it to the user to run `uv sync`, because gpubuild could not undo uv's changes.
    """
    if not uv.project.lock:
        summary = "the project's other packages were not checked, because it has no lock file"
        return [Finding(Code.UV_PROJECT_INCOMPLETE, "info", summary, remedy="uv sync --inexact")]
    findings = []
    if "needs to be updated" in uv.run("lock", "--check").output:
        summary = f"{uv.project.lock} is out of date, but the build used its versions"
        findings.append(Finding(Code.LOCK_OUT_OF_DATE, "warning", summary, remedy="uv lock && gpubuild sync"))
    result = uv.run("sync", "--frozen", "--check")
    changes = re.findall(r"(?m)^ ([-+]) ([\w.-]+)", result.output)
    if lost := [name for sign, name in changes if sign == "-" and name in needed]:
        remedy = (
            "if they belong to an extra, a group or a workspace member, "
            "run `uv sync` with --extra, --group or --all-packages\n"
            "or add the missing packages to the project with `uv add --no-sync`\n"
            "or use `uv sync --inexact`"
        )
        summary = f"a plain `uv sync` will remove or replace {', '.join(lost)}"
        findings.append(Finding(Code.UV_PROJECT_WILL_UNDO, "warning", summary, remedy=remedy))
    elif changes:
        summary = "other packages in the environment do not match the lock file"
        evidence = first_few([sign + name for sign, name in changes], ", ")
        findings.append(Finding(Code.UV_PROJECT_INCOMPLETE, "info", summary, evidence, "uv sync"))
    elif not result.ok:
        summary = "uv could not check whether the project's other packages match the lock file"
        findings.append(Finding(Code.UV_PROJECT_INCOMPLETE, "warning", summary, result.tail(3), "uv sync"))
    return findings


def _set_up(venv: NewVenv, uv: Uv) -> None:
    base = _python_for_project(uv)
    with uv.monitor.step("python") as step:
        venv.create(base, step)
    for name, text in _UV_FILES.items():
        if not fs.exists(venv.folder / name):
            with venv.recording(name):
                (venv.folder / name).write_text(text)


def _python_for_project(uv: Uv) -> Path:
    """Return the Python that uv chooses for the project."""
    summary = f"the project's environment, {uv.project.environment}, could not be made"
    remedy = "make it with `uv venv`"
    find = ("python", "find", "--system")
    result = uv.run(*find)
    if not result.ok:
        # Only `uv venv` downloads the Python that a project needs, and only if the user's settings allow it.
        with fs.temporary_folder() as scratch:
            result = uv.run("venv", scratch / "venv")
        if result.ok:
            result = uv.run(*find)
    # The output may also hold warnings.
    found = [line for line in result.output.splitlines() if os.path.isfile(line)]
    if not (result.ok and found):
        raise UnsupportedError(Code.PYTHON_NOT_FOUND, summary, result.tail(3), remedy)
    return Path(found[-1])
