"""Finds every file that could change how a kernel compiles. gpubuild adds this module to PyCUDA.

NVRTC cannot preprocess, and nvcc takes a process to do it. So this reads the directives itself, and errs on
one side only: it follows every branch of every #if, and looks for each name in every folder. A place where
a header is absent counts too, since a file that appears there may be the one included.
"""

from __future__ import annotations

import functools
import os
import re
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from pycuda._kernel_cache import Watched

_COMMENT = r"/\*[^*]*\*+(?:[^/*][^*]*\*+)*/"
_GAP = rf"(?:[ \t\f\v]|{_COMMENT})*"
# Comments are not taken out first, since a mistake about where one starts would hide real directives. For
# the same reason the rest of the line is only looked at, and is searched again.
_DIRECTIVE = re.compile(
    rf"(?:\n|\*/)[ \t\f\v]*(?:#|%:|\?\?=)(?={_GAP}(\w+){_GAP}((?:[^\n/]+|{_COMMENT}|/)*))"
)
_NAME = re.compile(r'"([^"\n]+)"|<([^>\n]+)>')
# The toolkit wraps the operator in a macro, _CCCL_HAS_INCLUDE, whose uses this finds as well.
_ASKS = re.compile(rf"\w*has_(?:include|embed)\w*(\s*\({_GAP})?", re.IGNORECASE)
_WRAPPER = re.compile(r"_\w*has_include\w*\((\w+)\)\s*(?:[01]|__has_include\w*\(\1\))\s*$", re.IGNORECASE)
_IS_DEFINED = re.compile(r"defined\s*\(?\s*\w+")
_INCLUDES = ("include", "include_next", "import", "embed")


class Text(NamedTuple):
    """A source file, as far as the preprocessor goes."""

    included: Sequence[str]
    asked_about: Sequence[str]
    # Whether it names a header in a way that only a preprocessor could follow, as through a macro.
    unsure: bool
    # Whether such a header is only asked about, so that no list of the files that were read can show it.
    asks_unsurely: bool


@functools.lru_cache(maxsize=2048)
def read_text(data: bytes) -> Text:
    content = re.sub(r"\r\n?", "\n", data.decode("utf-8", "surrogateescape"))
    content = re.sub(r"(?:\\|\?\?/)[ \t]*\n", "", content.lstrip("\ufeff"))
    directives = _DIRECTIVE.findall("\n" + content)
    # With such a mark after it, "#include" is a word in a comment. glibc has one.
    named = [rest for keyword, rest in directives if keyword in _INCLUDES and rest[:1] not in "',.;:)"]
    included = list(map(_NAME.match, named))
    asked = [name for keyword, rest in directives for name in _asked_about(keyword, rest)]
    # Text with zeros in it is UTF-16, or no text.
    asks_unsurely = None in asked or "\0" in content
    return Text(_names(included), _names(asked), asks_unsurely or None in included, asks_unsurely)


def _asked_about(keyword: str, rest: str) -> Iterator[re.Match[str] | None]:
    if keyword not in ("if", "elif", "define") or "has_" not in rest.lower() or _WRAPPER.match(rest):
        return
    takes_arguments = keyword == "define" and re.match(r"\w+\(", rest)
    rest = _IS_DEFINED.sub("", rest)
    for found in _ASKS.finditer(rest):
        yield _NAME.match(rest, found.end()) if found[1] and not takes_arguments else None


def _names(matches: Iterable[re.Match[str] | None]) -> list[str]:
    return [match[1] or match[2] for match in matches if match]


class Headers:
    """All that some sources may include from these folders. `skip` tells the places not to look in."""

    def __init__(
        self,
        folders: Sequence[str],
        skip: Callable[[str, str], bool] | None = None,
        watched: Watched | None = None,
    ) -> None:
        self.watched = watched or Watched()
        # Each file that was found, by its path: as read, and as parsed.
        self.data: dict[str, bytes] = {}
        self.texts: dict[str, Text] = {}
        # The names that stand for a file somewhere.
        self.found: set[str] = set()
        self._folders = folders
        self._skip = skip
        self._tried: set[tuple[str, str]] = set()

    def follow(self, names: Iterable[str], beside: str = "") -> None:
        """Read the named headers and all that they include. `beside` is the including file's folder."""
        folders = [*self._folders, *([beside] if beside else [])]
        waiting = [(folder, name) for name in names for folder in folders]
        while waiting:
            folder, name = place = waiting.pop()
            if place in self._tried or (self._skip and self._skip(folder, name)):
                continue
            self._tried.add(place)
            path = os.path.join(folder, name)
            data = self.watched.read(path)
            if data is not None:
                self.found.add(name)
                waiting += self._scan(path, data)

    def _scan(self, path: str, data: bytes) -> list[tuple[str, str]]:
        self.data[path] = data
        self.texts[path] = text = read_text(data)
        folder = os.path.dirname(path)
        # Headers that include each other through `.` or `..` have names without end.
        if re.search(r"[/\\]\.\.?(?:[/\\]|$)", folder):
            folder = self.watched.resolve(folder)
        names = [*text.included, *text.asked_about]
        return [(each, name) for name in names for each in (folder, *self._folders)]
