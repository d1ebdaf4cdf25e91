"""Unpacks a built wheel in scratch space, verifies it there, and installs it through the journal."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.numpy_abi import compatible_range
from gpubuild.core.redact import redact
from gpubuild.core.request import StrPath
from gpubuild.inspect.compilers import AUTO, obtained_compiler_folder
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit, obtained_folder
from gpubuild.install import access
from gpubuild.install.journal import Heading
from gpubuild.install.provenance import Provenance, storable_source
from gpubuild.install.rollback import recover, unfinished_changes
from gpubuild.pipeline.obtain import Inputs
from gpubuild.pipeline.results import Session
from gpubuild.pipeline.run import Job
from gpubuild.plan import view
from gpubuild.plan.plan import Plan
from gpubuild.plan.steps import Candidate

if TYPE_CHECKING:
    from gpubuild.build.wheel import Built


@contextlib.contextmanager
def changing(
    session: Session[Any], target: Target, break_system_packages: bool, *, dry_run: bool = False
) -> Iterator[None]:
    """Check that the environment may be changed, lock it, and undo any change left by a crash."""
    access.require_permission(target, break_system_packages)
    access.require_writable(target)
    if dry_run:
        yield
        return
    with access.locked(target, session.monitor):
        if not target.python.exists():
            summary = f"the environment in {target.root} was removed while gpubuild waited for it"
            remedy = "create the environment again, and repeat the command"
            raise UnsupportedError(Code.PYTHON_UNUSABLE, summary, remedy=remedy)
        try:
            for change in unfinished_changes(target):
                if abandoned := recover(target, change, session.monitor):
                    session.note(abandoned)
                else:
                    session.result = replace(session.result, changed=True)
            yield
        finally:
            if unfinished_changes(target):
                session.result = replace(session.result, changed=True, unfinished=True)


def require_replaceable(candidate: Candidate) -> None:
    """Raise if the package's installed copies cannot be removed, so that no build time is wasted."""
    from gpubuild.install.apply import require_removable

    if not candidate.is_installed:
        require_removable(candidate.plan.target, candidate.plan.recipe.names, candidate.plan.evicted_copies)


def stage_wheel(job: Job, inputs: Inputs, built: Built) -> None:
    """Unpack the built wheel into the staging folder, which already holds the new dependencies.

    Also write the recipe's `local_files` there. Those files refer to the folder that the toolkit is in now,
    which for a downloaded toolkit is still in the cache.
    """
    job.session.result = replace(job.session.result, cache="hit" if built.from_cache else "miss")
    job.session.note(*built.warnings)
    plan, stage = inputs.plan, inputs.stage
    stage.add_wheel(built.wheel)
    stage.write(plan.recipe.local_files(plan.recipe_context(inputs.toolkit, in_place=False)))


def verify_staged(job: Job, inputs: Inputs, built: Built) -> None:
    from gpubuild.build.verification import verify
    from gpubuild.build.verification_cache import record_of

    plan, toolkit, stage = inputs.plan, inputs.toolkit, inputs.stage
    record = record_of(built.key, plan, toolkit, job.run.cache)
    if not built.from_cache:
        fs.remove(record)
    job.session.note(*verify(plan, toolkit, stage.sites, job.work, job.monitor, staged=True, record=record))


def export(wheel: Path, folder: StrPath | None) -> Path:
    """Copy the wheel into `folder` and return the copy's path. If `folder` is None, return `wheel`."""
    if folder is None:
        return wheel
    os.makedirs(folder, exist_ok=True)
    fs.replace(shutil.copyfile(wheel, Path(folder, f".{wheel.name}.partial")), Path(folder, wheel.name))
    return Path(folder, wheel.name)


