"""Formats the output of `doctor --report`."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence

from gpubuild import __version__


def bug_report(lines: Sequence[str]) -> str:
    """Return the output `lines` as a Markdown code block, headed by gpubuild's version and the system.

    The user's home folder is replaced by ~, and the names of other home folders by USER. Passwords and tokens
    are not handled here, because the console has already removed them.
    """
    heading = [
        f"gpubuild     {__version__}, on Python {platform.python_version()}",
        f"system       {platform.platform()}",
    ]
    text = "\n".join([*heading, *lines])
    home = os.path.expanduser("~")
    for spelling in sorted({home, os.path.realpath(home)} - {os.sep}, key=len, reverse=True):
        text = re.sub(re.escape(spelling) + r"(?![\w.-])", "~", text)
    # Under sudo, or on a shared machine, paths lead into other users' home folders too.
    text = re.sub(r"(?i)(/home/|[/\\]Users[/\\])[^/\\\n]+?(?=[/\\\n]|$| \()", r"\1USER", text)
    return f"```text\n{text}\n```\n"
