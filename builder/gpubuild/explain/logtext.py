"""Turns a log, however it was saved, into blocks of plain lines. Memory stays within a few blocks."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from typing import BinaryIO

from gpubuild.core.errors import UsageError

MOST_BYTES = 256 << 20
_BLOCK = 1 << 18
# A line longer than a block is cut, and this much is seen on both sides of the cut.
_OVERLAP = 2000

_ESCAPES = re.compile(
    r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))|\^\[\[[0-9;]*[mK]"
)
_SHORT_ESCAPES = {"\\n": "\n", "\\r": "\r", "\\t": " ", "\\'": "'", '\\"': '"'}
_NUMBERED_ESCAPE = re.compile(r"(?:\\x[0-9a-f]{2})+|\\u[0-9a-f]{4}")
_HAS_BACKSLASH = re.compile(r"^[^\\\n]*\\.*", re.MULTILINE)
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\[^\\nr]|\w\\[^\\nrtxu'\"]")
# Curly quotes, also as they look when UTF-8 was read as Windows-1252, and what HTML and editors leave.
_PLAIN = {
    **dict.fromkeys(("\u2018", "\u2019", "\xe2\u20ac\u02dc", "\xe2\u20ac\u2122", "&#39;", "&#x27;"), "'"),
    **dict.fromkeys(("\u201c", "\u201d", "&quot;"), '"'),
    **dict.fromkeys(("\xa0", "\t"), " "),
    **dict.fromkeys(("\0", "\ufeff", "\ufffd"), ""),
    "\r": "\n",
}
# Of quoting, Docker, CI systems and syslog.
_PREFIX = re.compile(
    r"(?:[>|] ?|#[0-9]+ |[0-9]+\.[0-9]+ |\[?[0-9]{4}-[0-9-]+[T ][0-9:.,]+Z?\]? "
    r"|\[[0-9:.]+\] |##\[\w+\]|[\w.-]+ \| | )*"
)


def blocks_of(stream: BinaryIO) -> Iterator[str]:
    raw = stream.read(_BLOCK)
    decoder, size, rest = codecs.getincrementaldecoder(_encoding(raw))("replace"), 0, ""
    while raw:
        size += len(raw)
        if size > MOST_BYTES:
            summary = f"the log is larger than {MOST_BYTES >> 20} MB"
            raise UsageError(
                "log-too-large", summary, remedy="give its end: tail -c 50M FILE | gpubuild explain -"
            )
        text = rest + decoder.decode(raw)
        whole, _, rest = text.rpartition("\n")
        if len(rest) > _BLOCK // 4:
            whole, rest = text, text[-_OVERLAP:]
        yield plain(whole)
        raw = stream.read(_BLOCK)
    yield plain(rest)


def plain(text: str) -> str:
    # Twice, since a log that holds a repr may itself be in one.
    for _ in range(2 * ("\\" in text)):
        text = _HAS_BACKSLASH.sub(_without_repr, text)
    text = _ESCAPES.sub("", text)
    for fancy, simple in _PLAIN.items():
        text = text.replace(fancy, simple)
    return re.sub(r"  +", " ", text)


def without_prefix(line: str) -> str:
    return _PREFIX.sub("", line, count=1).strip()


def _encoding(start: bytes) -> str:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = start[0:400:2].count(0), start[1:400:2].count(0)
    if max(even, odd) > len(start[:400]) / 4 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _without_repr(line: re.Match[str]) -> str:
    """In a repr, a path's backslashes are doubled; outside one, the \\n of bin\\nvcc is no newline."""
    if _WINDOWS_PATH.search(line[0]) and "\\\\" not in line[0]:
        return line[0]
    text = line[0].replace("\\\\", "\1")
    for escape, character in _SHORT_ESCAPES.items():
        text = text.replace(escape, character)
    return _NUMBERED_ESCAPE.sub(_unescaped, text).replace("\1", "\\")


def _unescaped(escape: re.Match[str]) -> str:
    text = escape[0].encode().decode("unicode_escape")
    return text.encode("latin-1").decode("utf-8", "replace") if escape[0][1] == "x" else text
