"""Reads other tools' configuration files, however an editor saved them."""

from __future__ import annotations

import codecs
import sys
from pathlib import Path
from typing import Any

from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError


def read_config_text(path: Path) -> str:
    """The text, or none for a file that is absent or unreadable."""
    try:
        raw = path.read_bytes()
    except OSError:
        return ""
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return raw.decode("utf-16" if is_utf16 else "utf-8-sig", "replace").replace("\r\n", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(read_config_text(path))
    except tomllib.TOMLDecodeError as error:
        raise malformed(path, str(error)) from error


def is_true(value: object) -> bool:
    return str(value).lower() in ("1", "true", "t", "yes", "y", "on")


def malformed(path: Path, evidence: str) -> UsageError:
    return UsageError(Code.BAD_CONFIGURATION, f"{path} cannot be understood", evidence, "correct that file")
