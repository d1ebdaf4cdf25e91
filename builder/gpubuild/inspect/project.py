"""Finds the project that contains the current folder, and that project's environment, as uv would."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet

from gpubuild.core.configfiles import read_config_text, read_toml
from gpubuild.core.errors import UsageError

PYPROJECT = "pyproject.toml"
_LOCKS = ("uv.lock", "pylock.toml", "poetry.lock")
_OTHER_FILES = ("requirements.txt", "Pipfile", "environment.yml", "environment.yaml", "pylock.toml")


@dataclass(frozen=True)
class Project:
    folder: Path
    # The root of the uv workspace that the project is a member of, or else the project's own folder.
    root: Path

    @property
    def lock(self) -> Path | None:
        return next((self.root / name for name in _LOCKS if os.path.isfile(self.root / name)), None)

    @property
    def uses_uv(self) -> bool:
        return self.lock.name == "uv.lock" if self.lock else tool_table(self.root, "uv") is not None

    @property
    def environment(self) -> Path:
        """The folder where uv keeps the project's environment, or would create it."""
        return self.root / (os.environ.get("UV_PROJECT_ENVIRONMENT") or ".venv")

    def allows_python(self, version: str) -> bool:
        pinned = re.search(r"[0-9]+\.[0-9]+", read_config_text(self.root / ".python-version"))
        if pinned and not version.startswith(f"{pinned[0]}."):
            return False
        with contextlib.suppress(KeyError, TypeError, ValueError):
            return version in SpecifierSet(read_toml(self.root / PYPROJECT)["project"]["requires-python"])
        return True


def find_project(start: Path | None = None) -> Project | None:
    folders = [folder for folder in upwards(start) if os.path.isfile(folder / PYPROJECT)]
    if not folders:
        return None
    is_workspace = len(folders) > 1 and _is_member(folders[0], folders[1])
    return Project(folders[0], folders[1] if is_workspace else folders[0])


def plain_project() -> Project | None:
    """Return the nearest folder that has a requirements.txt, a Pipfile or a similar file, as a `Project`.

    This finds projects that have no pyproject.toml. The search covers the folders from `folders_of_project`,
    and returns None if no folder has such a file.
    """
    for folder in folders_of_project():
        if any(os.path.isfile(folder / name) for name in _OTHER_FILES):
            return Project(folder, folder)
    return None


def folders_of_project() -> Iterator[Path]:
    """Yield the current folder and its parents, up to the first that has a pyproject.toml or a .git."""
    for folder in upwards():
        yield folder
        if os.path.isfile(folder / PYPROJECT) or os.path.exists(folder / ".git"):
            return


def upwards(start: Path | None = None) -> list[Path]:
    start = start or Path.cwd()
    return [start, *start.parents]


def tool_table(folder: Path, tool: str) -> dict[str, Any] | None:
    """Return the [tool.NAME] table of the folder's pyproject.toml, or None if there is no such table.

    An invalid pyproject.toml also gives None, so that it does not stop commands that can work without it.
    """
    with contextlib.suppress(UsageError, KeyError, TypeError, ValueError):
        return dict(read_toml(folder / PYPROJECT)["tool"][tool])
    return None


def _is_member(folder: Path, root: Path) -> bool:
    workspace = (tool_table(root, "uv") or {}).get("workspace", {})

    def is_in(key: str) -> bool:
        return any(folder in root.glob(pattern) for pattern in workspace.get(key, ()) if pattern != ".")

    with contextlib.suppress(AttributeError, TypeError, ValueError, NotImplementedError):
        return is_in("members") and not is_in("exclude")
    return False
