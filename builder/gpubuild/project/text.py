"""Reads the text of a project's file, and finds the line number of a key or value in that text."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import read_config_text
from gpubuild.core.errors import UsageError
from gpubuild.project.model import Contents

_TABLE = re.compile(r"\s*\[+([^\[\]]+)\]")
# A quoted string, or the key that starts a line.
_TOKEN = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'|^\s*([\w.-]+)\s*=""")


def read_project_text(file: Path, contents: Contents, included_at: str = "") -> str:
    """Return the file's text, and add the file to `contents.files`.

    Raise UsageError if the file cannot be read or is not text. `included_at` names the file and line that
    include this file, for the error message.
    """
    if os.path.isdir(file) or not os.access(file, os.R_OK):
        evidence = f"{included_at} includes it" if included_at else ""
        raise UsageError(
            Code.BAD_CONFIGURATION, f"{file} is not a file that can be read", evidence, "correct the path"
        )
    text = read_config_text(file)
    if "\0" in text:
        raise UsageError(Code.BAD_CONFIGURATION, f"{file} is not a text file", remedy="save it as UTF-8")
    contents.files.append(file)
    return text


class LineNumbers:
    """Finds the line number of a key or string in a TOML or JSON file.

    This class exists because the TOML and JSON parsers do not report line numbers.
    """

    def __init__(self, text: str) -> None:
        self._text = text

    def of(self, token: str, table: str = "") -> int:
        """Return the number of the first line with this key or string, preferring the given TOML table."""
        keys = ((table, token), (f"{table}.{token}", ""), ("", token))
        return next((self._index[key] for key in keys if key in self._index), 1)

    @functools.cached_property
    def _index(self) -> dict[tuple[str, str], int]:
        index: dict[tuple[str, str], int] = {}
        table = ""
        for number, line in enumerate(self._text.split("\n"), 1):
            if header := _TABLE.match(line):
                table = header[1].replace('"', "").strip()
                index.setdefault((table, ""), number)
            for match in () if line.lstrip().startswith("#") else _TOKEN.finditer(line[:10_000]):
                token = "".join(filter(None, match.groups())).replace('\\"', '"')
                index.setdefault((table, token), number)
                index.setdefault(("", token), number)
        return index
