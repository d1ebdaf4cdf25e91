"""Decides what `sync` builds: the packages in [tool.gpubuild], or else those that the project names."""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import read_toml
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import spelling_hint
from gpubuild.core.request import FLAGS, Request, StrPath
from gpubuild.inspect.project import PYPROJECT, find_project, folders_of_project, tool_table
from gpubuild.inspect.target import find_target
from gpubuild.pipeline.project import named_recipes, require_buildable, with_distribution_names
from gpubuild.plan.release import PYTHONS
from gpubuild.plan.variant import Variant
from gpubuild.platforms import host
from gpubuild.project.files import SETUP_FILES, SETUP_REMEDY, read_files, sets_of_files
from gpubuild.project.model import Contents, by_name, source_of
from gpubuild.recipe.base import Recipe
from gpubuild.registry import Registry

FORMAT = 1
# Allowed for each package, and directly in [tool.gpubuild] for all of them.
_SHARED_KEYS = [name.replace("_", "-") for name, flag in FLAGS.items() if flag.toml == "shared"]
_PACKAGE_KEYS = [name.replace("_", "-") for name, flag in FLAGS.items() if flag.toml == "package"]


def declared_requests(
    file: StrPath | None = None, *, requirements: Sequence[StrPath] = (), python: StrPath | None = None
) -> list[Request]:
    """Return a request for each package that a project wants gpubuild to build.

    Those are the packages in the [tool.gpubuild] of `file`, which by default is the current project's
    pyproject.toml. If it lists none, they are the packages that the project's own files name. `requirements`
    replaces the search for those files. Their markers are evaluated for `python`, if it is given.
    """
    if file and not os.path.isfile(file):
        raise UsageError(
            Code.BAD_CONFIGURATION, f"there is no {os.path.abspath(file)}", remedy="correct the path"
        )
    folders = [Path(file).absolute().parent] if file else list(folders_of_project())
    file, registry = Path(file or _projects_file()).absolute(), Registry()
    table = _gpubuild_table(file, registry)
    shared = {key: table[key] for key in _SHARED_KEYS if key in table}
    listed = {name: own for name, own in table.items() if name in registry and own is not False}
    if listed:
        files = [*_files_beside(file), *map(Path, requirements)]
    else:
        listed, files = _named_packages(folders, requirements, registry, python, skipped=table)
    requests = [
        _request(registry.get(name), shared | ({} if own is True else own), file.parent)
        for name, own in listed.items()
    ]
    return [replace(request, requirement=tuple(files)) for request in requests]


def _gpubuild_table(file: Path, registry: Registry) -> dict[str, Any]:
    """Return the file's checked [tool.gpubuild], which is empty if there is no such table or file."""
    tools = read_toml(file).get("tool")
    table = tools.get("gpubuild", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(
            Code.BAD_CONFIGURATION, f"tool.gpubuild in {file} is not a table", remedy=_example(registry)
        )
    asked = table.get("format", FORMAT)
    if asked != FORMAT or isinstance(asked, bool):
        remedy = "upgrade gpubuild" if type(asked) is int and asked > FORMAT else f"write format = {FORMAT}"
        raise UsageError(Code.BAD_CONFIGURATION, f"{file} asks for format {asked!r}", remedy=remedy)
    _require_known(table, ["format", *_SHARED_KEYS, *registry.names], "[tool.gpubuild]")
    for package, own in table.items():
        if package in registry and not isinstance(own, bool | dict):
            summary = f"{package} in [tool.gpubuild] is not a table"
            raise UsageError(Code.BAD_CONFIGURATION, summary, remedy=_example(registry))
    return table


def _files_beside(file: Path) -> list[Path]:
    """Return the files that hold the pins of a project whose [tool.gpubuild] lists its packages."""
    sets = sets_of_files(file.parent)
    # A pyproject.toml that only holds tools' settings leaves the requirements to another file.
    if file.name == PYPROJECT and len(sets) > 1 and not read_files(sets[0]).constraints:
        return [file, *sets[1]]
    if file.name == PYPROJECT:
        return sets[0]
    project = find_project(file.parent)
    return [project.lock] if project and project.lock else []


def _named_packages(
    folders: Sequence[Path],
    requirements: Sequence[StrPath],
    registry: Registry,
    python: StrPath | None,
    skipped: Collection[str],
) -> tuple[dict[str, Any], list[Path]]:
    """Find the first set of files that names a package with a recipe. Return those packages and the files."""
    given = [Path(os.path.abspath(file)) for file in requirements]
    for file in given:
        if file.exists() and not (file.is_file() or file.is_dir()):
            raise UsageError(Code.BAD_USAGE, f"sync cannot read {file} twice", remedy="save it in a file")
    pythons = [find_target(python).full_version] if python else [f"{version}.0" for version in PYTHONS]
    read: list[Contents] = []
    for files in [given] if given else (found for folder in folders for found in sets_of_files(folder)):
        read.append(contents := read_files(files))
        if recipes := [r for r in named_recipes(contents, registry, pythons) if r.name not in skipped]:
            return {
                recipe.name: _options_for_dependents(recipe, recipes, contents) for recipe in recipes
            }, files
    for recipe, contents in itertools.product(registry.all(), read):
        require_buildable(recipe, by_name(contents.constraints))
    raise _nothing_to_build(folders, read, registry)


def _options_for_dependents(recipe: Recipe, recipes: Sequence[Recipe], contents: Contents) -> dict[str, Any]:
    """Return the options with which the package would be built for another of the recipes that needs it."""
    lines = by_name(with_distribution_names(contents, recipes).constraints)
    needs = [need for other in recipes for need in Variant(other, other.options(), host.system()).needs]
    options = [dict(need.options) for need in needs if need.name == recipe.name]
    return options[0] if options and not source_of(lines[recipe.distribution]) else {}


def _nothing_to_build(folders: Sequence[Path], read: Sequence[Contents], registry: Registry) -> UsageError:
    files = list(dict.fromkeys(str(file) for contents in read for file in contents.files))
    evidence = ["read " + ", ".join(files)] if files else []
    unread = [line for contents in read for line in contents.constraints if line.problem]
    evidence += [f"could not read {line}" for line in list(dict.fromkeys(unread))[:3]]
    remedies = [
        "name the project's file with -r FILE",
        f"name the package yourself: gpubuild {registry.names[0]}",
        _example(registry),
    ]
    if setup := [
        folder / name for folder in folders for name in SETUP_FILES if os.path.isfile(folder / name)
    ]:
        evidence.append(f"{setup[0]} was not read, because that would run the project's code")
        remedies[0] = SETUP_REMEDY
    summary = (
        "the project's files name no package that gpubuild builds"
        if files
        else f"{folders[0]} has no requirements.txt, pyproject.toml, Pipfile or environment.yml"
    )
    return UsageError(Code.BAD_CONFIGURATION, summary, "\n".join(evidence), "\nor ".join(remedies))


def _example(registry: Registry) -> str:
    return f"add a table [tool.gpubuild.NAME] to pyproject.toml, for one of {', '.join(registry.names)}"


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
