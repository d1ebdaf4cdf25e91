"""Finds the files that describe a project, and chooses the reader for each file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import malformed
from gpubuild.core.errors import UsageError
from gpubuild.core.request import StrPath
from gpubuild.inspect.project import PYPROJECT, find_project
from gpubuild.project import locks, manifests
from gpubuild.project.lines import pip_line
from gpubuild.project.model import PYTHON, Contents, Role
from gpubuild.project.requirements import RequirementsReader
from gpubuild.project.text import read_project_text

SETUP_FILES = ("setup.py", "setup.cfg")
SETUP_REMEDY = "copy its install_requires into a requirements.txt, one on each line, and run this again"
_PYTHON_VERSION = ".python-version"


def read_files(requirements: Iterable[StrPath], constraints: Iterable[StrPath] = ()) -> Contents:
    """Read each file in the format that its name indicates.

    The `constraints` files only limit versions, and do not ask for any package to be installed.
    """
    contents = Contents()
    for file in constraints:
        _read(Path(os.path.abspath(file)), contents)
    contents.constraints = [replace(line, role=Role.CONSTRAINT) for line in contents.constraints]
    for file in requirements:
        _read(Path(os.path.abspath(file)), contents)
    return contents


def sets_of_files(folder: Path) -> list[list[Path]]:
    """Return the alternative lists of files in the folder from which the project's requirements can be read.

    Each list is one complete description, such as pyproject.toml with its lock file, or requirements.txt
    alone. The preferred list comes first.
    """

    def existing(*names: str) -> list[Path]:
        return [folder / name for name in names if os.path.isfile(folder / name)]

    project = find_project(folder) if existing(PYPROJECT) else None
    plain = existing("requirements.txt")
    variants = sorted({*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt")} - set(plain))
    sets = [
        [*existing(PYPROJECT), *filter(None, [project.lock])] if project else existing("pylock.toml"),
        existing("Pipfile", "Pipfile.lock"),
        plain,
        *([file] for file in existing("environment.yml", "environment.yaml")),
        *([*plain, file] for file in variants if file.is_file()),
    ]
    return [[*files, *existing(_PYTHON_VERSION)] for files in sets if files]


def _read(file: Path, contents: Contents) -> None:
    name = file.name.lower()
    try:
        if name in SETUP_FILES:
            summary = f"gpubuild does not read {file}, because that would run the project's code"
            raise UsageError(Code.BAD_CONFIGURATION, summary, remedy=SETUP_REMEDY)
        if name == PYPROJECT:
            manifests.read_pyproject(file, contents)
        elif name == "pipfile":
            manifests.read_pipfile(file, contents)
        elif name == "pipfile.lock":
            locks.read_pipfile_lock(file, contents)
        elif name.endswith((".toml", "uv.lock", "poetry.lock", ".py.lock")):
            locks.read_toml_lock(file, contents)
        elif name.endswith((".yml", ".yaml")):
            # PyYAML is slow to import.
            from gpubuild.project.conda import read_environment

            read_environment(file, contents)
        elif name == _PYTHON_VERSION:
            _read_python_version(file, contents)
        else:
            RequirementsReader(contents).read_file(file)
    except (KeyError, IndexError, TypeError, AttributeError, ValueError, RecursionError) as error:
        # The file is valid TOML or JSON, but some value has the wrong type or is missing.
        raise malformed(file, f"{type(error).__name__}: {error}") from None


def _read_python_version(file: Path, contents: Contents) -> None:
    text = read_project_text(file, contents)
    if version := re.search(r"(?m)^(?:c?python[-@]?)?([23]\.[0-9]+)", text):
        line = pip_line(f"{PYTHON}=={version[1]}.*", file, text.count("\n", 0, version.start()) + 1)
        contents.constraints.append(replace(line, role=Role.CONSTRAINT, text=version[1]))
