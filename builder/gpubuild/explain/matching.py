"""Finds the causes of the error in a log, and the package that each cause is about."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from gpubuild.core.findings import Finding
from gpubuild.core.request import Request
from gpubuild.explain.catalogue import Catalogue, Kind, Rule
from gpubuild.explain.logtext import plain, without_prefix
from gpubuild.explain.patterns import Pattern, Sighting, first_sightings
from gpubuild.platforms import host

# A rule of this rank or less is only a guess.
_GUESS = 20
_MOST_CAUSES = 3
_SOME_PACKAGE = Pattern("-packages.[a-z]")
_TRACEBACK = "Traceback (most recent call last)"
_LONGEST_TRACEBACK = 1 << 16
_FRAME = re.compile(r"File .{0,400}?-packages[/\\]+(\w+)[^\n]*, line [0-9]")
_EXCEPTION = re.compile(r"^.{0,60}?\b[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_WARNING = re.compile(r"^(?!.*\berror:).*warning", re.IGNORECASE)
# Other packages call these libraries, so an error that is raised in one is blamed on its caller.
_CALLED_LIBRARIES = re.compile(
    "numpy|scipy|six|mako|markupsafe|pytools|decorator|platformdirs|typing_extensions"
    "|pip|setuptools|pkg_resources|_distutils_hack|wheel|Cython"
)


@dataclass(frozen=True)
class Cause:
    kind: Kind
    evidence: str
    # The name of the recipe whose package the cause concerns, if that is known.
    package: str | None


@dataclass(frozen=True)
class Log:
    """The results of searching a log: which patterns match, and the log's last traceback."""

    # The first place at which each pattern matches.
    seen: Mapping[Pattern, Sighting]
    # The text from the start of the last Python traceback, and the patterns that match in it.
    traceback: str
    seen_in_traceback: Mapping[Pattern, Sighting]

    @property
    def failing_package(self) -> str | None:
        """The innermost installed package in the last traceback, ignoring common libraries such as NumPy."""
        names = reversed(_FRAME.findall(self.traceback))
        return next((name for name in names if not _CALLED_LIBRARIES.fullmatch(name)), None)

    @property
    def exception(self) -> str:
        """The line that ends the last traceback."""
        frames = list(re.finditer(r"File .*, line [0-9].*\n", self.traceback))
        lines = _EXCEPTION.findall(self.traceback[frames[-1].end() :]) if frames else []
        # The frame's own source line may come first, as in `raise OSError(...)`.
        return next((without_prefix(line)[:300] for line in lines if "raise " not in line), "")


def read(catalogue: Catalogue, blocks: Iterable[str], more: Iterable[Pattern] = ()) -> Log:
    """Search the log's `blocks` for the catalogue's patterns and for the patterns in `more`."""
    patterns, traceback = catalogue.patterns | {_SOME_PACKAGE, *more}, ""

    def noting_tracebacks() -> Iterator[str]:
        nonlocal traceback
        for block in blocks:
            if (start := block.rfind(_TRACEBACK)) >= 0:
                traceback = block[start : start + _LONGEST_TRACEBACK]
            yield block

    seen = first_sightings(noting_tracebacks(), patterns)
    return Log(seen, traceback, first_sightings([traceback], seen))


def causes_of(catalogue: Catalogue, log: Log, own: str | None = None) -> list[Cause]:
    """Return the causes of the error in the log, with the main cause first.

    If the log is the output of a step that gpubuild ran, `own` is the name of that step's package. In that
    case, the low-ranked rules that only guess are not used.
    """
    mentioned = _mentioned(catalogue, log.seen)
    package, other_software = (own, None) if own else _blamed(catalogue, log, mentioned)
    fired = [
        (rule, sighting)
        for rule in catalogue.rules
        if (sighting := _fires(rule, log)) and _applies(rule, sighting, log, package, other_software)
        if not (own and rule.rank <= _GUESS)
    ]
    # The last traceback outranks a warning that was printed on the way to it.
    fired.sort(
        key=lambda pair: (
            _is_side_warning(pair[0], pair[1], log) and pair[0].rank > 0,
            -pair[0].rank,
            pair[1],
        )
    )
    causes: dict[str, Cause] = {}
    lines: list[str] = []
    for rule, sighting in fired:
        is_guess = rule.rank <= _GUESS or _is_side_warning(rule, sighting, log)
        if causes and (is_guess or any(sighting.line in line or line in sighting.line for line in lines)):
            continue
        lines.append(sighting.line)
        concerned = rule.package or package
        if not own:
            concerned = next(
                (name for name in mentioned if concerned in catalogue.stands_for[name]), concerned
            )
        kind = catalogue.kind_for(rule, concerned)
        causes.setdefault(kind.code, Cause(kind.as_guess() if is_guess else kind, sighting.line, concerned))
    if (
        other_software
        and log.exception
        and all(cause.kind.severity == "warning" for cause in causes.values())
    ):
        summary = f"the error was raised in {other_software}, which gpubuild does not build"
        return [Cause(replace(catalogue.kinds["other-software"], summary=summary), log.exception, None)]
    return list(causes.values())[:_MOST_CAUSES]


