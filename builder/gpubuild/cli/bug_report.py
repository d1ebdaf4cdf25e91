"""Formats the output of `doctor --report`."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Sequence

from gpubuild import __version__


def bug_report(lines: Sequence[str]) -> str:
    """Return the lines as a Markdown block, with gpubuild's version and the system, and with no home folder.

    The console has already removed passwords and tokens from the lines.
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
