"""Wraps prose to the terminal's width, and finds the commands in it, which must stay on one line."""

from __future__ import annotations

import re
import textwrap

_GPUBUILD = (
    r"gpubuild (?:[\w-]+ --|(?:sync|run|env|test|status|doctor|explain|rollback|uninstall|wheel|cache)\b)"
)
_PROGRAM = (
    r"(?:sudo [a-z]|(?:pip|uv|conda) (?:install|uninstall|config|pip|sync|lock)\b|(?:export|unset) [A-Z_])"
)
# Text in backticks; or a command that starts a line or follows a colon, up to the end or to a remark on it.
COMMAND = re.compile(
    r"`[^`]+`|(?:(?<=^)|(?<=: )|(?<=\bor )|(?<=  ))"
    rf"(?:{_GPUBUILD}|gpubuild [\w-]+$|{_PROGRAM})(?:(?!  +\(|; |, ).)*"
)
# While the text is wrapped, this stands for a space in a command. `printable` has removed any real one.
_KEPT_SPACE = "\0"
_NUMBER_AND_WORD = re.compile(r"(?<=[0-9]) (?=(?:s|MB|GiB|passed|failed|skipped|expected)\b)")
_NARROWEST = 40


def wrapped(prefix: str, text: str, width: int | None) -> list[str]:
    """Return the prefix and the text as lines of at most `width`, with later lines indented under the text.

    A word or a command that is too long is not broken. With no width, the text stays on one line.
    """
    if width is None or len(prefix + text) <= width:
        return [prefix + text]
    protected = COMMAND.sub(lambda match: match[0].replace(" ", _KEPT_SPACE), text)
    protected = _NUMBER_AND_WORD.sub(_KEPT_SPACE, protected)
    lines = textwrap.wrap(
        protected,
        max(width, _NARROWEST),
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace(_KEPT_SPACE, " ") for line in lines]
