"""Runs a probe in a child process with a time limit, and collects its answers."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from gpubuild.platforms import host
from gpubuild.probes.protocol import MARK
from gpubuild.runtime import process

PROBES = Path(__file__).parent.with_name("probes")
_MAX_COMPILE_JOBS = 8


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["passed", "failed", "not-run"]
    detail: str = ""
    seconds: float = 0


@dataclass(frozen=True)
class Answers:
    each: tuple[dict[str, Any], ...]
    # How the child process ended, and its output without the answer lines.
    child: process.Completed

    @property
    def merged(self) -> dict[str, Any]:
        return {key: value for answer in self.each for key, value in answer.items()}

    @property
    def checks(self) -> list[Check]:
        """The results of the checks that the probe ran with `protocol.run_checks`.

        If the probe crashed or timed out during a check, that check counts as failed.
        """
        latest = {answer["check"]: answer for answer in self.each if "check" in answer}
        crash = f"Python {self.child.ending}\n{self.child.tail(4)}".strip()
        checks = [
            Check(name, answer.get("status", "failed"), answer.get("detail", crash), answer.get("seconds", 0))
            for name, answer in latest.items()
        ]
        if not any(check.status == "failed" for check in checks) and not (checks and self.child.ok):
            checks.append(Check("exit" if checks else "start", "failed", crash))
        return checks


def script_command(
    python: Path, script: Path, *arguments: str | Path, layers: Sequence[Path] = (), isolated: bool = False
) -> list[str | Path]:
    """Return the command that runs a Python script with the folders in `layers` first on sys.path.

    An `isolated` script can import only from those folders and the standard library. Any other script also
    sees the same modules as the user's programs, including PYTHONPATH and the user site-packages. The command
    disables writing bytecode, because bytecode would add files to the environment.
    """
    isolation_flags = ["-I", "-S"] if isolated else []
    return [
        python,
        "-B",
        *isolation_flags,
        PROBES / "launch.py",
        json.dumps([str(layer) for layer in layers]),
        script,
        *arguments,
    ]


def precompile(python: Path, folder: Path) -> None:
    """Compile the Python files in `folder` to bytecode, so that the tool in that folder starts faster.

    Running the tool never creates the bytecode, because `script_command` passes -B to Python.
    """
    unused = "/(lexers|styles|formatters|tests|Tests|data)/"
    jobs = f"-j{min(host.resources().cores, _MAX_COMPILE_JOBS)}"
    process.run([python, "-B", "-I", "-m", "compileall", "-q", jobs, "-x", unused, folder], timeout=300)


def ask(
    python: Path,
    script: Path,
    *arguments: str | Path,
    layers: Sequence[Path] = (),
    isolated: bool = False,
    timeout: float = 60,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    log: Callable[[str], None] | None = None,
) -> Answers:
    command = script_command(python, script, *arguments, layers=layers, isolated=isolated)
    child = process.run(command, timeout=timeout, env=env, cwd=cwd, log=log)
    answers, other = [], []
    for line in child.lines:
        if answer := parse_answer(line):
            answers.append(answer)
        else:
            other.append(line)
    return Answers(tuple(answers), process.Completed(child.returncode, tuple(other), child.timed_out))


def parse_answer(line: str) -> dict[str, Any] | None:
    if not line.startswith(MARK):
        return None
    try:
        return dict(json.loads(line[len(MARK) :]))
    except ValueError:
        return None


def environment_without(*prefixes: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def confined_to(folder: Path) -> dict[str, str]:
    """Return environment variables that make a probe write its temporary files and caches in `folder`.

    The variables also limit NumPy's OpenBLAS to one thread.
    """
    return {
        "OPENBLAS_NUM_THREADS": "1",
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder)),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "CUDA_CACHE_PATH": str(folder / "jit"),
    }
