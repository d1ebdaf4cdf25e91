"""Generates the CMake options of the source route, as an initial-cache file."""

from __future__ import annotations

import re
import string
from collections.abc import Mapping

from gpubuild.recipe import UsageError

from .layout import TEMPLATES

FILE_NAME = "gpubuild-options.cmake"
DEFAULTS = {
    "CMAKE_BUILD_TYPE": "Release",
    # The code is older than C23's keywords, and than the errors that GCC 14 made of these warnings. A
    # compiler ignores -Wno-X where it does not know X, but refuses -Wno-error=X.
    "CMAKE_C_FLAGS": "-std=gnu11 -Wno-implicit-function-declaration "
    "-Wno-incompatible-pointer-types -Wno-int-conversion",
    # With MPI, the C tests gain two that need several GPUs.
    "CMAKE_DISABLE_FIND_PACKAGE_MPI": "ON",
}
# The wheel's layout depends on these.
_FIXED = {"CMAKE_INSTALL_RPATH": "$ORIGIN", "CMAKE_INSTALL_PREFIX": "/"}


def parse_definitions(definitions: Mapping[str, str]) -> dict[str, str]:
    """A name loses its type, as in NAME:BOOL."""
    values = {}
    for given in definitions:
        name = re.fullmatch(r"([A-Za-z_][\w.+-]*)(?::[A-Z]+)?", given, re.ASCII)
        if not name or re.search(r"[\n\r]", definitions[given]):
            summary = f"-D {given}={definitions[given]} is not a CMake option"
            raise UsageError("bad-setting", summary, remedy="write it as NAME=VALUE, on one line")
        if name[1] in _FIXED:
            summary = f"{name[1]} is gpubuild's to set, since the library goes into the wheel"
            raise UsageError("bad-setting", summary, remedy="leave it out; --python chooses the environment")
        values[name[1]] = definitions[given]
    return values


def render(definitions: Mapping[str, str]) -> str:
    values = {**DEFAULTS, **definitions, **_FIXED}
    lines = [f'set({name} "{_escaped(value)}" CACHE STRING "")' for name, value in values.items()]
    return string.Template((TEMPLATES / "options.cmake.in").read_text()).substitute(options="\n".join(lines))


def _escaped(text: str) -> str:
    return re.sub(r'([\\"$@])', r"\\\1", text)
