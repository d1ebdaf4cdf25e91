"""Loads the kinds of problem, and the rules that recognise them, from rules.toml here and in each recipe.

A table `[kind.CODE]` describes one kind of problem:

- `summary`, `remedy` and, optionally, `severity` become the finding.
- In a remedy, {build} stands for the command that builds the package concerned. The keys `cuda` and
  `compiler` add those options to the command, and `keeps_release` adds the version that the log shows.
- `by_hand` replaces the remedy if no build is possible on the log's machine. `on_windows`, `on_wsl` and
  `on_macos` replace it on those systems.
- `any_package` marks a problem that other software has too. It is not reported if other software failed.
- `only_others` marks a problem that is reported only for other software.

A recipe's file may set the remedy keys of a kind from another file, for the logs that concern its package.

A table `[[kind.CODE.rule]]` fires if a line of the log matches one of its `match` patterns, some line matches
one of its `with` patterns (if it has any), and no line matches `unless`. The rule with the highest `rank`
gives the main cause. The default rank is 50, and root causes have more. A rule of rank 20 or less is a guess:
it is shown only if there is nothing better, and is called a guess. A rule may have its own summary and remedy
keys.

Patterns are regular expressions, one on each line, in lower case, with no `|` outside brackets. A `'` stands
for any kind of quoting, or none.

A recipe's file also has these keys:

- `options`: the options of the build that fixes the package.
- `mentions`: patterns that show that a log concerns the package.
- `version`: patterns whose last group captures the package's version.
- `stands_for`: other packages that building this one fixes too.

facts.toml has the patterns that tell what kind of machine a log came from.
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
_ADVICE = ("remedy", "on_windows", "on_wsl", "on_macos", "by_hand", "cuda", "compiler", "keeps_release")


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
    on_macos: str = ""
    by_hand: str = ""
    cuda: str | None = None
    compiler: str | None = None
    keeps_release: bool = False

    def on(self, system: System) -> Kind:
        """Return a copy of this kind of problem, with the remedy that applies on `system`."""
        own = {"windows": self.on_windows, "darwin": self.on_macos}.get(
            system.name, self.on_wsl if system.is_wsl else ""
        )
        return replace(self, remedy=own or self.remedy, compiler=None if system.is_windows else self.compiler)

    def as_guess(self) -> Kind:
        """Return a copy of this kind of problem, with a summary that calls it a guess.

        An error becomes a warning. A warning is returned unchanged, because it does not claim to be the
        cause.
        """
        if self.severity == "warning":
            return self
        severity: Severity = "warning" if self.severity == "error" else self.severity
        return replace(self, severity=severity, summary=f"this is only a guess: {self.summary}")

    def applied_to(self, build: Request) -> Request:
        return replace(
            build,
            cuda=self.cuda or build.cuda,
            compiler=self.compiler or build.compiler,
        )

    def advised_by(self, table: Mapping[str, Any]) -> Kind:
        """Return a copy of this kind of problem, in which `table` overrides the summary and the remedy keys.

        If `table` has a `remedy`, the old remedies for particular systems, such as `on_windows`, are dropped.
        """
        cleared = dict.fromkeys(("on_windows", "on_wsl", "on_macos") if "remedy" in table else (), "")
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
    # The name of the recipe whose file has the rule.
    package: str | None
    has_own_remedy: bool = False


@dataclass(frozen=True)
class Catalogue:
    kinds: Mapping[str, Kind]
    rules: tuple[Rule, ...]
    # The next three are by recipe name.
    builds: Mapping[str, Request]
    mentions: Mapping[str, tuple[Pattern, ...]]
    stands_for: Mapping[str, Sequence[str]]
    # The remedy keys that a recipe sets for another file's kind, by recipe name and code.
    advice: Mapping[tuple[str | None, str], Mapping[str, Any]]
    # The patterns of facts.toml by their key, and each recipe's `version` patterns by its name.
    facts: Mapping[str, tuple[Pattern, ...]]
    # A warning for each file that could not be used.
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
    """Load gpubuild's general rules, and the rules.toml in each recipe's folder.

    If a recipe's file is invalid, that file is skipped and a warning is added to the catalogue's `problems`.
    """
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
            _rule(kinds[code], rule, package)
            for package, code, table in tables
            for rule in table.get("rule", ())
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
