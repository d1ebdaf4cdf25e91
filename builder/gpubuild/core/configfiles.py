"""Reads the configuration files of other tools, in UTF-8 or UTF-16 and with any line endings."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import webencodings

from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError

LARGEST_FILE = 32 << 20


def read_config_text(path: Path) -> str:
    """Return the file's text, or an empty string if the file is missing or unreadable.

    The file is UTF-8, unless a byte order mark says that it is UTF-16.
    """
    try:
        with path.open("rb") as file:
            raw = file.read(LARGEST_FILE + 1)
    except OSError:
        return ""
    if len(raw) > LARGEST_FILE:
        summary = f"{path} is larger than {LARGEST_FILE >> 20} MB, which is gpubuild's limit"
        raise UsageError(Code.BAD_CONFIGURATION, summary, remedy="check that it is the right file")
    text: str = webencodings.decode(raw, "utf-8")[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_config_text(path), path)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise malformed(path, str(error)) from error


def is_true(value: object) -> bool:
    return str(value).lower() in ("1", "true", "t", "yes", "y", "on")


def malformed(path: Path, evidence: str) -> UsageError:
    return UsageError(Code.BAD_CONFIGURATION, f"{path} is not valid", evidence, "correct that file")
