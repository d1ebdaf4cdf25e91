"""The kinds of fault, and the rules that recognise them: rules.toml here, and one for each package.

`[kind.CODE]` has a `summary`, a `remedy` and perhaps a `severity`. `any_package` marks a kind that other
software meets too, and `only_others` one for logs that mention none of our packages. In a remedy, {build}
stands for the command that builds the package concerned.

`[[kind.CODE.rule]]`, in any of the files, fires when a line of a log fits one of its `match` patterns, some
line fits one of `with` (if given), and none fits `unless`. The highest `rank` is the main cause: root causes
are above the default of 50, and those of 20 or less are hints, shown only when there is nothing better. A
rule may have a summary and a remedy of its own.

Patterns are regular expressions, one to a line, in lower case, with no `|` outside brackets. A `'` stands for
any quoting, or none.

A package's file also has `options`, those of the build that mends it, and `mentions`, which show that a log
concerns it.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpubuild.core.configfiles import read_toml
from gpubuild.core.errors import GpubuildError
from gpubuild.core.findings import Finding, Fix, Severity, command_line
from gpubuild.core.request import Request

_TOKEN = re.compile(r"\\.|\[.*?\]|\{.*?\}|.")


@dataclass(frozen=True)
class Pattern:
    text: str

    @functools.cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.text.replace("'", r"[^\w\s]{0,3}"), re.MULTILINE)

    @functools.cached_property
    def literal(self) -> str:
        """The longest text that every match holds. Looking for that first makes a large log quick."""
        runs, depth = [""], 0
        for token in _TOKEN.findall(self.text):
            depth += (token == "(") - (token == ")")
            if token[0] in "?*{":
                runs[-1] = runs[-1][:-1]
            if not depth and re.fullmatch(r"\\\W|[^.?*+{()'^$]", token):
                runs[-1] += token[-1]
            else:
                runs.append("")
        return max(runs, key=len)


@dataclass(frozen=True)
class Kind:
    code: str
    summary: str
    remedy: str
    severity: Severity = "error"
    any_package: bool = False
    only_others: bool = False

    def finding(self, evidence: str, build: Fix | None) -> Finding:
        command = command_line(*build.argv()) if build else command_line("doctor", "--fix")
        fix = build if self.remedy.startswith("{build}") else None
        return Finding(
            self.code, self.severity, self.summary, evidence, self.remedy.replace("{build}", command), fix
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


@dataclass(frozen=True)
class Catalogue:
    kinds: Mapping[str, Kind]
    rules: tuple[Rule, ...]
    # By package.
    builds: Mapping[str, Request]
    mentions: Mapping[str, tuple[Pattern, ...]]
    # A warning for each file that was left out.
    problems: tuple[Finding, ...] = ()

    @property
    def patterns(self) -> set[Pattern]:
        groups = [*self.mentions.values(), *((*rule.match, *rule.needs, *rule.unless) for rule in self.rules)]
        return {pattern for group in groups for pattern in group}

    def patterns_of(self, package: str) -> set[Pattern]:
        rules = tuple(rule for rule in self.rules if rule.package == package)
        return replace(self, rules=rules, mentions={package: self.mentions[package]}).patterns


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
                Finding("recipe-broken", "warning", f"the rules for {package} cannot be used", evidence)
            )
    return replace(_merged(files), problems=tuple(problems))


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
    )


def _rule(kind: Kind, table: Mapping[str, Any], package: str | None) -> Rule:
    own = replace(kind, **{key: table[key] for key in ("summary", "remedy") if key in table})
    match, needs, unless = (_patterns(table, key) for key in ("match", "with", "unless"))
    return Rule(own, table.get("rank", 50), match, needs, unless, package)


def _patterns(table: Mapping[str, Any], key: str) -> tuple[Pattern, ...]:
    return tuple(map(Pattern, table.get(key, "").splitlines()))
