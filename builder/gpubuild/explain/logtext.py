"""Converts a log to blocks of plain text, whatever its encoding and terminal formatting.

Only a few blocks are in memory at a time, so the log can be very large.
"""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import webencodings

from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.explain.repeats import Repeats

MOST_BYTES = 256 << 20
_BLOCK = 1 << 18
_GZIP = b"\x1f\x8b"
# The widths that a terminal, an editor or PowerShell may have wrapped a log at.
_WIDTHS = range(60, 201)
# Neighbouring blocks share this many characters, so that a line which crosses the boundary is seen whole.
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
    **dict.fromkeys(("\ufeff", "\ufffd"), ""),
    "\r\n": "\n",
    "\r": "\n",
}
# The prefixes that quoting, Docker, CI systems and syslog put before each line.
_PREFIX = re.compile(
    r"(?:[>|] ?|#[0-9]+ |[0-9]+\.[0-9]+ |\[?[0-9]{4}-[0-9-]+[T ][0-9:.,]+Z?\]? "
    r"|\[[0-9:.]+\] |##\[\w+\]|[\w.-]+ \| | )*"
)


class _Raw(io.RawIOBase):
    """Wraps any stream so that it can be buffered and peeked into."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def blocks_of(stream: BinaryIO) -> Iterator[str]:
    if stream.seekable():
        start = stream.tell()
        _require_within_limit(stream.seek(0, io.SEEK_END) - start)
        stream.seek(start)
    buffered = io.BufferedReader(_Raw(stream))
    if buffered.peek(2)[:2] != _GZIP:
        yield from _decoded(buffered)
        return
    try:
        yield from _decoded(gzip.GzipFile(fileobj=buffered))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        summary, remedy = (
            "the log is compressed with gzip, and is incomplete or damaged",
            "zcat FILE | gpubuild explain -",
        )
        raise UsageError(Code.LOG_UNREADABLE, summary, str(error), remedy) from None


def _require_within_limit(size: int) -> None:
    if size > MOST_BYTES:
        summary = f"the log is larger than {MOST_BYTES >> 20} MB"
        raise UsageError(
            Code.LOG_TOO_LARGE,
            summary,
            remedy="explain only its end: `tail -c 50M FILE | gpubuild explain -`",
        )


def _decoded(stream: io.BufferedIOBase) -> Iterator[str]:
    """Yield overlapping blocks of plain text. The log is UTF-8, unless a byte order mark says UTF-16."""
    raw = stream.read(_BLOCK)
    decoder, size, rest = webencodings.IncrementalDecoder("utf-8"), 0, ""
    repeats = Repeats()
    while raw:
        size += len(raw)
        _require_within_limit(size)
        text, raw = rest + decoder.decode(raw), stream.read(_BLOCK)
        end = text.rfind("\n", -_BLOCK // 4) % (len(text) + 1) if raw else len(text)
        yield plain(repeats.left_out_of(text[:end]) if raw else text)
        start = max(end - _OVERLAP, 0)
        rest = text[max(text.find("\n", start, end) + 1, start) :]


def plain(text: str) -> str:
    """Return the text without NULs, escape sequences, colour codes, curly quotes or carriage returns."""
    text = text.replace("\0", "")
    # This is done twice, because a log that contains a repr may itself be inside one.
    for _ in range(2 * ("\\" in text)):
        text = _HAS_BACKSLASH.sub(_without_repr, text)
    text = _ESCAPES.sub("", text)
    for fancy, simple in _PLAIN.items():
        text = text.replace(fancy, simple)
    return text


def readings_of(block: str) -> list[str]:
    """Return the versions of one block of a log that must be searched.

    The first version is the block itself. A terminal may have wrapped long lines, either at a fixed column or
    between words. For each of those two kinds of wrapping that the block shows, another version has the
    wrapped lines joined again.
    """
    lines = block.split("\n")
    counts = Counter(map(len, lines))
    longest = max(counts)
    # A wrapping width shows as a line length that is much more common than its neighbours.
    columns = {
        width
        for width in _WIDTHS
        if counts[width] > 2 + sum(counts[width + step] for step in (-2, 1, 2, 3)) or width == longest
    }
    readings = [block]
    if columns:
        readings.append(_rejoined(lines, min(columns) - 1, lambda line, _: _joint_at_column(line, columns)))
    if longest in _WIDTHS:
        readings.append(_rejoined(lines, 1, lambda line, following: _joint_at_word(line, following, longest)))
    return [re.sub("  +", " ", reading) for reading in readings if reading]


def _joint_at_column(line: str, columns: set[int]) -> str | None:
    """Return the text to put between this line and the next, or None if this line was not wrapped.

    `columns` holds the possible wrapping widths. The text is "" if the line fills the width. It is a space if
    the line is one character shorter, because wrapping may have removed a space there.
    """
    return "" if len(line) in columns else " " if len(line) + 1 in columns else None


def _joint_at_word(line: str, following: str, width: int) -> str | None:
    word = following.lstrip().partition(" ")[0]
    if not word or len(line) + len(word) < width:
        return None
    was_too_long = len(line) == width and len(line.rpartition(" ")[2] + word) > width
    return "" if was_too_long or re.search(r"[a-z]-$", line[-2:]) else " "


def _rejoined(lines: list[str], shortest: int, joint: Callable[[str, str], str | None]) -> str:
    """Return the long lines that result from joining wrapped lines. Omit the lines that were not wrapped."""
    pieces, is_open = [], False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        between = joint(line, following) if len(line) >= shortest else None
        if between is not None or is_open:
            pieces += [line, "\n" if between is None else between]
        is_open = between is not None
    return "".join(pieces)


def without_prefix(line: str) -> str:
    return _PREFIX.sub("", line, count=1).strip()


def _without_repr(line: re.Match[str]) -> str:
    r"""Return the line with the backslash escapes that `repr` writes replaced by their characters.

    A line with a Windows path that has single backslashes, such as bin\nvcc, is returned unchanged.
    """
    if _WINDOWS_PATH.search(line[0]) and "\\\\" not in line[0]:
        return line[0]
    text = line[0].replace("\\\\", "\1")
    for escape, character in _SHORT_ESCAPES.items():
        text = text.replace(escape, character)
    return _NUMBERED_ESCAPE.sub(_unescaped, text).replace("\1", "\\")


def _unescaped(escape: re.Match[str]) -> str:
    text = escape[0].encode().decode("unicode_escape")
    return text.encode("latin-1").decode("utf-8", "replace") if escape[0][1] == "x" else text
