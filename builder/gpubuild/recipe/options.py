"""A recipe's options. Flags, TOML keys, stored settings and repair commands all derive from them."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import spelling_hint
from gpubuild.core.flags import require_text
from gpubuild.core.request import Request

T = TypeVar("T")
Self = TypeVar("Self", bound="Options")


@dataclass(frozen=True)
class Option:
    """By its default: a bool is a switch, a str takes a word, and a dict takes NAME=VALUE pairs."""

    default: Any
    # With none, it is the recipe's own to set, and has no flag.
    help: str = ""
    # Whether the last build's value stands in for the default.
    sticky: bool = False
    # False for one that only helps to choose a release, and so is no property of the build.
    stored: bool = True
    choices: tuple[str, ...] = ()
    short: str = ""
    metavar: str = "NAME=VALUE"
    # False for one that changes only the local files, so that one wheel serves all its values.
    shapes_wheel: bool = True
    # What an install that is older than the option amounts to, if not the default.
    earlier: Any = None

    def checked(self, name: str, value: object) -> Any:
        if isinstance(self.default, Mapping):
            if isinstance(value, Mapping) and all(map(_is_plain, value.values())):
                return {str(key): str(item) for key, item in value.items()}
            wanted = 'a table of strings, numbers, booleans or lists of strings, such as { NAME = "value" }'
        elif isinstance(self.default, bool):
            if isinstance(value, bool):
                return value
            wanted = "true or false"
        elif isinstance(value, str) and (value in self.choices or not self.choices):
            require_text(name, value)
            return value
        else:
            wanted = " or ".join(self.choices) or "a string, in quotes"
        raise UsageError(Code.BAD_USAGE, f"{name.replace('_', '-')} is {value!r}", remedy=f"make it {wanted}")


def option(
    default: T,
    *,
    help: str = "",
    sticky: bool = False,
    stored: bool = True,
    choices: tuple[str, ...] = (),
    short: str = "",
    metavar: str = "NAME=VALUE",
    shapes_wheel: bool = True,
    earlier: T | None = None,
) -> T:
    """Declares a field of an `Options` class. `Option` says what the arguments mean."""
    declared = Option(default, help, sticky, stored, choices, short, metavar, shapes_wheel, earlier)
    return field(default_factory=lambda: copy.copy(default), metadata={"option": declared})


@dataclass(frozen=True)
class Options:
    """Subclass it as a frozen dataclass. The fields' names are stored, so they must never change."""

    @classmethod
    def normalise(cls, given: dict[str, Any], request: Request) -> dict[str, Any]:
        """Hook: parse the given values further, and refuse any that contradict each other or the request."""
        return given

    def describe(self) -> str:
        """Hook: what follows the name and version in a sentence, such as "with GL"."""
        return ""

    def local_version(self) -> tuple[str, ...]:
        """Words for a portable wheel's version, after the one for CUDA: the gl of 2026.1+cu129.gl."""
        return ()

    def build_remedy(self) -> str:
        """Hook: what to try after a failed compilation whose cause is not recognised."""
        return "read the log"

    def details(self) -> Mapping[str, Any]:
        """Hook: further keys for a build's JSON."""
        return {}

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {each.name: each.metadata["option"] for each in fields(cls)}

    @classmethod
    def public(cls) -> dict[str, Option]:
        return {name: each for name, each in cls.declared().items() if each.help}

    @classmethod
    def of(cls: type[Self], request: Request, previous: Mapping[str, Any] | None = None) -> Self:
        """`previous` is what the last build here stored."""
        public, given = cls.public(), {}
        for name, value in request.options.items():
            if name not in public:
                hint = spelling_hint(str(name), public) if public else "leave it out"
                raise UsageError(Code.BAD_USAGE, f"{request.package} has no option {name}", remedy=hint)
            given[name] = public[name].checked(name, value)
        kept = {
            name: value for name, value in (previous or {}).items() if name in public and public[name].sticky
        }
        return cls(**kept | cls.normalise(given, request))

    @classmethod
    def from_stored(cls: type[Self], stored: Mapping[str, Any]) -> Self:
        earlier = {name: each.earlier for name, each in cls.declared().items() if each.earlier is not None}
        return cls(**earlier | {name: stored[name] for name in cls.declared() if name in stored})

    def stored(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, each in self.declared().items() if each.stored}

    def of_the_wheel(self) -> dict[str, Any]:
        return {name: value for name, value in self.stored().items() if self.declared()[name].shapes_wheel}

    def given(self) -> dict[str, Any]:
        """What a request needs in order to get these again."""
        public = self.public()
        return {
            name: value
            for name, value in self.stored().items()
            if name in public and (value != public[name].default or (public[name].sticky and value is True))
        }


def _is_plain(value: object) -> bool:
    is_words = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return is_words or (isinstance(value, str | int | float) and "\0" not in str(value))
