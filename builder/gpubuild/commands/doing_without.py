"""Goes on without an option that nobody asked for, where the parts of CUDA that it needs cannot be had."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from gpubuild.commands.pipeline import Run
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.install.provenance import last_built

T = TypeVar("T")

_NO_TOOLKIT = (Code.CUDA_HEADERS_MISSING, Code.TOOLKIT_UNOBTAINABLE, Code.DOWNLOAD_FAILED)


def with_all_that_can_be_had(run: Run, attempt: Callable[[Run], T]) -> T:
    try:
        return attempt(run)
    except UnsupportedError as failure:
        if failure.finding.code not in _NO_TOOLKIT or not (names := _dispensable(run)):
            raise
        first = failure
    request = replace(run.request, options={**run.request.options, **dict.fromkeys(names, False)})
    (run.work / "again").mkdir()
    try:
        result = attempt(replace(run, request=request, work=run.work / "again"))
    except UnsupportedError as failure:
        if failure.finding.code in _NO_TOOLKIT:
            raise first from None
        raise
    found, flags = first.finding, " ".join(f"--{name}" for name in names)
    summary = f"{' and '.join(names)} is left out, since {found.summary}"
    remedy = f"to have it, add {flags}, with a toolkit or a network that has what it needs"
    run.session.note(Finding(Code.TOOLKIT_PART_MISSING, "warning", summary, found.evidence, remedy))
    return result


def _dispensable(run: Run) -> list[str]:
    """What the last build here had is never taken away."""
    recipe = run.session.registry.get(run.request.package)
    previous = last_built(run.target, recipe.name, recipe.distribution)
    settled = {*run.request.options, *(previous.settings if previous else ())}
    return [
        name for name, each in recipe.options.public().items() if each.dispensable and name not in settled
    ]
