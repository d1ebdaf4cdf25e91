"""Writes a command so that it can be pasted into the user's shell."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable

ON_WINDOWS = os.sep == "\\"


def join(words: Iterable[object], *, windows: bool = ON_WINDOWS) -> str:
    return " ".join(quote(word, windows=windows) for word in words)


def quote(word: object, *, windows: bool = ON_WINDOWS) -> str:
    """Quote a word for the shell. On Windows, prefer a form that works in both cmd and PowerShell."""
    text = str(word)
    if not windows:
        return shlex.quote(text)
    if re.fullmatch(r"[\w:\\/.=+-]+", text) and not re.match(r"-\w[^=]*[.:]", text):
        return text
    # PowerShell treats these characters specially inside double quotes. Only cmd sets PROMPT, so if PROMPT is
    # not set, the shell is PowerShell.
    if re.search(r'[$`"]', text) and "PROMPT" not in os.environ:
        return "'" + text.replace("'", "''") + "'"
    # Programs treat a backslash before a quote as an escape, so double such backslashes.
    escaped = re.sub(r'(\\*)("|$)', lambda found: found[1] * 2 + found[2] * 2, text)
    return '"' + re.sub(r"%(?=\w+%)", '"^%"', escaped) + '"'
