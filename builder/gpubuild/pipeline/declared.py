"""Reads [tool.gpubuild] as the requests that it stands for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import read_toml
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import spelling_hint
from gpubuild.core.request import DEPTHS, Request, StrPath, require_text
from gpubuild.inspect.project import PYPROJECT, find_project, tool_table
from gpubuild.recipe.base import Recipe
from gpubuild.registry import Registry

FORMAT = 1
# Allowed for each package, and directly in [tool.gpubuild] for all of them.
_SHARED_KEYS = ("cuda", "cuda-root", "compiler", "jobs", "test", "constraint")
_PACKAGE_KEYS = ("version", "source", "sha256")


def declared_requests(file: StrPath | None = None) -> list[Request]:
    """One for each package that the file lists, held to its project's lock and dependencies.

    By default, the file is the current project's. Its relative paths start from its own folder.
    """
    file, registry = Path(file or _projects_file()).absolute(), Registry()
    if not file.is_file():
        raise UsageError(
            Code.BAD_CONFIGURATION, f"there is no {file}", remedy="run this in the project's folder"
        )
    tools = read_toml(file).get("tool")
    table = tools.get("gpubuild") if isinstance(tools, dict) else None
    example = f"add a table [tool.gpubuild.NAME], for {', '.join(registry.names)}"
    if not isinstance(table, dict):
        raise UsageError(Code.BAD_CONFIGURATION, f"there is no [tool.gpubuild] in {file}", remedy=example)
    asked = table.get("format", FORMAT)
    if asked != FORMAT or isinstance(asked, bool):
        remedy = "upgrade gpubuild" if type(asked) is int and asked > FORMAT else f"write format = {FORMAT}"
        raise UsageError(Code.BAD_CONFIGURATION, f"{file} asks for format {asked!r}", remedy=remedy)
    _require_known(table, ["format", *_SHARED_KEYS, *registry.names], "[tool.gpubuild]")
    shared = {key: table[key] for key in _SHARED_KEYS if key in table}
    requests = []
    for package, own in table.items():
        if package in registry and own is not False:
            if own is not True and not isinstance(own, dict):
                summary = f"{package} in [tool.gpubuild] is not a table"
                raise UsageError(Code.BAD_CONFIGURATION, summary, remedy=example)
            requests.append(
                _request(registry.get(package), shared | ({} if own is True else own), file.parent)
            )
    if not requests:
        raise UsageError(
            Code.BAD_CONFIGURATION, f"[tool.gpubuild] in {file} lists no package", remedy=example
        )
    project = find_project(file.parent)
    held = [*filter(None, [project.lock if project else None]), *([file] if file.name == PYPROJECT else [])]
    return [replace(each, constraint=(*each.constraint, *held)) for each in requests]


def _projects_file() -> Path:
    project = find_project()
    if project is None:
        return Path(PYPROJECT)
    has_own = (
        tool_table(project.folder, "gpubuild") is not None or tool_table(project.root, "gpubuild") is None
    )
    return (project.folder if has_own else project.root) / PYPROJECT


def _request(recipe: Recipe, table: Mapping[str, Any], folder: Path) -> Request:
    where, own = f"[tool.gpubuild.{recipe.name}]", recipe.options.public()
    _require_known(table, [*(name.replace("_", "-") for name in own), *_PACKAGE_KEYS, *_SHARED_KEYS], where)
    values = {key.replace("-", "_"): value for key, value in table.items()}
    try:
        options = {name: own[name].checked(name, values.pop(name)) for name in list(values) if name in own}
        for name, value in values.items():
            _require_type(name, value)
    except UsageError as error:
        raise UsageError(
            Code.BAD_CONFIGURATION, f"in {where}, {error}", remedy=error.finding.remedy
        ) from None
    for name in {"source", "cuda_root", "compiler"} & set(values):
        require_text(name, values[name])
        if "://" not in values[name] and (name != "compiler" or os.path.dirname(values[name])):
            values[name] = folder / os.path.expanduser(values[name])
    values["constraint"] = [folder / os.path.expanduser(each) for each in values.get("constraint", ())]
    return Request(recipe.name, options, **values)


def _require_type(name: str, value: object) -> None:
    if name == "jobs":
        fits, wanted = type(value) is int and value > 0, "a whole number, 1 or more"
    elif name == "constraint":
        fits = isinstance(value, list) and all(isinstance(each, str) for each in value)
        wanted = "a list of files, each in quotes"
    elif name == "test":
        fits, wanted = value in DEPTHS, "one of " + ", ".join(DEPTHS)
    else:
        # As a number, version 12.10 would be 12.1.
        fits, wanted = isinstance(value, str), "a string, in quotes"
    if not fits:
        raise UsageError(Code.BAD_USAGE, f"{name.replace('_', '-')} is {value!r}", remedy=f"make it {wanted}")


def _require_known(table: Mapping[str, Any], known: list[str], where: str) -> None:
    for key in table:
        if key not in known:
            raise UsageError(
                Code.BAD_CONFIGURATION, f"{where} has an unknown key, {key}", remedy=spelling_hint(key, known)
            )
