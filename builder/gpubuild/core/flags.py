"""The types that describe a build option.

Each option is declared once, as a field of `Request` with a `Flag`. The command line, the [tool.gpubuild]
table, the Python API and the reference page all use that declaration.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal, TypeVar

from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError

T = TypeVar("T")
Verb = Literal["build", "sync", "wheel"]


class Kind(Enum):
    """The type of an option's value."""

    TEXT = auto()
    # One of the flag's `choices`.
    CHOICE = auto()
    # A whole number, 1 or more.
    COUNT = auto()
    # True or False. A switch that is True by default is turned off with --no-NAME.
    SWITCH = auto()
    PATH = auto()
    # A folder that gpubuild will write to.
    OUTPUT_FOLDER = auto()
    PATH_OR_URL = auto()
    # A path, or a bare name to look up on PATH.
    PROGRAM = auto()
    # The two kinds of list. Their flags may be repeated.
    TEXTS = auto()
    PATHS = auto()


@dataclass(frozen=True)
class Flag:
    kind: Kind
    help: str
    metavar: str | None = None
    short: str | None = None
    choices: tuple[str, ...] = ()
    # The commands that have the flag. "build" stands for `gpubuild PACKAGE`.
    verbs: tuple[Verb, ...] = ("build", "sync")
    # Where pyproject.toml may set it: only in a package's table, or also in [tool.gpubuild] for all packages.
    toml: Literal["package", "shared"] | None = None

    def check(self, name: str, value: object) -> None:
        """Raise UsageError unless the value has this flag's type.

        None means that the option was not given, and is accepted except for switches and lists.
        """
        if self.kind in (Kind.TEXTS, Kind.PATHS):
            require_texts(name, value)
        elif self.kind is Kind.SWITCH:
            _require(isinstance(value, bool), name, value, "True or False")
        elif value is None:
            return
        elif self.kind is Kind.COUNT:
            _require(type(value) is int and value > 0, name, value, "a whole number, 1 or more")
        elif self.kind is Kind.CHOICE:
            _require(value in self.choices, name, value, "one of " + ", ".join(self.choices))
        else:
            require_text(name, value)

    def with_absolute_paths(self, value: Any, folder: str | os.PathLike[str] = "") -> Any:
        """Return the value with each path in it made absolute.

        A relative path is taken as relative to `folder`, which defaults to the current folder.
        """

        def absolute(path: str) -> str:
            return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))

        if self.kind is Kind.PATHS:
            return tuple(map(absolute, value))
        is_path = value and (
            self.kind in (Kind.PATH, Kind.OUTPUT_FOLDER)
            or (self.kind is Kind.PATH_OR_URL and "://" not in str(value))
            or (self.kind is Kind.PROGRAM and os.path.dirname(value))
        )
        return absolute(value) if is_path else value


def with_flag(default: T, flag: Flag) -> T:
    """Return a dataclass field with this default, and with the `Flag` that makes the field a build option."""
    return field(default=default, metadata={"flag": flag})


def require_text(name: str, value: object) -> None:
    """Raise UsageError unless the value is None, or a string or path that is not blank and has no NUL.

    An empty string is an error, because it often comes from a shell variable that the user forgot to set.
    """
    if value is None:
        return
    # In TOML, the unquoted version 12.10 would be the number 12.1.
    _require(isinstance(value, str | os.PathLike), name, value, "a string, in quotes")
    if not str(value).strip() or "\0" in str(value):
        problem = "has a NUL character" if str(value).strip() else "is empty"
        remedy = "give it a value, or leave it out; if it came from a shell variable, set that variable"
        raise UsageError(Code.BAD_USAGE, f"the value of {name.replace('_', '-')} {problem}", remedy=remedy)


def require_texts(name: str, values: object) -> None:
    _require(isinstance(values, list | tuple), name, values, "a list")
    assert isinstance(values, Sequence)
    for value in values:
        require_text(name, value or "")


def _require(is_valid: bool, name: str, value: object, wanted: str) -> None:
    if not is_valid:
        raise UsageError(Code.BAD_USAGE, f"{name.replace('_', '-')} is {value!r}", remedy=f"make it {wanted}")
