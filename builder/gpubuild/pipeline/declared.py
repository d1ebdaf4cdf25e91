"""Reads [tool.gpubuild] as the requests that it stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import read_toml
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import spelling_hint
from gpubuild.core.request import FLAGS, Request, StrPath
from gpubuild.inspect.project import PYPROJECT, find_project, tool_table
from gpubuild.recipe.base import Recipe
from gpubuild.registry import Registry

FORMAT = 1
# Allowed for each package, and directly in [tool.gpubuild] for all of them.
_SHARED_KEYS = [name.replace("_", "-") for name, flag in FLAGS.items() if flag.toml == "shared"]
_PACKAGE_KEYS = [name.replace("_", "-") for name, flag in FLAGS.items() if flag.toml == "package"]


def declared_requests(file: StrPath | None = None) -> list[Request]:
    """Return a request for each package that the file lists, constrained by its project's lock.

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
            FLAGS[name].check(name, value)
    except UsageError as error:
        raise UsageError(
            Code.BAD_CONFIGURATION, f"in {where}, {error}", remedy=error.finding.remedy
        ) from None
    values = {name: FLAGS[name].with_absolute_paths(value, folder) for name, value in values.items()}
    return Request(recipe.name, options, **values)


def _require_known(table: Mapping[str, Any], known: list[str], where: str) -> None:
    for key in table:
        if key not in known:
            raise UsageError(
                Code.BAD_CONFIGURATION, f"{where} has an unknown key, {key}", remedy=spelling_hint(key, known)
            )
