"""Reads pip's requirements files, and the lists that `conda list` exports.

gpubuild has its own parser because pip's parser is not public, and the third-party parsers either lose
options and line numbers or are unmaintained.
"""

from __future__ import annotations

import getopt
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.core.redact import redact
from gpubuild.project.lines import absolute, pip_line, unreadable
from gpubuild.project.model import Contents, IndexOptions, Role
from gpubuild.project.text import read_project_text

_LONGEST_LINE = 200_000
_SHORT_OPTIONS = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-i": "--index-url",
    "-f": "--find-links",
}
_LONG_OPTIONS = (
    *("requirement=", "constraint=", "editable=", "hash=", "index-url=", "extra-index-url=", "find-links="),
    *("no-index", "trusted-host=", "only-binary=", "pre", "require-hashes", "prefer-binary", "no-binary="),
    *("use-feature=", "config-settings=", "global-option=", "install-option="),
)
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")


class RequirementsReader:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._seen: set[tuple[str, Role]] = set()

    def read_file(self, file: Path, role: Role = Role.REQUIRED, included_at: str = "") -> None:
        if (os.path.realpath(file), role) in self._seen:
            return
        self._seen.add((os.path.realpath(file), role))
        text = read_project_text(file, self._contents, included_at)
        for number, line in _logical_lines(text):
            self.read_line(line, file, number, role)

    def read_line(self, text: str, file: Path, number: int, role: Role = Role.REQUIRED) -> None:
        lines = self._contents.constraints
        text = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda match: os.environ.get(match[1], match[0]), text).strip()
        if text in ("", "@EXPLICIT"):
            return
        if len(text) > _LONGEST_LINE:
            lines.append(unreadable(text, file, number, f"it is longer than {_LONGEST_LINE} characters"))
            return
        start = re.search(r"(?:^|\s)-", text)
        requirement, rest = (text[: start.start()].strip(), text[start.start() :]) if start else (text, "")
        words = [re.sub(r"\"([^\"]*)\"|'([^']*)'", r"\1\2", word) for word in _WORD.findall(rest)]
        try:
            pairs, others = getopt.gnu_getopt(words, "r:c:e:i:f:", _LONG_OPTIONS)
        except getopt.GetoptError as error:
            lines.append(unreadable(text, file, number, error.msg))
            return
        options = [(_SHORT_OPTIONS.get(name, name), value) for name, value in pairs]
        if editable := [value for name, value in options if name == "--editable"]:
            requirement = " ".join([editable[0], *others])
        elif others:
            lines.append(unreadable(text, file, number, f"{others[0]} is not an option"))
            return
        if requirement:
            hashes = tuple(value.lower() for name, value in options if name == "--hash")
            lines.append(replace(pip_line(requirement, file, number), role=role, hashes=hashes))
        for name, value in options:
            if not (requirement and name in ("--editable", "--hash")):
                self._follow_option(name, value, file, number, role)

    def _follow_option(self, name: str, value: str, file: Path, number: int, role: Role) -> None:
        contents = self._contents
        if name in ("--requirement", "--constraint"):
            if "://" in value:
                summary = f"{file}:{number} includes a file from a URL, {redact(value)}"
                raise UsageError(
                    Code.BAD_CONFIGURATION, summary, remedy="download that file, and give its path"
                )
            role = Role.CONSTRAINT if name == "--constraint" else role
            self.read_file(Path(absolute(value, file)), role, f"{file}:{number}")
        elif changed := _with_option(contents.index_options, name, value, file):
            contents.index_options = changed.set_at(file, number)
        elif name != "--prefer-binary":
            contents.constraints.append(
                unreadable(f"{name} {value}", file, number, "gpubuild does not support this option")
            )


def _with_option(options: IndexOptions, name: str, value: str, file: Path) -> IndexOptions | None:
    match name:
        case "--index-url":
            return options.with_main_index(absolute(value, file))
        case "--extra-index-url":
            return options.with_extra_index(absolute(value, file))
        case "--no-index":
            return replace(options, no_index=True)
        case "--find-links":
            return replace(options, find_links=(*options.find_links, absolute(value, file)))
        case "--trusted-host":
            return replace(options, trusted_hosts=(*options.trusted_hosts, value))
        case "--only-binary":
            return replace(options, only_binary=(*options.only_binary, *value.split(",")))
        case "--pre":
            return replace(options, pre=True)
        case "--require-hashes":
            return replace(options, require_hashes=True)
    return None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line, with comments removed and backslash continuations joined."""
    start, parts = 0, []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        start = start or number
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield start, "".join(parts)
            start, parts = 0, []
