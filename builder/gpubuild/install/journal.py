"""Stores each change to an environment on disk, so that the change can be undone.

A stored change has three parts. Its plan lists each affected path, with the hashes of the old and the new
content. Its state says how far the change has progressed. Its slots are storage locations: a slot holds a
path's new content before the install, or the backup of the old content afterwards.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import secrets
import time
from dataclasses import asdict, dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import msgspec

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.install.swap import Swap
from gpubuild.platforms import host

FORMAT = 2
# The plan is stored twice, each copy with a checksum, so that damage to one copy loses nothing.
_PLAN_FILES = ("plan.json", "plan-copy.json")


class State(Enum):
    """The state of a change, stored as the name of an empty file in the change's folder.

    The state is not stored in the folder's name, because some filesystems cannot rename a folder.
    """

    STAGING = "staging"
    SWAPPING = "swapping"
    COMMITTED = "committed"
    UNDOING = "undoing"
    UNDONE = "undone"
    # The change could not be undone, and a later change was made over it. Its slots are kept until backups
    # are pruned.
    ABANDONED = "abandoned"
    PRUNED = "pruned"


UNFINISHED = (State.STAGING, State.SWAPPING, State.UNDOING, State.UNDONE)


@dataclass(frozen=True)
class Entry:
    # The path is relative to the environment, so that the journal still works if the environment moves. A
    # path outside the environment is absolute.
    path: str
    old: str | None
    new: str | None
    # Whether the slots are next to the path instead of in the journal's folder.
    beside: bool = False
    # The dependencies that the path belongs to. This is empty for the package's own files.
    owners: tuple[str, ...] = ()


@dataclass(frozen=True)
class Heading:
    package: str
    title: str
    time: str
    # The names of the package and of the distributions that were installed before it.
    present: tuple[str, ...]
    provenance: dict[str, Any]
    # Either "install" or "uninstall".
    action: str = "install"


@dataclass(frozen=True)
class _Plan:
    """The content of a change's plan file, from which the file's checksum is computed."""

    heading: Heading
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Change:
    root: Path
    folder: Path
    # The heading is None if neither copy of the plan can be read.
    heading: Heading | None
    entries: tuple[Entry, ...]

    def __str__(self) -> str:
        if self.heading is None:
            return f"the change in {self.folder}"
        return f"the {self.heading.action} of {self.heading.title} ({self.heading.time})"

    @property
    def package(self) -> str | None:
        return self.heading.package if self.heading else None

    @property
    def state(self) -> State | None:
        """The current state, or None if the state file is lost."""
        found = next((state for state in State if fs.exists(self.folder / state.value)), None)
        return found or (None if fs.children(self.folder) else State.PRUNED)

    @property
    def age(self) -> float:
        """The number of seconds since the change was made."""
        made = next(filter(fs.exists, (self.folder / name for name in _PLAN_FILES)), self.folder)
        return time.time() - made.lstat().st_mtime

    @property
    def size(self) -> int:
        beside = [slot for swap in self.swaps for slot in swap.slots if slot.parent != self.folder]
        return sum(map(fs.size, filter(fs.exists, [self.folder, *beside])))

    @property
    def swaps(self) -> list[Swap]:
        swaps = []
        for number, entry in enumerate(self.entries):
            path = self.root / entry.path
            # Use a meaningless name, so that no tool mistakes the slot for a distribution.
            beside = path.parent / f".gpubuild-{self.folder.name}-{number}"
            swaps.append(
                Swap(path, entry.old, entry.new, beside if entry.beside else self.folder / f"slot-{number}")
            )
        return swaps

    def begin(self) -> None:
        self.folder.mkdir(parents=True)
        (self.folder / State.STAGING.value).touch()
        for name in _PLAN_FILES:
            self._write_plan(self.folder / name)
        for folder in (
            self.folder,
            *(parent for parent in self.folder.parents if parent.is_relative_to(self.root)),
        ):
            host.flush(folder)

    def replace_plan(self) -> None:
        """Overwrite the plan on disk with this object's heading and entries, atomically.

        The plan files keep their modification time, so that `age` does not change.
        """
        made, partial = time.time() - self.age, self.folder / "plan.partial"
        # Readers prefer the first file, so replacing it last is what makes the new plan take effect.
        for name in reversed(_PLAN_FILES):
            self._write_plan(partial)
            os.utime(partial, (made, made))
            partial.replace(self.folder / name)
            host.flush(self.folder)

    def _write_plan(self, file: Path) -> None:
        assert self.heading
        plan = asdict(_Plan(self.heading, self.entries))
        file.write_text(json.dumps({"format": FORMAT, "sha256": _checksum(plan), "plan": plan}))
        host.flush(file)

    def enter(self, state: State) -> None:
        current = self.state
        if current and fs.exists(self.folder / current.value):
            host.rename(self.folder / current.value, self.folder / state.value)
        else:
            (self.folder / state.value).touch()
        host.flush(self.folder)

    def delete(self) -> list[Path]:
        """Delete the change's folder and backups. Return the backups that this user cannot delete."""
        stuck = []
        for slot in (slot for swap in self.swaps for slot in (*swap.slots, swap.partial)):
            try:
                fs.remove(slot)
            except PermissionError:
                stuck.append(slot)
        states = [state.value for state in State]
        for path in sorted(fs.children(self.folder), key=lambda path: path.name in states):
            if not any(slot.parent == self.folder for slot in stuck):
                fs.remove(path)
        remove_empty_folders(self.folder, self.root)
        return stuck


