"""Defines `Finding`, which is one error, warning or piece of information that gpubuild reports."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

from gpubuild.core import shell

Severity = Literal["error", "warning", "info"]
_FEW = 5
_SEVERITIES = ("error", "warning", "info")


class Fix(Protocol):
    """An action with which gpubuild can fix a finding's problem: a `Request`, a `Rollback` or a `Supply`."""

    def argv(self) -> list[str]:
        """Return the arguments of the gpubuild command that applies this fix."""


@dataclass(frozen=True)
class Finding:
    """What happened (`summary`), how gpubuild knows (`evidence`), and what to do (`remedy`)."""

    code: str
    severity: Severity
    summary: str
    evidence: str = ""
    remedy: str = ""
    # The request that fixes the problem, if gpubuild can. The remedy then starts with its command.
    fix: Fix | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        # A member of `Code` becomes a plain string, which is what the API and the JSON promise.
        object.__setattr__(self, "code", str(self.code))

    def as_json(self) -> dict[str, str]:
        """Return the finding as --json prints it."""
        return {key: getattr(self, key) for key in ("code", "severity", "summary", "evidence", "remedy")}

    def fixed_by(self, fix: Fix) -> Finding:
        """Return a copy of the finding with `fix` added. The remedy then starts with the fix's command."""
        return replace(self, fix=fix, remedy=f"{command_line(*fix.argv())}\n{self.remedy}".strip())


def command_line(*words: str | Path, python: str | os.PathLike[str] | None = None) -> str:
    """Return a gpubuild command, quoted so that it can be pasted into a shell."""
    return shell.join(["gpubuild", *words, *(["--python", str(python)] if python else [])])


def main_cause_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings by severity, errors first, and drop duplicates. The sort is stable."""
    return sorted(dict.fromkeys(findings), key=lambda finding: _SEVERITIES.index(finding.severity))


def first_few(items: Sequence[str], separator: str = "\n") -> str:
    """Join the first few items, and say how many more there are."""
    rest = len(items) - _FEW
    return separator.join([*items[:_FEW], f"and {rest} more"] if rest > 0 else items)


def and_list(items: Iterable[str]) -> str:
    """Join the items as in a sentence: "a, b and c"."""
    words = list(items)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spelling_hint(word: str, known: Iterable[str]) -> str:
    """Return the remedy for an unknown name.

    The remedy suggests the most similar known name. If no known name is similar, it lists every known name.
    """
    by_folded = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_folded, n=1)
    close = close or [name for name in by_folded if name in word.lower()]
    if close:
        return f"did you mean {by_folded[close[0]]}?"
    return "use one of " + ", ".join(by_folded.values())
