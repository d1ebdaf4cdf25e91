"""Runs several builds, each after those that it needs."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.commands.build import download_in, install_in, plan_in
from gpubuild.commands.creating import new_environment
from gpubuild.commands.session import Session, begin
from gpubuild.commands.uv_project import Uv, check, fill, is_empty, made_environment
from gpubuild.core.codes import Code
from gpubuild.core.errors import ConflictError, GpubuildError, UsageError
from gpubuild.core.findings import command_line, main_cause_first
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import BuildResult, SyncResult
from gpubuild.inspect.compilers import Compilers
from gpubuild.inspect.constraints import read_constraints
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.driver import Driver
from gpubuild.inspect.machine import Machine
from gpubuild.inspect.project import find_project
from gpubuild.inspect.target import find_target, only_own_environment_is_left, uv_project_in_charge
from gpubuild.plan.dependencies import (
    missing_requirements,
    pinned_wheel,
    require_pin_suits,
    within_constraints,
)
from gpubuild.plan.order import in_order
from gpubuild.plan.release import choose_release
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
            raise UsageError(
                Code.BAD_USAGE, "a package is asked for twice", remedy="give one request for each"
            )
        recipes = in_order([session.registry.get(name) for name in by_name])
        # Every request is checked before the first build starts.
        variants = [Variant(each, each.options.of(by_name[each.name]), host.system()) for each in recipes]
        uv = None if any(each.create for each in requests) else _uv_for(requests, session)
        if not uv:
            _require_project_environment(requests)
        installs = not dry_run and download_to is None and all(each.install for each in requests)
        with (
            made_environment(session, uv, temporary=not installs) if uv else contextlib.nullcontext() as made,
            new_environment(session, requests, temporary=not installs, gather_in=download_to),
        ):
            if made:
                by_name = {name: replace(each, python=made) for name, each in by_name.items()}
            builds = [(by_name[each.recipe.name], each) for each in variants]
            wheels = [each for request, each in builds if _is_pinned_wheel(request, each, session.created)]
            # uv fills an empty environment: after the builds, unless the lock has one of them as a wheel.
            fills = bool(uv and uv.can_sync and is_empty(find_target(builds[0][0].python)))
            built = [each.recipe.distribution for each in variants if each not in wheels]
            if uv and fills and wheels and installs:
                session.note(*fill(session, uv, built))
            elif fills and wheels and dry_run:
                session.monitor.say("uv", f"would install {' and '.join(w.recipe.title for w in wheels)}")
                builds = [pair for pair in builds if pair[1] not in wheels]
            _build_each(session, builds, dry_run, download_to)
            if uv and installs and session.result.ok:
                session.note(*(fill(session, uv, built) if fills and not wheels else ()))
                _note_what_uv_would_do(session, uv, variants)
    return session.result


def _uv_for(requests: Sequence[Request], session: Session[SyncResult]) -> Uv | None:
    """Where the target is, or is to be, the environment of the current folder's uv project."""
    pythons, project = {each.python for each in requests}, find_project()
    if not (project and project.uses_uv and len(pythons) == 1):
        return None
    is_its_own = (pythons == {None} and uv_project_in_charge()) or (
        find_target(*pythons).root == project.environment.resolve()
    )
    return Uv(project, session.monitor, any(each.offline for each in requests)) if is_its_own else None


def _require_project_environment(requests: Sequence[Request]) -> None:
    """Refuse to put a project's packages into gpubuild's own environment for lack of another."""
    project = find_project()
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


def _note_what_uv_would_do(session: Session[SyncResult], uv: Uv, variants: Sequence[Variant]) -> None:
    requirements = [Requirement(text).name for each in variants for text in each.requires]
    needed = {*(each.recipe.distribution for each in variants), *map(canonicalize_name, requirements)}
    said = {finding.code for finding in session.result.findings}
    session.note(*(finding for finding in check(uv, needed) if finding.code not in said))


def _is_pinned_wheel(request: Request, variant: Variant, created: Path | None) -> bool:
    """Any conflict with the project is refused here, before an earlier package has been changed."""
    if not request.constraint_files:
        return False
    target, recipe = find_target(created or request.python), variant.recipe
    constraints = read_constraints(request.constraint_files, target)
    machine = Machine(
        variant.system, target, visible_distributions(target), Driver(), Compilers(), host.resources()
    )
    try:
        if not request.source:
            variant = replace(variant, version=choose_release(variant, request, target, constraints).version)
        missing_requirements(variant, within_constraints(machine, recipe, constraints), constraints)
    except GpubuildError as error:
        if isinstance(error, ConflictError):
            raise
    if (pin := pinned_wheel(recipe, constraints)) and request.install:
        require_pin_suits(pin, request, variant)
    return pin is not None


def _build_each(
    session: Session[SyncResult],
    builds: Sequence[tuple[Request, Variant]],
    dry_run: bool,
    download_to: StrPath | None,
) -> None:
    alongside = [
        text for _, each in builds for text in replace(each, version=each.releases[0].version).requires
    ]
    for request, _ in builds:
        record = functools.partial(_record, session, session.result)
        own = session.part(BuildResult(package=request.package), record)
        if dry_run:
            plan_in(own, request, alongside)
        elif download_to is not None:
            download_in(own, request, download_to)
        else:
            install_in(own, request, alongside)
        if not own.result.ok:
            break


def _record(session: Session[SyncResult], earlier: SyncResult, latest: BuildResult) -> None:
    session.update(
        builds=(*earlier.builds, latest),
        findings=tuple(main_cause_first(dict.fromkeys((*earlier.findings, *latest.findings)))),
        changed=earlier.changed or latest.changed,
        unfinished=latest.unfinished,
        exit_code=latest.exit_code,
    )