def journal_folder(root: Path) -> Path:
    return root / "share/gpubuild/journal"


def new_change(root: Path, heading: Heading, entries: tuple[Entry, ...]) -> Change:
    number = max((_number(change.folder) for change in read_changes(root)), default=0) + 1
    return Change(root, journal_folder(root) / f"{number:04}-{secrets.token_hex(3)}", heading, entries)


def read_changes(root: Path) -> list[Change]:
    """Return every change in the journal, oldest first."""
    folders = [
        path for path in fs.children(journal_folder(root)) if re.fullmatch(r"[0-9]+-[0-9a-f]+", path.name)
    ]
    return [_read_change(root, folder) for folder in sorted(filter(fs.is_folder, folders), key=_number)]


def remove_empty_folders(folder: Path, root: Path) -> None:
    for candidate in (folder, *folder.parents):
        if candidate != root and candidate.is_relative_to(root):
            with contextlib.suppress(OSError):
                candidate.rmdir()


def _number(folder: Path) -> int:
    return int(folder.name.partition("-")[0])


def _checksum(plan: object) -> str:
    return hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()


def _read_change(root: Path, folder: Path) -> Change:
    """Return the change stored in `folder`, using the first undamaged copy of its plan.

    If no copy can be read, the change has no heading and no entries. Raise if the plan is in a format that
    only a newer gpubuild can read.
    """
    formats = []
    for name in _PLAN_FILES:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, msgspec.ValidationError):
            # msgspec's own JSON parser rejects the surrogates that stand for undecodable bytes in a path.
            stored = json.loads((folder / name).read_bytes())
            formats.append(int(stored["format"]))
            if stored["format"] <= FORMAT and stored["sha256"] == _checksum(stored["plan"]):
                if "action" in stored["plan"]:
                    # Format 1 stores the action next to the heading, and may omit it for an install.
                    stored["plan"]["heading"]["action"] = stored["plan"]["action"]
                plan = msgspec.convert(stored["plan"], _Plan)
                return Change(root, folder, plan.heading, plan.entries)
    if formats and min(formats) > FORMAT:
        raise UnsupportedError(
            Code.JOURNAL_TOO_NEW,
            "a newer version of gpubuild has changed this environment",
            f"{folder} has format {min(formats)}, and this gpubuild reads formats up to {FORMAT}",
            "upgrade gpubuild",
        )
    return Change(root, folder, None, ())
