"""What a person sees in a terminal: wrapped messages, help, completion and the bug report."""

import os
import pty
import re
import shlex
import subprocess
import sys

import click
import pytest

from gpubuild import __version__, cli
from gpubuild.cli.bug_report import bug_report
from gpubuild.cli.prose import wrapped
from support.commands import environment, gpubuild, sh
from support.stand_ins import write_tree

GL_MISSING = "ImportError: PyCUDA was compiled without GL extension support"


def in_a_terminal(*arguments, columns):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "gpubuild", *arguments]
    variables = environment({"COLUMNS": str(columns), "TERM": "xterm", "NO_COLOR": None})
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, env=variables)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(1 << 16).decode()


def every_command(group=cli.gpubuild):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from every_command(command) if isinstance(command, click.Group) else [command]


def test_a_finding_fits_the_terminal_and_its_command_is_highlighted():
    output = in_a_terminal("explain", GL_MISSING, columns=50)
    assert "\x1b[1mgpubuild pycuda --gl\x1b[0m" in output
    lines = re.sub(r"\x1b\[[0-9;]*m", "", output).splitlines()
    assert max(map(len, lines)) <= 50
    assert " ".join(lines).split() == gpubuild("explain", GL_MISSING).stdout.split()


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "or {}",
        "to make a new environment for this project, run `{}` and try again",
        "this will make a new environment for the project: {}",
    ],
)
def test_a_command_is_never_broken(text):
    command = "gpubuild pycuda --gl --python '/a folder/with spaces/env' --cuda 12.4"
    assert any(command in line for line in wrapped("  fix: ", text.format(command), 40))


def test_help_fits_80_columns_and_has_groups_and_examples():
    text = gpubuild("help", "pycuda", env={"COLUMNS": "80"}).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert text.index("--gl") < text.index("\nCUDA and compiler:\n") < text.index("\nExamples:\n")


def test_every_command_has_an_example_whose_options_exist():
    for command in every_command():
        flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert command.examples
        for example in command.examples:
            assert {word for word in shlex.split(example) if re.match("--?[a-z]", word)} <= flags, example


def test_install_suggests_the_package_as_the_command():
    assert "`gpubuild pycuda --gl`" in gpubuild("install", "pycuda", "--gl", expect=2).stderr


def test_bash_completes_commands_and_options():
    script = """
    eval "$(gpubuild completion bash)"
    COMP_WORDS=(gpubuild "$@") COMP_CWORD=$#
    _gpubuild_completion gpubuild
    echo "${COMPREPLY[@]}"
    """
    path = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    assert sh("bash", "-c", script, "bash", "pyc", env=path) == "pycuda"
    assert sh("bash", "-c", script, "bash", "libgpuarray", "--mat", env=path) == "--match-pygpu"


def test_the_report_has_the_version_and_no_home_folder(venv):
    text = gpubuild(
        "doctor", "--report", "--python", venv, env={"HOME": venv.root.parent}, expect=None
    ).stdout
    assert text.startswith(f"```text\ngpubuild     {__version__}")
    assert f"~/{venv.root.name}" in text
    assert str(venv.root.parent) not in text


def test_the_report_hides_other_users_names():
    text = bug_report(["in /home/ada lovelace/env", r"in C:\Users\Zoë\env"])
    assert "in /home/USER/env\nin C:\\Users\\USER\\env" in text


def test_an_old_python_is_named_with_its_version_and_the_way_out(tmp_path):
    # This stands in for Python 2.7, which cannot parse gpubuild's probes.
    script = '#!/bin/sh\n[ "$1" = --version ] && echo Python 2.7.18 >&2 && exit\necho SyntaxError >&2; exit 1'
    python = write_tree(tmp_path, {"python": script}) / "python"
    python.chmod(0o755)
    cause = gpubuild("pycuda", "--python", python, "--json", expect=3).cause
    assert "Python 2.7.18" in cause["summary"]
    assert "--create" in cause["remedy"]
