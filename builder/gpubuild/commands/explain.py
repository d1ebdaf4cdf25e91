"""Implements `explain`, which finds the cause of an error in a log."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

from gpubuild.commands.doctor import doctor
from gpubuild.commands.session import begin
from gpubuild.core.codes import Code
from gpubuild.core.errors import Exit, GpubuildError, UsageError
from gpubuild.core.findings import Finding
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import StrPath
from gpubuild.core.results import ExplainResult
from gpubuild.inspect.target import Target, find_target

_NO_CAUSE = (Code.ONLY_A_WRAPPER, Code.UNRECOGNISED)
_GIVE_WHOLE_LOG = "or, if this is only the end of the output, give the whole output to `gpubuild explain`"
_UNRECOGNISED = Finding(
    Code.UNRECOGNISED,
    "warning",
    "gpubuild does not recognise any problem in this log",
    remedy="run `gpubuild doctor` in the environment that the log came from",
)


def explain(
    log: str | bytes | BinaryIO, *, python: StrPath | None = None, reporter: Reporter | None = None
) -> ExplainResult:
    """Find the causes of the error in a log, and return them as the result's `findings`.

    The result is `ok` if a cause was found.

    If `python` is given, or if the log came from the active environment, `doctor` also examines that
    environment. The problems that `doctor` finds are added as findings of severity "info". gpubuild never
    runs a program whose path it found in the log.
    """
    from gpubuild.explain.catalogue import load_catalogue
    from gpubuild.explain.logtext import blocks_of
    from gpubuild.explain.matching import causes_of, read
    from gpubuild.explain.origin import commands_in, origin_of
    from gpubuild.explain.patterns import Pattern
    from gpubuild.plan.remedies import advised

    with begin(ExplainResult(), reporter) as session:
        raw = log.encode(errors="replace") if isinstance(log, str) else log
        blocks = _require_text(blocks_of(io.BytesIO(raw) if isinstance(raw, bytes) else raw))
        catalogue = load_catalogue({recipe.name: recipe.folder for recipe in session.registry.all()})
        target = _target_at_hand(python)
        own_site = [Pattern(re.escape(str(target.purelib).lower()))] if target else []
        found = read(catalogue, blocks, own_site)

        origin = origin_of(catalogue, found.seen)
        session.result = replace(session.result, origin=origin)
        if str(origin):
            session.monitor.say("log", f"seems to come from a machine with {origin}")
        already_run = commands_in(catalogue, found.seen)
        causes = [
            advised(cause, origin, catalogue, session.registry, already_run)
            for cause in causes_of(catalogue, found)
        ]
        if causes and causes[0].code == Code.ONLY_A_WRAPPER and not found.traceback:
            causes[0] = replace(causes[0], remedy=f"{causes[0].remedy}\n{_GIVE_WHOLE_LOG}")
        session.note(*causes or [_UNRECOGNISED])
        if session.result.findings[0].code in _NO_CAUSE:
            session.result = replace(session.result, exit_code=Exit.PROBLEM)
        if target and (python or own_site[0] in found.seen):
            session.monitor.say("doctor", f"examining {target.root}")
            session.note(*_found_by_doctor(target))
    return session.result


def _target_at_hand(python: StrPath | None) -> Target | None:
    try:
        return find_target(python)
    except GpubuildError:
        if python:
            raise
        return None


def _found_by_doctor(target: Target) -> Iterator[Finding]:
    """Yield doctor's errors and warnings.

    Their severity is lowered to "info", because they may be unrelated to the log.
    """
    for finding in doctor(python=target.python).findings:
        if finding.severity != "info":
            yield replace(finding, severity="info", summary=f"doctor also finds: {finding.summary}")


def _require_text(blocks: Iterable[str]) -> Iterator[str]:
    """Yield each block unchanged. After the last block, raise if the whole log was blank."""
    is_empty = True
    for block in blocks:
        is_empty = is_empty and not block.strip()
        yield block
    if is_empty:
        remedy = "errors are printed to stderr, so pipe both streams: `COMMAND 2>&1 | gpubuild explain -`"
        raise UsageError(Code.LOG_EMPTY, "the log is empty", remedy=remedy)
