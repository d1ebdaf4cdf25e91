"""Reads [tool.gpubuild] as the build commands that it stands for."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from gpubuild.cli.building import build_command, parse_options
from gpubuild.core.configfiles import read_toml
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import spelling_hint
from gpubuild.registry import load_recipe, recipe_names

FORMAT = 1
# Allowed for each package, and directly in [tool.gpubuild] for all of them.
_SHARED_KEYS = ("cuda", "cuda-root", "jobs", "test")
_PACKAGE_KEYS = ("version", "source", "sha256")


def declared_builds(file: Path) -> dict[str, dict[str, Any]]:
    """The options of each listed package, as its own command would have parsed them."""
    if not file.is_file():
        raise UsageError(
            "bad-configuration", f"there is no {file}", remedy="run this in the project's folder"
        )
    tools = read_toml(file).get("tool")
    table = tools.get("gpubuild") if isinstance(tools, dict) else None
    example = f"add a table [tool.gpubuild.NAME], for {', '.join(recipe_names())}"
    if not isinstance(table, dict):
        raise UsageError("bad-configuration", f"there is no [tool.gpubuild] in {file}", remedy=example)
    asked = table.get("format", FORMAT)
    if asked != FORMAT or isinstance(asked, bool):
        remedy = "upgrade gpubuild" if type(asked) is int and asked > FORMAT else f"write format = {FORMAT}"
        raise UsageError("bad-configuration", f"{file} asks for format {asked!r}", remedy=remedy)
    _require_known(table, ["format", *_SHARED_KEYS, *recipe_names()], "[tool.gpubuild]")
    shared = {key: table[key] for key in _SHARED_KEYS if key in table}
    builds = {}
    for package, own in table.items():
        if package in recipe_names() and own is not False:
            if own is not True and not isinstance(own, dict):
                raise UsageError(
                    "bad-configuration", f"{package} in [tool.gpubuild] is not a table", remedy=example
                )
            builds[package] = _parse(package, shared | ({} if own is True else own))
    if not builds:
        raise UsageError("bad-configuration", f"[tool.gpubuild] in {file} lists no package", remedy=example)
    return builds


def _parse(package: str, table: Mapping[str, Any]) -> dict[str, Any]:
    command, where = build_command(package), f"[tool.gpubuild.{package}]"
    by_key = {flag[2:].removeprefix("no-"): option for option in command.params for flag in option.opts}
    own_keys = [key for key, option in by_key.items() if option in load_recipe(package).options and key]
    _require_known(table, [*own_keys, *_PACKAGE_KEYS, *_SHARED_KEYS], where)
    words = [word for key, value in table.items() for word in _words(key, value, by_key[key], package)]
    try:
        return parse_options(package, words)
    except click.UsageError as error:
        raise UsageError(
            "bad-configuration", f"{where} has a bad value", error.format_message(), "correct it"
        ) from None


def _words(key: str, value: object, option: click.Parameter, package: str) -> list[str]:
    def refuse(wanted: str) -> UsageError:
        return UsageError(
            "bad-configuration", f"{key}, for {package}, is {value!r}", remedy=f"make it {wanted}"
        )

    if isinstance(option, click.Option) and option.is_flag:
        if not isinstance(value, bool):
            raise refuse("true or false")
        flag = f"--{key}" if value else f"--no-{key}"
        return [flag] * (flag in (*option.opts, *option.secondary_opts))
    if option.multiple:
        if not isinstance(value, dict) or not all(map(_is_plain, value.values())):
            raise refuse(
                'a table of strings, numbers, booleans or lists of strings, such as { NAME = "value" }'
            )
        return [f"--{key}={name}={item}" for name, item in value.items()]
    # As a number, version 12.10 would be 12.1.
    if not isinstance(value, int if key == "jobs" else str):
        raise refuse("a whole number" if key == "jobs" else "a string, in quotes")
    return [f"--{key}={value}"]


def _is_plain(value: object) -> bool:
    is_words = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return is_words or isinstance(value, str | int | float)


def _require_known(table: Mapping[str, Any], known: list[str], where: str) -> None:
    for key in table:
        if key not in known:
            raise UsageError(
                "bad-configuration", f"{where} has an unknown key, {key}", remedy=spelling_hint(key, known)
            )
