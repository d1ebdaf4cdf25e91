"""Generates the CMake options of the source route, as an initial-cache file."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable

from gpubuild.core.errors import UsageError
from gpubuild.recipe import Settings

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


def parse_definitions(definitions: Iterable[str]) -> dict[str, str]:
    values = {}
    for definition in definitions:
        parts = re.fullmatch(r"([A-Za-z_][\w.+-]*)(?::[A-Z]+)?=([^\n\r]*)", definition, re.ASCII)
        if not parts:
            raise UsageError(
                "bad-setting",
                f"-D {definition} is not a CMake option",
                remedy="write it as NAME=VALUE, on one line",
            )
        if parts[1] in _FIXED:
            summary = f"{parts[1]} is gpubuild's to set, since the library goes into the wheel"
            raise UsageError("bad-setting", summary, remedy="leave it out; --python chooses the environment")
        values[parts[1]] = parts[2]
    return values


def render(settings: Settings) -> str:
    values = {**DEFAULTS, **settings["define"], **_FIXED}
    lines = [f'set({name} "{_escaped(value)}" CACHE STRING "")' for name, value in values.items()]
    return string.Template((TEMPLATES / "options.cmake.in").read_text()).substitute(options="\n".join(lines))


def _escaped(text: str) -> str:
    return re.sub(r'([\\"$@])', r"\\\1", text)
