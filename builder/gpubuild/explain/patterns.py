"""Searches a log for hundreds of regular expressions, in a way that is fast even on a large log."""

from __future__ import annotations

import functools
import re
import string
from collections.abc import Iterable
from dataclasses import dataclass

from gpubuild.explain.logtext import readings_of, without_prefix

_TOKEN = re.compile(r"\\.|\[.*?\]|\{.*?\}|.")
_AROUND = 150
_LETTERS_ALONE = bytes(byte if chr(byte) in string.ascii_lowercase else ord(" ") for byte in range(256))


@dataclass(frozen=True)
class Pattern:
    text: str

    @functools.cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.text.replace("'", r"[^\w\s]{0,3}"), re.MULTILINE)

    @functools.cached_property
    def literals(self) -> list[str]:
        """The pieces of plain text that every match must contain, longest first."""
        runs, depth = [""], 0
        for token in _TOKEN.findall(self.text):
            depth += (token == "(") - (token == ")")
            if token[0] in "?*{":
                runs[-1] = runs[-1][:-1]
            if not depth and re.fullmatch(r"\\\W|[^.?*+{()'^$]", token):
                runs[-1] += token[-1]
            else:
                runs.append("")
        return sorted(filter(None, runs), key=len, reverse=True)

    @functools.cached_property
    def words(self) -> frozenset[bytes]:
        return frozenset(_words_in(" ".join(self.literals)))

    def search(self, text: str) -> re.Match[str] | None:
        """Return the pattern's first match in the text, or None.

        For speed, a line is searched only if it contains the pattern's longest piece of plain text.
        """
        literal, end = next(iter(self.literals), ""), 0
        if not all(piece in text for piece in self.literals[1:]):
            return None
        while (place := text.find(literal, end)) >= 0:
            end = text.find("\n", place) % (len(text) + 1)
            if match := self.regex.search(text, text.rfind("\n", 0, place) + 1, end):
                return match
            end += 1
        return None


@dataclass(frozen=True, order=True)
class Sighting:
    """A place in a log at which a pattern matches."""

    block: int
    offset: int
    line: str
    # The text that the pattern's last group captured.
    value: str = ""


def first_sightings(blocks: Iterable[str], patterns: Iterable[Pattern]) -> dict[Pattern, Sighting]:
    """Return the place of each pattern's first match in the blocks. Omit the patterns that never match.

    For speed, a pattern is not tried until every word that the pattern requires has appeared in the log. That
    check is cheap, because a log has few distinct words.
    """
    unseen, seen = set(patterns), {}
    absent = {word for pattern in unseen for word in pattern.words}
    known: set[bytes] = set()
    for number, block in enumerate(blocks):
        for reading in readings_of(block):
            # This is the only letter whose lower case is longer, which would shift every later offset.
            folded = reading.replace("\u0130", "I").lower()
            if new := b" ".join(set(_words_in(folded)) - known):
                absent = {word for word in absent if word not in new}
                known.update(new.split() if len(known) < 100_000 else ())
            for pattern in [p for p in unseen if absent.isdisjoint(p.words)]:
                if match := pattern.search(folded):
                    start = max(folded.rfind("\n", 0, match.start()) + 1, match.start() - _AROUND)
                    line = without_prefix(reading[start : match.end() + _AROUND].partition("\n")[0])
                    seen[pattern] = Sighting(number, match.start(), line, (match[0], *match.groups(""))[-1])
                    unseen.remove(pattern)
    return seen


def _words_in(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_LETTERS_ALONE).split()
