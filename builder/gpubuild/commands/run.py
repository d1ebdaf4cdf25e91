"""Implements `env` and `run`, which let other programs use a matching CUDA toolkit.

`env` returns the toolkit's environment variables. `run` starts a program with those variables.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.commands.explain import explain as explain_log
from gpubuild.commands.session import begin
from gpubuild.core.codes import Code
from gpubuild.core.errors import CommandNotFoundError, UsageError
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import EnvResult, RunResult
from gpubuild.pipeline.toolkit import TOOLKIT, provide_toolkit


def env(request: Request | None = None, *, reporter: Reporter | None = None) -> EnvResult:
    """Install the CUDA toolkit if necessary, and return the environment variables for using it.

    The result's `variables` already include this process's values, such as the rest of PATH. This process's
    own environment variables are not changed.

    Args:
        request: Chooses the environment and the CUDA version. It must be for the package "toolkit", as in
            `Request("toolkit", python=".venv", cuda="12.4")`. The default is `Request("toolkit")`.
        reporter: Receives progress, and the result so far.
    """
    request = request or Request(TOOLKIT)
    with begin(EnvResult(), reporter) as session:
        if request.package != TOOLKIT or request.create or not request.install:
            remedy = f'pass Request("{TOOLKIT}", ...), without `create` or `install=False`'
            raise UsageError(
                Code.BAD_USAGE,
                "the request must install the toolkit into an existing environment",
                remedy=remedy,
            )
        session.result = provide_toolkit(session, replace(request, test=request.test or "none"))
    return session.result


def run(
    command: Sequence[StrPath],
    request: Request | None = None,
    *,
    explain: bool = False,
    started: Callable[[int], None] = lambda pid: None,
    reporter: Reporter | None = None,
) -> RunResult:
    """Run a command with the environment variables from `env`, and wait for it to finish.

    The command uses this process's standard input, output and error. Its exit status is the result's
    `status`, and the result is `ok` only if that status is 0.

    Args:
        command: The program and its arguments, as a list. No shell is used.
        request: Chooses the environment and the CUDA version, as for `env`.
        explain: If the command fails, look for known causes in its output, and add them to the findings.
        started: Is called with the command's process id once the command has started.
        reporter: Receives progress, and the result so far.

    Raises:
        GpubuildError: The toolkit cannot be installed, or the program is not found.
    """
    from gpubuild.runtime.foreground import run_in_foreground

    if isinstance(command, str) or not command:
        raise UsageError(
            Code.BAD_USAGE,
            f"the command is {command!r}",
            remedy="pass the program and its arguments as a list",
        )
    words = [os.fspath(word) for word in command]
    prepared = env(request, reporter=reporter)
    program, variables = find_program(words[0], prepared), {**os.environ, **prepared.variables}
    with begin(RunResult(**vars(prepared)), reporter) as session:
        status, output = run_in_foreground(program, words, variables, started, keeps_output=explain)
        session.result = replace(session.result, status=status)
        if status > 0 and output.strip():
            session.note(*explain_log(output, python=prepared.environment).findings)
    return session.result


def find_program(name: str, prepared: EnvResult) -> str:
    """Return the path of the program `name` on the PATH of `prepared`, which is a result of `env`.

    Raise GpubuildError if there is no such program, or if `name` is pip and the target venv has no pip.
    """
    variables: Mapping[str, str] = prepared.variables
    program = shutil.which(name, path=variables["PATH"])
    if program is None:
        summary = f"{name} cannot be run" if os.path.exists(name) else f"there is no command {name}"
        raise CommandNotFoundError(
            Code.COMMAND_NOT_FOUND, summary, remedy="check its name, path and permissions"
        )
    # Another environment's pip would install packages there, and not where the toolkit is.
    if (
        name in ("pip", "pip3")
        and "VIRTUAL_ENV" in variables
        and not Path(program).is_relative_to(variables["VIRTUAL_ENV"])
    ):
        summary = f"the venv in {variables['VIRTUAL_ENV']} has no pip"
        remedy = "use `uv pip`\nor add pip with `gpubuild run -- python -m ensurepip --default-pip`"
        raise CommandNotFoundError(
            Code.COMMAND_NOT_FOUND, summary, f"{program} belongs to another environment", remedy
        )
    return program
