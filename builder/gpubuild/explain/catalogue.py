"""The kinds of fault, and the rules that recognise them: rules.toml here, and one in each recipe.

`[kind.CODE]` has a `summary`, a `remedy` and perhaps a `severity`. `any_package` marks a kind that other
software meets too, and `only_others` one for logs that mention none of our packages. In a remedy, {build}
stands for the command that builds the package concerned.

`[[kind.CODE.rule]]`, in any of the files, fires when a line of a log fits one of its `match` patterns, some
line fits one of `with` (if given), and none fits `unless`. The highest `rank` is the main cause: root causes
are above the default of 50, and those of 20 or less are hints, shown only when there is nothing better. A
rule may have a summary and a remedy of its own.

Patterns are regular expressions, one to a line, in lower case, with no `|` outside brackets. A `'` stands for
any quoting, or none.

A recipe's file also has `build`, the words of its command, and `mentions`, which show that a log concerns it.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpubuild.core.configfiles import read_toml
from gpubuild.core.findings import Finding, Severity
from gpubuild.registry import recipe_folder, recipe_names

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

    def finding(self, evidence: str, build: str) -> Finding:
        return Finding(
            self.code, self.severity, self.summary, evidence, self.remedy.replace("{build}", build)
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
    # By recipe.
    builds: Mapping[str, str]
    mentions: Mapping[str, tuple[Pattern, ...]]

    @property
    def patterns(self) -> set[Pattern]:
        groups = [*self.mentions.values(), *((*rule.match, *rule.needs, *rule.unless) for rule in self.rules)]
        return {pattern for group in groups for pattern in group}


@functools.cache
def load_catalogue() -> Catalogue:
    recipes = {name: read_toml(recipe_folder(name) / "rules.toml") for name in recipe_names()}
    files = [(None, read_toml(Path(__file__).with_name("rules.toml"))), *recipes.items()]
    tables = [
        (package, code, table) for package, file in files for code, table in file.get("kind", {}).items()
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
        builds={name: f"gpubuild {file.get('build', name)}" for name, file in recipes.items()},
        mentions={name: _patterns(file, "mentions") for name, file in recipes.items()},
    )


def _rule(kind: Kind, table: Mapping[str, Any], package: str | None) -> Rule:
    own = replace(kind, **{key: table[key] for key in ("summary", "remedy") if key in table})
    match, needs, unless = (_patterns(table, key) for key in ("match", "with", "unless"))
    return Rule(own, table.get("rank", 50), match, needs, unless, package)


def _patterns(table: Mapping[str, Any], key: str) -> tuple[Pattern, ...]:
    return tuple(map(Pattern, table.get(key, "").splitlines()))
