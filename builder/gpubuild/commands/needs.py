"""Decides which of the packages that a recipe needs are built ahead of it."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.commands import pipeline
from gpubuild.commands.session import Session
from gpubuild.core.codes import Code
from gpubuild.core.request import Request
from gpubuild.core.results import BuildResult
from gpubuild.doctor.drift import drift_findings
from gpubuild.doctor.package import Package, find_packages
from gpubuild.install.overlaps import require_no_overlap
from gpubuild.plan.order import in_order
from gpubuild.platforms import host
from gpubuild.runtime.monitor import Monitor


def needed_builds(
    session: Session[BuildResult], request: Request, *, all_of_them: bool = False
) -> list[Request]:
    """Those that the recipe builds unasked, and in a new environment all. A sound build is left alone."""
    recipe, *needed = session.registry.with_needs(session.registry.get(request.package))
    options = recipe.first_builds(host.system())
    needed = [each for each in in_order(needed) if request.create or each.name in options]
    if not needed:
        return []
    # What would be refused is refused before anything has been built for it.
    quiet = session.part(BuildResult(package=request.package), lambda _: None)
    quiet.monitor = Monitor()
    with pipeline.started(quiet, request) as run:
        pipeline.decide(run)
    shared = replace(request, wheel_dir=None, force=False, test="none", require_gpu=False)
    requests = []
    for package in find_packages(run.target, needed):
        if all_of_them or not _will_do(package, request):
            name = package.recipe.name
            own = package.repair(None) if package.built else Request(name, options.get(name, {}))
            own_source = replace(shared, version=own.version, source=own.source, sha256=own.sha256)
            requests.append(replace(own_source, package=name, options=own.options))
    if requests and request.install and not all_of_them:
        require_no_overlap(run.target, recipe.names)
    return requests


def _will_do(package: Package, request: Request) -> bool:
    built = package.installed and package.installed.provenance
    if not built or (request.cuda_version and str(request.cuda_version) != built.cuda):
        return False
    if request.cuda_root and not built.cuda:
        return False
    faults = [
        each
        for each in drift_findings(package, None)
        if each.severity == "error" or each.code == Code.TOOLKIT_CHANGED
    ]
    return not faults
