"""Names the cause of an error in a log."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

from gpubuild.commands.session import begin
from gpubuild.core.codes import Code
from gpubuild.core.errors import Exit, UsageError
from gpubuild.core.findings import Finding
from gpubuild.core.reporter import Reporter
from gpubuild.core.results import ExplainResult

_NO_CAUSE = (Code.ONLY_A_WRAPPER, Code.UNRECOGNISED)


def explain(log: str | bytes | BinaryIO, *, reporter: Reporter | None = None) -> ExplainResult:
    """The findings are the causes, the main one first. The result is `ok` if one was named."""
    from gpubuild.explain.catalogue import load_catalogue
    from gpubuild.explain.logtext import blocks_of
    from gpubuild.explain.matching import causes_of, read
    from gpubuild.explain.origin import origin_of
    from gpubuild.plan.remedies import advised

    with begin(ExplainResult(), reporter) as session:
        raw = log.encode(errors="replace") if isinstance(log, str) else log
        catalogue = load_catalogue({recipe.name: recipe.folder for recipe in session.registry.all()})
        seen = read(catalogue, _not_empty(blocks_of(io.BytesIO(raw) if isinstance(raw, bytes) else raw)))
        origin = origin_of(catalogue, seen)
        session.result = replace(session.result, origin=origin)
        if str(origin):
            session.monitor.say("log", f"from {origin}")
        causes = [advised(each, origin, catalogue, session.registry) for each in causes_of(catalogue, seen)]
        summary = "nothing in this log is a fault that gpubuild knows"
        causes = causes or [Finding(Code.UNRECOGNISED, "warning", summary, "", "gpubuild doctor")]
        session.note(*causes)
        if causes[0].code in _NO_CAUSE:
            session.result = replace(session.result, exit_code=Exit.PROBLEM)
    return session.result


def _not_empty(blocks: Iterable[str]) -> Iterator[str]:
    empty = True
    for block in blocks:
        empty = empty and not block.strip()
        yield block
    if empty:
        raise UsageError(
            Code.LOG_EMPTY,
            "the log is empty",
            remedy="errors go to stderr: COMMAND 2>&1 | gpubuild explain -",
        )
