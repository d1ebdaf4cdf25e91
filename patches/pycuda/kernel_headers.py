"""Finds the headers that a kernel could include. gpubuild adds this module to PyCUDA.

This module reads the preprocessor directives itself, because NVRTC cannot return preprocessed text, and
because running nvcc's preprocessor would start a process. It follows every branch of every #if, and looks for
each header in every folder, so it can find more headers than the compiler uses. If a header's name comes from
a macro, this module cannot follow it, and sets `Text.unsure`.

It also records each path where a header was looked for but was missing, because the compiler might include a
file that is created there later.
"""

from __future__ import annotations

import functools
import os
import re
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from pycuda._kernel_cache import Watched

_COMMENT = r"/\*[^*]*\*+(?:[^/*][^*]*\*+)*/"
_GAP = rf"(?:[ \t\f\v]|{_COMMENT})*"
# Comments are not removed first, because a mistake about where a comment starts would hide real directives.
# For the same reason, the rest of the line is matched with a lookahead, so it is also searched for
# directives.
_DIRECTIVE = re.compile(
    rf"(?:\n|\*/)[ \t\f\v]*(?:#|%:|\?\?=)(?={_GAP}(\w+){_GAP}((?:[^\n/]+|{_COMMENT}|/)*))"
)
_NAME = re.compile(r'"([^"\n]+)"|<([^>\n]+)>')
# This also matches _CCCL_HAS_INCLUDE, the macro in which the toolkit wraps __has_include.
_HAS_INCLUDE = re.compile(rf"\w*has_(?:include|embed)\w*(\s*\({_GAP})?", re.IGNORECASE)
_WRAPPER = re.compile(r"_\w*has_include\w*\((\w+)\)\s*(?:[01]|__has_include\w*\(\1\))\s*$", re.IGNORECASE)
_IS_DEFINED = re.compile(r"defined\s*\(?\s*\w+")
_INCLUDES = ("include", "include_next", "import", "embed")


class Text(NamedTuple):
    """The names of the headers that one source file includes or tests for."""

    included: Sequence[str]
    # The headers that the file tests for with __has_include.
    tested_headers: Sequence[str]
    # Whether the file names a header in a way that only a preprocessor can resolve, such as through a macro.
    unsure: bool
    # Whether such a name is in a __has_include test. That header does not show up even in the preprocessor's
    # list of the files that it read.
    has_computed_has_include: bool


@functools.lru_cache(maxsize=2048)
def read_text(data: bytes) -> Text:
    content = re.sub(r"\r\n?", "\n", data.decode("utf-8", "surrogateescape"))
    content = re.sub(r"(?:\\|\?\?/)[ \t]*\n", "", content.lstrip("\ufeff"))
    directives = _DIRECTIVE.findall("\n" + content)
    # If punctuation follows "#include", it is only a word in a comment. glibc has such a comment.
    named = [rest for keyword, rest in directives if keyword in _INCLUDES and rest[:1] not in "',.;:)"]
    included = list(map(_NAME.match, named))
    asked = [name for keyword, rest in directives for name in _asked_about(keyword, rest)]
    # A file with zero bytes is UTF-16 or binary, so its directives cannot be read.
    has_computed_has_include = None in asked or "\0" in content
    return Text(
        _names(included),
        _names(asked),
        has_computed_has_include or None in included,
        has_computed_has_include,
    )


def _asked_about(keyword: str, rest: str) -> Iterator[re.Match[str] | None]:
    if keyword not in ("if", "elif", "define") or "has_" not in rest.lower() or _WRAPPER.match(rest):
        return
    takes_arguments = keyword == "define" and re.match(r"\w+\(", rest)
    rest = _IS_DEFINED.sub("", rest)
    for found in _HAS_INCLUDE.finditer(rest):
        yield _NAME.match(rest, found.end()) if found[1] and not takes_arguments else None


def _names(matches: Iterable[re.Match[str] | None]) -> list[str]:
    return [match[1] or match[2] for match in matches if match]


class Headers:
    """Collects the headers that `follow` can reach through #include, searching in `folders`.

    The header `name` is not looked for in `folder` if `skip(folder, name)` returns true.
    """

    def __init__(
        self,
        folders: Sequence[str],
        skip: Callable[[str, str], bool] | None = None,
        watched: Watched | None = None,
    ) -> None:
        self.watched = watched or Watched()
        # The bytes and the parsed form of each file that was found, by path.
        self.data: dict[str, bytes] = {}
        self.texts: dict[str, Text] = {}
        # The header names that were found in at least one folder.
        self.found: set[str] = set()
        self._folders = folders
        self._skip = skip
        self._tried: set[tuple[str, str]] = set()

    def follow(self, names: Iterable[str], beside: str = "") -> None:
        """Read the named headers and everything they include. `beside` is the including file's folder."""
        folders = list(self._folders)
        if beside:
            folders.append(beside)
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
        # Resolve `.` and `..`. Otherwise, headers that include each other produce ever longer paths.
        if re.search(r"[/\\]\.\.?(?:[/\\]|$)", folder):
            folder = self.watched.resolve(folder)
        names = [*text.included, *text.tested_headers]
        return [(searched, name) for name in names for searched in (folder, *self._folders)]