def cause_in(catalogue: Catalogue, output: str, own: Request) -> Finding | None:
    """Return a finding that explains why one of gpubuild's build steps failed, or None if no rule matches.

    `output` is the step's output, and `own` is the request that was being built.
    """
    for cause in causes_of(catalogue, read(catalogue, [plain(output)]), own.package):
        if cause.kind.severity == "error":
            is_own = cause.package in (None, own.package)
            build = own if is_own else replace(catalogue.builds[str(cause.package)], python=own.python)
            return cause.kind.on(host.system()).finding(cause.evidence, cause.kind.applied_to(build))
    return None


def _mentioned(catalogue: Catalogue, seen: Mapping[Pattern, Sighting]) -> dict[str, Sighting]:
    """Return the place where the log first mentions each package, by recipe name."""
    found = {name: [seen[p] for p in patterns if p in seen] for name, patterns in catalogue.mentions.items()}
    return {name: min(sightings) for name, sightings in found.items() if sightings}


def _blamed(
    catalogue: Catalogue, log: Log, mentioned: Mapping[str, Sighting]
) -> tuple[str | None, str | None]:
    """Return which package the log's error is about, as a pair (recipe name, other package's name).

    The first item is set if gpubuild has a recipe for the package. The second item is set if the error was
    raised in a package that has no recipe. Both items are None if the package is unknown.
    """
    if failing := log.failing_package:
        for text in (log.exception, failing):
            named = [
                name for name in mentioned if any(p.search(text.lower()) for p in catalogue.mentions[name])
            ]
            if named:
                return max(named, key=mentioned.__getitem__), None
        return None, failing
    # A package is mentioned before the packages that it imports, so the last one is nearest to the error.
    return max(mentioned, key=mentioned.__getitem__, default=None), None


def _applies(
    rule: Rule, sighting: Sighting, log: Log, package: str | None, other_software: str | None
) -> bool:
    if rule.kind.only_others:
        return package is None or rule.package is not None
    if not (rule.kind.any_package or rule.package):
        # A problem of the machine concerns every program.
        return True
    if other_software:
        # An error that one of our packages printed earlier may still be why the other package failed.
        return (
            rule.package is not None and not _is_in_traceback(rule, log) and not _WARNING.match(sighting.line)
        )
    return package is not None or _SOME_PACKAGE not in log.seen


def _is_side_warning(rule: Rule, sighting: Sighting, log: Log) -> bool:
    return bool(log.traceback and _WARNING.match(sighting.line)) and not _is_in_traceback(rule, log)


def _is_in_traceback(rule: Rule, log: Log) -> bool:
    return any(pattern in log.seen_in_traceback for pattern in rule.match)


def _fires(rule: Rule, log: Log) -> Sighting | None:
    if any(pattern in log.seen for pattern in rule.unless):
        return None
    if rule.needs and not any(pattern in log.seen for pattern in rule.needs):
        return None
    # Quote the traceback's line if there is one. The position in the whole log still breaks ties in rank.
    matches = [
        replace(log.seen[pattern], line=log.seen_in_traceback.get(pattern, log.seen[pattern]).line)
        for pattern in rule.match
        if pattern in (log.seen_in_traceback if _is_in_traceback(rule, log) else log.seen)
    ]
    return min(matches, default=None)
