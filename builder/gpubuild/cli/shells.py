"""Writes the commands that set environment variables, in the syntax of each supported shell.

Values are quoted or escaped, so that the shell never expands them or runs them as code.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping

from gpubuild.core import shell
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError

SHELLS = ("bash", "fish", "powershell", "cmd", "github")


def default_shell() -> str:
    if shell.ON_WINDOWS:
        return "powershell"
    return "fish" if os.environ.get("SHELL", "").endswith("fish") else "bash"


def assignments(variables: Mapping[str, str], syntax: str) -> str:
    return "".join(_assignment(name, value, syntax) + "\n" for name, value in variables.items())


def _assignment(name: str, value: str, syntax: str) -> str:
    match syntax:
        case "fish":
            return f"set -gx {name} '" + re.sub(r"(['\\])", r"\\\1", value) + "'"
        case "powershell":
            # PowerShell takes curly quotes for straight ones.
            return f"$env:{name} = '" + re.sub("(['\u2018-\u201b])", r"\1\1", value) + "'"
        case "cmd":
            _require_one_line(name, value, syntax)
            # This is for a batch file, in which a percent sign is doubled.
            return f"set {name}=" + re.sub(r'([\^&|<>()"])', r"^\1", value).replace("%", "%%")
        case "github":
            _require_one_line(name, value, syntax)
            return f"{name}={value}"
    return f"export {name}={shlex.quote(value)}"


def _require_one_line(name: str, value: str, syntax: str) -> None:
    if re.search(r"[\r\n]", value):
        summary = f"{name} holds a line break, which --shell {syntax} cannot write"
        raise UsageError(Code.BAD_USAGE, summary, remedy="correct that variable, or use `gpubuild run`")
