"""Chooses a remedy for a problem that `explain` found, so that the remedy works on the log's machine."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from gpubuild.core.errors import GpubuildError
from gpubuild.core.findings import Finding
from gpubuild.core.request import Request
from gpubuild.core.results import Origin
from gpubuild.explain.catalogue import BUILD, Catalogue
from gpubuild.explain.matching import Cause
from gpubuild.plan.from_log import require_possible
from gpubuild.platforms import host
from gpubuild.platforms.system import System
from gpubuild.registry import Registry


def advised(
    cause: Cause, origin: Origin, catalogue: Catalogue, registry: Registry, already_run: Collection[str] = ()
) -> Finding:
    """Return the cause as a finding, with a remedy for the machine that the log came from.

    If the remedy is a build, several build commands are considered, and the first that is possible on that
    machine is suggested. `already_run` holds the commands that appear in the log. If it includes any of those
    build commands, the remedy is a manual fix or `gpubuild doctor` instead.
    """
    system = system_of(origin)
    kind = cause.kind.on(system)
    if cause.package is None or BUILD not in kind.remedy:
        return kind.finding(cause.evidence, None)
    usual = kind.applied_to(catalogue.builds[cause.package])
    plain = kind.applied_to(Request(cause.package))
    release = origin.versions.get(cause.package) if kind.keeps_release else None
    elsewhere = f"{cause.package}-env"
    tries = [
        replace(usual, version=release),
        usual,
        plain,
        replace(usual, create=elsewhere),
        replace(plain, create=elsewhere),
    ]
    refusals = []
    if any(str(request).lower() in already_run for request in tries):
        return replace(kind, remedy=kind.by_hand or "gpubuild doctor").finding(cause.evidence, None)
    for request in {str(request): request for request in tries}.values():
        try:
            require_possible(request, origin, system, registry)
        except GpubuildError as refusal:
            refusals.append(refusal.finding)
            continue
        if not request.create:
            return kind.finding(cause.evidence, request)
        why = f"(this makes a new environment, because {_reason(refusals[-1])})"
        remedy = kind.remedy.replace(BUILD, f"{replace(request, create=None).elsewhere()}\n{why}")
        return replace(kind.finding(cause.evidence, request), remedy=remedy)
    # Leave out the gpubuild commands and options that the refusal suggests, since they were tried above.
    ways = [
        line
        for line in refusals[-1].remedy.splitlines()
        if not re.search(r"gpubuild (?!doctor)|--[a-z]+(?<!--fix)\b", line)
    ]
    remedy = "\n".join(filter(None, [kind.by_hand or "\n".join(ways), f"({refusals[-1].summary})"]))
    return replace(kind, remedy=remedy).finding(cause.evidence, None)


def system_of(origin: Origin) -> System:
    """Return the operating system and processor of the machine that the log came from.

    If the log shows neither, return the system that gpubuild is running on.
    """
    if origin.system is None and not (origin.is_jetson or origin.machine):
        return host.system()
    return System(origin.system or "linux", origin.machine or "x86_64", "", origin.is_jetson, origin.is_wsl)


def _reason(refusal: Finding) -> str:
    return refusal.summary.partition(", and gpubuild")[0]
