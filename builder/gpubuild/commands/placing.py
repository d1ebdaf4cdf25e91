"""Where a build's toolkit and compiler will lie in the environment, and the record of that."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpubuild.commands.changing import now
from gpubuild.core.redact import redact
from gpubuild.inspect.compilers import AUTO, obtained_compiler_folder
from gpubuild.inspect.toolkits import CudaToolkit, obtained_folder
from gpubuild.install.provenance import Provenance, storable_source
from gpubuild.plan.plan import Plan

if TYPE_CHECKING:
    from gpubuild.build.wheel import Built


def placed(plan: Plan, toolkit: CudaToolkit) -> tuple[Plan, CudaToolkit, dict[Path, Path]]:
    """What was obtained for run time enters the environment, so that pruning the cache cannot break it.

    Returns both as they will be there, and each folder in the cache by its place in the environment.
    """
    folders, compiler = {}, plan.values(toolkit).host_compiler
    if toolkit != plan.toolkit.installed:
        home = obtained_folder(plan.target, str(toolkit.version), plan.survey.needs)
        folders[home], toolkit = toolkit.root, toolkit.moved_to(home)
    if (
        compiler
        and compiler.root
        and compiler.root != (home := obtained_compiler_folder(plan.target, compiler.major))
    ):
        folders[home], plan = compiler.root, plan.with_compiler(compiler.moved_to(home))
    return plan, toolkit, folders


def provenance_of(plan: Plan, toolkit: CudaToolkit, built: Built) -> Provenance:
    host_compiler = plan.values(toolkit).host_compiler
    source, sha256 = None, None
    if plan.request.source:
        source, sha256 = storable_source(str(plan.request.source), plan.request.sha256, plan.source.sha256)
    rebuild = replace(plan.again, source=source, sha256=sha256, python=None, create=None, python_version=None)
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
