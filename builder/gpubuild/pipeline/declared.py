"""Decides which packages `sync` builds.

The packages come from the table [tool.gpubuild] in pyproject.toml. Without that table, they come from the
project's requirements.
"""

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
# These keys are allowed in a package's table, and directly in [tool.gpubuild] to apply to all packages.
_SHARED_KEYS = [name.replace("_", "-") for name, flag in FLAGS.items() if flag.toml == "shared"]
_PACKAGE_KEYS = [name.replace("_", "-") for name, flag in FLAGS.items() if flag.toml == "package"]


def declared_requests(
    file: StrPath | None = None, *, requirements: Sequence[StrPath] = (), python: StrPath | None = None
) -> list[Request]:
    """Return a request for each package that a project wants gpubuild to build. Pass the result to `sync`.

    The packages are those in the [tool.gpubuild] table of `file`. If the table lists none, they are the
    packages that gpubuild has a recipe for and that the project's requirements or lock files name.

    Args:
        file: The TOML file to read. The default is the current project's pyproject.toml.
        requirements: Requirements or lock files. If the table lists no package, only these files are searched
            for packages. Otherwise their pins apply in addition to the project's.
        python: The interpreter or environment folder for which environment markers are evaluated. By default,
            a line counts if it applies to any supported Python.

    Raises:
        UsageError: A file is missing or invalid, or the project names no package to build.
    """
    if file and not os.path.isfile(file):
        raise UsageError(
            Code.BAD_CONFIGURATION, f"there is no {os.path.abspath(file)}", remedy="correct the path"
        )
    folders = [Path(file).absolute().parent] if file else list(folders_of_project())
    file, registry = Path(file or _default_pyproject()).absolute(), Registry()
    table = _gpubuild_table(file, registry)
    shared = {key: table[key] for key in _SHARED_KEYS if key in table}
    listed = {
        name: settings for name, settings in table.items() if name in registry and settings is not False
    }
    if listed:
        files = [*_files_beside(file), *map(Path, requirements)]
    else:
        listed, files = _named_packages(folders, requirements, registry, python, skipped=table)
    requests = [
        _request(registry.get(name), shared | ({} if settings is True else settings), file.parent)
        for name, settings in listed.items()
    ]
    return [replace(request, requirement=tuple(files)) for request in requests]


def _gpubuild_table(file: Path, registry: Registry) -> dict[str, Any]:
    """Read and validate the file's [tool.gpubuild]. Return {} if the table or the file does not exist."""
    tools = read_toml(file).get("tool")
    table = tools.get("gpubuild", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise UsageError(
            Code.BAD_CONFIGURATION,
            f"tool.gpubuild in {file} is not a table",
            remedy=_add_table_remedy(registry),
        )
    file_format = table.get("format", FORMAT)
    if file_format != FORMAT or isinstance(file_format, bool):
        remedy = (
            "upgrade gpubuild"
            if type(file_format) is int and file_format > FORMAT
            else f"write format = {FORMAT}"
        )
        raise UsageError(Code.BAD_CONFIGURATION, f"{file} asks for format {file_format!r}", remedy=remedy)
    _require_known(table, ["format", *_SHARED_KEYS, *registry.names], "[tool.gpubuild]")
    for package, settings in table.items():
        if package in registry and not isinstance(settings, bool | dict):
            summary = f"{package} in [tool.gpubuild] is not a table"
            raise UsageError(Code.BAD_CONFIGURATION, summary, remedy=_add_table_remedy(registry))
    return table


def _files_beside(file: Path) -> list[Path]:
    """Return the requirements files and lock files of the project that the TOML `file` describes.

    [tool.gpubuild] in `file` says which packages to build, and the returned files say which versions to use.
    """
    sets = sets_of_files(file.parent)
    # If pyproject.toml has only tool settings, the requirements are in another file.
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
    """Return the project's packages that gpubuild has a recipe for, and the files that were read.

    The packages are a mapping from recipe name to options. Recipes in `skipped` are ignored. Raise if no
    package is found.

    If `requirements` is given, only those files are read. Otherwise each group of project files in `folders`,
    such as pyproject.toml with its lock file, is tried until a group names a package that has a recipe.
    """
    given = [Path(os.path.abspath(file)) for file in requirements]
    for file in given:
        if file.exists() and not (file.is_file() or file.is_dir()):
            raise UsageError(
                Code.BAD_USAGE,
                f"{file} is not a regular file, and sync has to read it twice",
                remedy="save its contents in a file, and name that file",
            )
    pythons = [find_target(python).full_version] if python else [f"{version}.0" for version in PYTHONS]
    contents_read: list[Contents] = []
    for files in [given] if given else (found for folder in folders for found in sets_of_files(folder)):
        contents_read.append(contents := read_files(files))
        if recipes := [
            recipe for recipe in named_recipes(contents, registry, pythons) if recipe.name not in skipped
        ]:
            return {
                recipe.name: _options_for_dependents(recipe, recipes, contents) for recipe in recipes
            }, files
    for recipe, contents in itertools.product(registry.all(), contents_read):
        require_buildable(recipe, by_name(contents.constraints))
    raise _nothing_to_build(folders, contents_read, registry)


def _options_for_dependents(recipe: Recipe, recipes: Sequence[Recipe], contents: Contents) -> dict[str, Any]:
    """Return the options that the package would get if it were built as a dependency of another recipe."""
    lines = by_name(with_distribution_names(contents, recipes).constraints)
    needs = [need for other in recipes for need in Variant(other, other.options(), host.system()).needs]
    options = [dict(need.options) for need in needs if need.name == recipe.name]
    return options[0] if options and not source_of(lines[recipe.distribution]) else {}


def _nothing_to_build(
    folders: Sequence[Path], contents_read: Sequence[Contents], registry: Registry
) -> UsageError:
    files = list(dict.fromkeys(str(file) for contents in contents_read for file in contents.files))
    evidence = ["read " + ", ".join(files)] if files else []
    unread = [line for contents in contents_read for line in contents.constraints if line.problem]
    evidence += [f"could not read {line}" for line in list(dict.fromkeys(unread))[:3]]
    remedies = [
        "name the project's file with -r FILE",
        f"name the package yourself: `gpubuild {registry.names[0]}`",
        _add_table_remedy(registry),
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


def _add_table_remedy(registry: Registry) -> str:
    return f"add a table [tool.gpubuild.NAME] to pyproject.toml, for one of {', '.join(registry.names)}"


def _default_pyproject() -> Path:
    """Return the project's pyproject.toml, or the workspace root's if only the root has [tool.gpubuild]."""
    project = find_project()
    if project is None:
        return Path(PYPROJECT)
    use_own_file = (
        tool_table(project.folder, "gpubuild") is not None or tool_table(project.root, "gpubuild") is None
    )
    return (project.folder if use_own_file else project.root) / PYPROJECT


def _request(recipe: Recipe, table: Mapping[str, Any], folder: Path) -> Request:
    where, recipe_options = f"[tool.gpubuild.{recipe.name}]", recipe.options.public()
    _require_known(
        table, [*(name.replace("_", "-") for name in recipe_options), *_PACKAGE_KEYS, *_SHARED_KEYS], where
    )
    values = {key.replace("-", "_"): value for key, value in table.items()}
    try:
        options = {
            name: recipe_options[name].checked(name, values.pop(name))
            for name in list(values)
            if name in recipe_options
        }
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
