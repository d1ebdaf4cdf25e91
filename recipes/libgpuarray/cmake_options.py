"""Generates the CMake options for a build from source, as an initial-cache file (`cmake -C`)."""

from __future__ import annotations

import re
import string
from collections.abc import Mapping

from gpubuild.recipe import UsageError

from .layout import TEMPLATES

FILE_NAME = "gpubuild-options.cmake"
DEFAULTS = {
    "CMAKE_BUILD_TYPE": "Release",
    # Upstream's code was written before C23 added new keywords, and before GCC 14 turned these warnings into
    # errors. We use -Wno-X because a compiler that does not know X ignores it, but rejects -Wno-error=X.
    "CMAKE_C_FLAGS": "-std=gnu11 -Wno-implicit-function-declaration "
    "-Wno-incompatible-pointer-types -Wno-int-conversion",
    # If CMake finds MPI, it adds two C tests that need several GPUs.
    "CMAKE_DISABLE_FIND_PACKAGE_MPI": "ON",
}
# The wheel's layout depends on these options, so the user cannot change them.
_FIXED = {"CMAKE_INSTALL_RPATH": "$ORIGIN", "CMAKE_INSTALL_PREFIX": "/"}


def parse_definitions(definitions: Mapping[str, str]) -> dict[str, str]:
    """Validate the -D options, and return them without type suffixes such as the :BOOL of NAME:BOOL."""
    values = {}
    for given in definitions:
        name = re.fullmatch(r"([A-Za-z_][\w.+-]*)(?::[A-Z]+)?", given, re.ASCII)
        if not name or re.search(r"[\n\r]", definitions[given]):
            summary = f"-D {given}={definitions[given]} is not a CMake option"
            raise UsageError("bad-setting", summary, remedy="write it as NAME=VALUE, on one line")
        if name[1] in _FIXED:
            summary = f"{name[1]} cannot be changed, because gpubuild puts the library into a wheel"
            remedy = "remove that -D option; to choose the environment, use --python"
            raise UsageError("bad-setting", summary, remedy=remedy)
        values[name[1]] = definitions[given]
    return values


def render(definitions: Mapping[str, str]) -> str:
    values = {**DEFAULTS, **definitions, **_FIXED}
    lines = [f'set({name} "{_escaped(value)}" CACHE STRING "")' for name, value in values.items()]
    return string.Template((TEMPLATES / "options.cmake.in").read_text()).substitute(options="\n".join(lines))


def _escaped(text: str) -> str:
    return re.sub(r'([\\"$@])', r"\\\1", text)
