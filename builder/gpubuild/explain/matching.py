"""Finds the causes in a log."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from gpubuild.core.findings import Finding
from gpubuild.core.request import Request
from gpubuild.explain.catalogue import Catalogue, Pattern, Rule
from gpubuild.explain.logtext import plain, without_prefix

_HINT = 20
_MOST_FINDINGS = 3
_AROUND = 150
_SOME_PACKAGE = Pattern("-packages.[a-z]")


@dataclass(frozen=True, order=True)
class _Sighting:
    block: int
    offset: int
    line: str


def explain(catalogue: Catalogue, blocks: Iterable[str], own: Request | None = None) -> list[Finding]:
    """Main cause first. For the output of one of our `own` steps, the build concerned is known, and hints
    are of no use."""
    seen = _first_sightings(blocks, catalogue.patterns | {_SOME_PACKAGE})
    mentioned = {
        name: seen[p] for name, patterns in catalogue.mentions.items() for p in patterns if p in seen
    }
    # A traceback ends in the package that failed.
    package = own.package if own else max(mentioned, key=mentioned.__getitem__, default=None)
    of_other_software = package is None and _SOME_PACKAGE in seen

    fired = [
        (rule, sighting)
        for rule in catalogue.rules
        if (sighting := _fires(rule, seen))
        and not (of_other_software and (rule.kind.any_package or rule.package))
        and not (own and rule.rank <= _HINT)
        and not (rule.kind.only_others and package)
    ]
    fired.sort(key=lambda each: (-each[0].rank, each[1]))
    findings: dict[str, Finding] = {}
    lines = set()
    for rule, sighting in fired:
        if findings and (rule.rank <= _HINT or sighting.line in lines):
            continue
        lines.add(sighting.line)
        build = catalogue.builds.get(rule.package or package or "")
        if own:
            build = replace(build, python=own.python) if build and build.package != own.package else own
        findings.setdefault(rule.kind.code, rule.kind.finding(sighting.line, build))
    return list(findings.values())[:_MOST_FINDINGS]


def cause_in(catalogue: Catalogue, output: str, build: Request) -> Finding | None:
    """The installation fault that explains one of our own steps' failing, if any does."""
    return next(
        (each for each in explain(catalogue, [plain(output)], build) if each.severity == "error"), None
    )


def _fires(rule: Rule, seen: Mapping[Pattern, _Sighting]) -> _Sighting | None:
    if any(pattern in seen for pattern in rule.unless):
        return None
    if rule.needs and not any(pattern in seen for pattern in rule.needs):
        return None
    return min((seen[pattern] for pattern in rule.match if pattern in seen), default=None)


def _first_sightings(blocks: Iterable[str], patterns: set[Pattern]) -> dict[Pattern, _Sighting]:
    seen = {}
    for number, block in enumerate(blocks):
        # The one letter whose lower case is longer, which would shift every offset.
        folded = block.replace("\u0130", "I").lower()
        for pattern in patterns:
            if pattern not in seen and (span := _search(pattern, folded)):
                start = max(folded.rfind("\n", 0, span[0]) + 1, span[0] - _AROUND)
                line = block[start : span[1] + _AROUND].partition("\n")[0]
                seen[pattern] = _Sighting(number, span[0], without_prefix(line))
    return seen


def _search(pattern: Pattern, text: str) -> tuple[int, int] | None:
    place = text.find(pattern.literal)
    match = pattern.regex.search(text, text.rfind("\n", 0, place) + 1) if place >= 0 else None
    return match.span() if match else None
