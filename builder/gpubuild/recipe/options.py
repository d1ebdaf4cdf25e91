"""Lets a recipe declare its build options.

Each option is declared once. The command-line flag, the key in pyproject.toml and the stored value are all
derived from that declaration.
"""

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
    """The declaration of one build option.

    The type of the default decides the kind of flag: a bool is an on/off switch, a str takes one value, and a
    dict takes NAME=VALUE pairs.
    """

    # The value to use when the user gives none.
    default: Any
    # The flag's help text. An option without help text has no flag, and only the recipe can set it.
    help: str = ""
    # Whether the value from the last build in the environment replaces the default.
    sticky: bool = False
    # Whether the value is recorded with the install. Use False for an option that only helps to choose a
    # release, since that is not a property of the build.
    stored: bool = True
    # The values that a str option allows. If this is empty, any value is allowed.
    choices: tuple[str, ...] = ()
    # A short form of the flag, such as "-D".
    short: str = ""
    # The placeholder for a dict option's argument in the help text.
    metavar: str = "NAME=VALUE"
    # Whether the value affects the wheel. Use False for an option that only changes `Recipe.local_files`, so
    # that one cached wheel is used for all its values.
    shapes_wheel: bool = True
    # The value to assume for an install made before the option existed, if that differs from the default.
    earlier: Any = None

    def checked(self, name: str, value: object) -> Any:
        """Return the value if it is valid for this option, and otherwise raise UsageError.

        The keys and values of a dict are converted to strings.
        """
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
    """Declare a field of an `Options` subclass. For the meaning of each argument, see the class `Option`."""
    declared = Option(default, help, sticky, stored, choices, short, metavar, shapes_wheel, earlier)
    return field(default_factory=lambda: copy.copy(default), metadata={"option": declared})


@dataclass(frozen=True)
class Options:
    """The base class of a recipe's build options.

    A subclass is a frozen dataclass whose fields are declared with `option`. Never rename a field, because
    the names are stored with each install.

    A subclass may override `normalise`, `describe`, `local_version`, `build_remedy` and `details`.
    """

    @classmethod
    def normalise(cls, given: dict[str, Any], request: Request) -> dict[str, Any]:
        """Return the values that the user gave, after any further parsing.

        Raise UsageError if the values contradict each other or the request.
        """
        return given

    def describe(self) -> str:
        """Return the words that follow the package's name and version in messages, such as "with GL"."""
        return ""

    def local_version(self) -> tuple[str, ...]:
        """Return the labels that follow the CUDA label in a portable wheel's version.

        For example, ("gl",) gives the version 2026.1+cu129.gl.
        """
        return ()

    def build_remedy(self) -> str:
        """Return what the user should try when a build fails and gpubuild does not recognise the cause."""
        return "read the log"

    def details(self) -> Mapping[str, Any]:
        """Return extra keys for the JSON output of a build."""
        return {}

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Return the declaration of every option, by name."""
        return {attribute.name: attribute.metadata["option"] for attribute in fields(cls)}

    @classmethod
    def public(cls) -> dict[str, Option]:
        """Return the declarations of the options that a user can set, which are those with help text."""
        return {name: declared for name, declared in cls.declared().items() if declared.help}

    @classmethod
    def of(cls: type[Self], request: Request, previous: Mapping[str, Any] | None = None) -> Self:
        """Return the options that a request asks for. Raise UsageError if an option is unknown or invalid.

        `previous` holds the values that the last build in the environment stored. An option that is declared
        with `sticky=True` keeps its previous value, unless the request gives a new value.
        """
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
        """Return the options of an installed build, given the values that `Options.stored` recorded."""
        earlier = {
            name: declared.earlier
            for name, declared in cls.declared().items()
            if declared.earlier is not None
        }
        return cls(**earlier | {name: stored[name] for name in cls.declared() if name in stored})

    def stored(self) -> dict[str, Any]:
        """Return the values to record with an install."""
        return {name: getattr(self, name) for name, declared in self.declared().items() if declared.stored}

    def wheel_settings(self) -> dict[str, Any]:
        """Return the stored values that affect the wheel. They are part of the wheel's cache key."""
        return {name: value for name, value in self.stored().items() if self.declared()[name].shapes_wheel}

    def given(self) -> dict[str, Any]:
        """Return the option values to put in a new request, so that it builds with exactly these options."""
        public = self.public()
        return {
            name: value
            for name, value in self.stored().items()
            if name in public and (value != public[name].default or (public[name].sticky and value is True))
        }


def _is_plain(value: object) -> bool:
    is_string_list = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return is_string_list or (isinstance(value, str | int | float) and "\0" not in str(value))
