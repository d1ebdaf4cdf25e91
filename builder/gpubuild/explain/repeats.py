"""Speeds up the search of a large log, by skipping frequent lines that differ only in their numbers."""

from __future__ import annotations

from collections import Counter

_NUMERALS = b"0123456789abcdef"
_OFTEN = 20
# This many lines are kept on each side of a new line, which may be one piece of a wrapped line.
_AROUND = 3
_MOST_SHAPES = 200_000


class Repeats:
    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self._common: set[int] = set()

    def left_out_of(self, text: str) -> str:
        """Return the text without the lines that appeared many times in the texts of earlier calls.

        Lines count as equal if they differ only in decimal or hexadecimal digits. A repeated line is kept if
        it is near a new line, or if the text has many new lines.
        """
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        shapes = list(map(hash, text.encode(errors="replace").translate(None, _NUMERALS).split(b"\n")))
        new = [number for number, shape in enumerate(shapes) if shape not in self._common]
        if len(self._counts) > _MOST_SHAPES:
            self._counts.clear()
        self._counts.update(shapes[number] for number in new)
        self._common.update(shapes[number] for number in new if self._counts[shapes[number]] >= _OFTEN)
        if len(new) * _AROUND > len(shapes):
            return text
        lines = text.split("\n")
        kept = {near for number in new for near in range(max(number - _AROUND, 0), number + _AROUND + 1)}
        return "\n".join(lines[number] for number in sorted(kept) if number < len(lines))
