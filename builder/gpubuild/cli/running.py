"""Defines the `gpubuild run` and `gpubuild env` commands."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from gpubuild.cli import interrupts
from gpubuild.cli import options as shared
from gpubuild.cli.help import Command
from gpubuild.cli.options import reported
from gpubuild.cli.shells import SHELLS, assignments, default_shell
from gpubuild.core.errors import contradiction
from gpubuild.core.request import Request

if TYPE_CHECKING:
    from gpubuild.cli.output import Console
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.results import Result

_toolkit_options = shared.together(
    *map(shared.request_option, ("python", "cuda", "cuda_root", "compiler", "offline", "find_links")),
    shared.system_packages_option,
    click.option(
        "--libraries/--no-libraries",
        default=None,
        help="Include cuBLAS, cuFFT, cuRAND, cuSOLVER and cuSPARSE. "
        "Default: yes, unless the last install used --no-libraries.",
    ),
)


@click.command(
    cls=Command,
    examples=["run -- pip install pyvkfft", "run --explain -- python train.py"],
    context_settings={"allow_interspersed_args": False},
)
@_toolkit_options
@click.option("--explain", is_flag=True, help="If the command fails, name the cause that its output shows.")
@click.option("-v", "--verbose", is_flag=True, help="Show the output of every tool that gpubuild runs.")
@click.option("-q", "--quiet", is_flag=True, help="Hide gpubuild's progress, but not the command's output.")
@click.argument("command", nargs=-1, required=True)
def run(command: tuple[str, ...], explain: bool, verbose: bool, quiet: bool, **given: Any) -> int:
    """Install a matching CUDA toolkit if needed, and run a command with it."""
    from gpubuild import api
    from gpubuild.cli import reporting
    from gpubuild.cli.output import Console
    from gpubuild.platforms import host

    console, programs = Console(verbose - quiet), []

    def prepare(call: Invocation) -> Result:
        prepared = api.env(_request(given), reporter=console)
        programs.append(api.find_program(command[0], prepared))
        return prepared

    with interrupts.restored():
        exit_code = reporting.run(prepare, console, None)
    if exit_code or not isinstance(console.result, api.EnvResult):
        return exit_code
    if host.can_replace_process and not explain:
        # The command takes over this process, and with it the terminal, the signals and the exit status.
        with contextlib.suppress(OSError):
            interrupts.reset_for_another_program()
            os.execve(programs[0], command, {**os.environ, **console.result.variables})
    return _run_as_child(command, _request(given), explain, console)


def _run_as_child(command: tuple[str, ...], request: Request, explain: bool, console: Console) -> int:
    from gpubuild import api

    said = console.result.findings if console.result else ()
    try:
        result = api.run(command, request, explain=explain, started=interrupts.forward_to)
    except api.GpubuildError as error:
        console.show_finding(error.finding, sys.stderr)
        return error.exit_code
    for finding in result.findings:
        if finding not in said:
            console.show_finding(finding, sys.stderr)
    if result.status < 0:
        # End by the same signal, so that a shell's loop stops as it would have for the command itself.
        with contextlib.suppress(OSError):
            signal.signal(-result.status, signal.SIG_DFL)
        os.kill(os.getpid(), -result.status)
    return result.status


@click.command(cls=Command, examples=["env --shell bash > cuda.sh", 'env --shell github >> "$GITHUB_ENV"'])
@_toolkit_options
@click.option("--shell", type=click.Choice(SHELLS), help="The syntax to print. Default: your shell's.")
@reported
def env(call: Invocation, shell: str | None, **given: Any) -> Result:
    """Print the CUDA toolkit's environment variables, for a shell or CI."""
    from gpubuild import api

    if shell and call.console.as_json:
        raise contradiction("--shell", "--json")
    result = api.env(_request(given), reporter=call.console)
    if not call.console.as_json:
        call.console.show_exactly(assignments(result.variables, shell or default_shell()))
    return result


def _request(given: Mapping[str, Any]) -> Request:
    fields = {
        name: value for name, value in given.items() if value not in (None, False, ()) and name != "libraries"
    }
    return Request(
        "toolkit", {} if given["libraries"] is None else {"libraries": given["libraries"]}, **fields
    )
