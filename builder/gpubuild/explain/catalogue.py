"""The kinds of fault, and the rules that recognise them: rules.toml here, and one for each package.

`[kind.CODE]` has a `summary`, a `remedy` and perhaps a `severity`. `any_package` marks a kind that other
software meets too, and `only_others` one for logs that mention none of our packages.

In a remedy, {build} stands for the command that builds the package concerned, with any `cuda` and
`compiler`; and, given `keeps_release`, with the log's own version. Where no build is possible on the log's
machine, the remedy is `by_hand`. `on_windows` and `on_wsl` take its place on those systems. A package's file
may set any of these for a kind of another file, for the logs that concern that package.

`[[kind.CODE.rule]]`, in any of the files, fires when a line of a log fits one of its `match` patterns, some
line fits one of `with` (if given), and none fits `unless`. The highest `rank` is the main cause: root causes
are above the default of 50, and those of 20 or less are hints, shown only when there is nothing better. A
rule may have a summary, and any of the keys of a remedy, of its own.

Patterns are regular expressions, one to a line, in lower case, with no `|` outside brackets. A `'` stands for
any quoting, or none.

A package's file also has `options`, those of the build that mends it; `mentions`, which show that a log
concerns it; `version`, patterns whose last group takes that; and `stands_for`, the packages that its build
mends too. facts.toml has the patterns that tell of the machine.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import read_toml
from gpubuild.core.errors import GpubuildError
from gpubuild.core.findings import Finding, Fix, Severity, command_line
from gpubuild.core.request import Request
from gpubuild.explain.patterns import Pattern
from gpubuild.platforms.system import System

BUILD = "{build}"
_ADVICE = ("remedy", "on_windows", "on_wsl", "by_hand", "cuda", "compiler", "keeps_release")


@dataclass(frozen=True)
class Kind:
    code: str
    summary: str
    remedy: str
    severity: Severity = "error"
    any_package: bool = False
    only_others: bool = False
    on_windows: str = ""
    on_wsl: str = ""
    by_hand: str = ""
    cuda: str | None = None
    compiler: str | None = None
    keeps_release: bool = False

    def on(self, system: System) -> Kind:
        own = self.on_windows if system.is_windows else self.on_wsl if system.is_wsl else ""
        return replace(self, remedy=own or self.remedy, compiler=None if system.is_windows else self.compiler)

    def applied_to(self, build: Request) -> Request:
        return replace(
            build,
            cuda=self.cuda or build.cuda,
            compiler=self.compiler or build.compiler,
        )

    def advised_by(self, table: Mapping[str, Any]) -> Kind:
        """A remedy of its own ends the others' variants."""
        cleared = dict.fromkeys(("on_windows", "on_wsl") if "remedy" in table else (), "")
        return replace(
            self, **{**cleared, **{key: table[key] for key in ("summary", *_ADVICE) if key in table}}
        )

    def finding(self, evidence: str, build: Fix | None) -> Finding:
        command = command_line(*build.argv()) if build else command_line("doctor", "--fix")
        fix = build if self.remedy.startswith(BUILD) else None
        return Finding(
            self.code, self.severity, self.summary, evidence, self.remedy.replace(BUILD, command), fix
        )


@dataclass(frozen=True)
class Rule:
    kind: Kind
    rank: int
    match: tuple[Pattern, ...]
    needs: tuple[Pattern, ...]
    unless: tuple[Pattern, ...]
    # The recipe whose file it is in.
    package: str | None
    has_own_remedy: bool = False


@dataclass(frozen=True)
class Catalogue:
    kinds: Mapping[str, Kind]
    rules: tuple[Rule, ...]
    # By package.
    builds: Mapping[str, Request]
    mentions: Mapping[str, tuple[Pattern, ...]]
    stands_for: Mapping[str, Sequence[str]]
    # By package and code.
    advice: Mapping[tuple[str | None, str], Mapping[str, Any]]
    # Those of facts.toml, and each package's version.
    facts: Mapping[str, tuple[Pattern, ...]]
    # A warning for each file that was left out.
    problems: tuple[Finding, ...] = ()

    @property
    def patterns(self) -> set[Pattern]:
        groups = [
            *self.mentions.values(),
            *self.facts.values(),
            *((*rule.match, *rule.needs, *rule.unless) for rule in self.rules),
        ]
        return {pattern for group in groups for pattern in group}

    def patterns_of(self, package: str) -> set[Pattern]:
        rules = tuple(rule for rule in self.rules if rule.package == package)
        own = {package: self.mentions[package]}, {package: self.facts[package]}
        return replace(self, rules=rules, mentions=own[0], facts=own[1]).patterns

    def kind_for(self, rule: Rule, package: str | None) -> Kind:
        advice = {} if rule.has_own_remedy else self.advice.get((package, rule.kind.code), {})
        return rule.kind.advised_by(advice)


def load_catalogue(folders: Mapping[str, Path]) -> Catalogue:
    """`folders` has, by package, the place of its rules.toml. A bad file costs only its own rules."""
    files: dict[str | None, Mapping[str, Any]] = {None: read_toml(Path(__file__).with_name("rules.toml"))}
    problems = []
    for package, folder in folders.items():
        try:
            trial = {**files, package: read_toml(folder / "rules.toml")}
            # Compiling the patterns finds a bad one now.
            for pattern in _merged(trial).patterns_of(package):
                pattern.regex.search("")
            files = trial
        except (GpubuildError, KeyError, TypeError, AttributeError, re.error) as error:
            evidence = f"{folder / 'rules.toml'}: {type(error).__name__}: {error}"
            problems.append(
                Finding(Code.RECIPE_BROKEN, "warning", f"the rules for {package} cannot be used", evidence)
            )
    catalogue, facts = _merged(files), read_toml(Path(__file__).with_name("facts.toml"))
    of_machines = {name: _patterns(facts, name) for name in facts}
    return replace(catalogue, facts={**catalogue.facts, **of_machines}, problems=tuple(problems))


def _merged(files: Mapping[str | None, Mapping[str, Any]]) -> Catalogue:
    recipes = {package: file for package, file in files.items() if package}
    tables = [
        (package, code, table)
        for package, file in files.items()
        for code, table in file.get("kind", {}).items()
    ]
    kinds = {
        code: Kind(code, **{key: value for key, value in table.items() if key != "rule"})
        for _, code, table in tables
        if "summary" in table
    }
    return Catalogue(
        kinds=kinds,
        rules=tuple(
            _rule(kinds[code], each, package)
            for package, code, table in tables
            for each in table.get("rule", ())
        ),
        builds={name: Request(name, file.get("options", {})) for name, file in recipes.items()},
        mentions={name: _patterns(file, "mentions") for name, file in recipes.items()},
        stands_for={name: tuple(file.get("stands_for", ())) for name, file in recipes.items()},
        advice={(package, code): table for package, code, table in tables if "summary" not in table},
        facts={name: _patterns(file, "version") for name, file in recipes.items()},
    )


def _rule(kind: Kind, table: Mapping[str, Any], package: str | None) -> Rule:
    match, needs, unless = (_patterns(table, key) for key in ("match", "with", "unless"))
    return Rule(
        kind.advised_by(table), table.get("rank", 50), match, needs, unless, package, "remedy" in table
    )


def _patterns(table: Mapping[str, Any], key: str) -> tuple[Pattern, ...]:
    return tuple(map(Pattern, table.get(key, "").splitlines()))