def install(job: Job, inputs: Inputs, built: Built) -> None:
    """Replace every copy of the package with the staged one. Undo the change if verification fails."""
    from gpubuild.build.verification import verify
    from gpubuild.install import conda_pins
    from gpubuild.install.apply import Applied, ChangeSet, apply
    from gpubuild.pipeline.advice import advice_after_install

    plan, toolkit, tool_folders = _with_final_folders(inputs.plan, inputs.toolkit)
    session, stage, recipe, target = job.session, inputs.stage, plan.recipe, plan.target
    provenance = provenance_of(plan, toolkit, built)
    stage.add_metadata(
        recipe.distribution, recipe.local_files(plan.recipe_context(toolkit)), provenance, built.suite
    )
    numpy_range = [compatible_range(provenance.numpy)] if provenance.numpy and recipe.compiles else []
    held = conda_pins.hold(stage, recipe.names, [*plan.variant.requires, *numpy_range])
    removed: list[Copy] = []

    def verify_in_place() -> None:
        session.note(*verify(plan, toolkit, target.sites, job.work, job.monitor, staged=False))

    def record(applied: Applied) -> None:
        removed.extend(applied.copies)
        session.result = replace(session.result, changed=True, installed="new", removed=applied.displaced)
        for copy in applied.copies:
            job.monitor.say("replaced", f"the old copy of {recipe.title}: {copy}")

    present = tuple(sorted({*visible_distributions(target), recipe.distribution}))
    heading = Heading(recipe.name, plan.title, provenance.time, present, provenance.as_json())
    change = ChangeSet(heading, recipe.names, plan.evicted_copies, stage, tool_folders)
    session.note(*apply(target, change, job.work, job.monitor, verify_in_place, record))
    session.note(*view.release_change(plan), *advice_after_install(plan, held, removed))


def now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %z")


def _with_final_folders(plan: Plan, toolkit: CudaToolkit) -> tuple[Plan, CudaToolkit, dict[Path, Path]]:
    """Choose the folders in the environment where a downloaded toolkit and compiler will be installed.

    They are installed in the environment so that they keep working after the cache is deleted. Return the
    plan and the toolkit with the new paths, and a mapping from each new folder to the cache folder that has
    its files.
    """
    folders, compiler = {}, plan.recipe_context(toolkit).host_compiler
    if toolkit != plan.toolkit.installed:
        destination = obtained_folder(plan.target, str(toolkit.version), plan.survey.needs)
        folders[destination], toolkit = toolkit.root, toolkit.moved_to(destination)
    if compiler and compiler.root:
        destination = obtained_compiler_folder(plan.target, compiler.major)
        if compiler.root != destination:
            folders[destination], plan = compiler.root, plan.with_compiler(compiler.moved_to(destination))
    return plan, toolkit, folders


def provenance_of(plan: Plan, toolkit: CudaToolkit, built: Built) -> Provenance:
    """Return the record of how the package was built, which is installed beside it."""
    host_compiler = plan.recipe_context(toolkit).host_compiler
    source, sha256 = None, None
    if plan.request.source:
        source, sha256 = storable_source(str(plan.request.source), plan.request.sha256, plan.source.sha256)
    rebuild = replace(
        plan.rebuild_request, source=source, sha256=sha256, python=None, create=None, python_version=None
    )
    return Provenance(
        version=plan.source.version,
        settings=plan.variant.options.stored(),
        words=[word if word == source else redact(word) for word in rebuild.argv()],
        requested_version=rebuild.version,
        source=source,
        archive_sha256=sha256,
        source_sha256=plan.source.sha256,
        patches=[patch.file for patch in plan.variant.patches],
        key=built.key,
        python=plan.target.full_version,
        numpy=built.numpy,
        driver=str(plan.machine.driver.version or "") or None,
        cuda=str(toolkit.version or ""),
        cuda_root=str(toolkit.root) if toolkit.version else "",
        compiler=built.compiler,
        time=now(),
        environment=str(plan.target.root),
        compiler_choice=str(plan.request.compiler or AUTO),
        compiler_root=str(host_compiler.root) if host_compiler and host_compiler.root else "",
    )
