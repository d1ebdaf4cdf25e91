"""Compares the cost of frequent calls in gpubuild's build of PyCUDA and in pip's build.

Usage: call_overhead.py GPUBUILD_VENV PIP_VENV

A shared host's speed changes from one second to the next, so two processes take turns on one core, for a few
milliseconds each. A process's memory layout also affects its speed, so several pairs of processes are
measured.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

CALLS = ("kernel launch", "pool allocation")
PAIRS, TURNS = 7, 15


def compare_calls(gpubuild_venv: Path, pip_venv: Path) -> None:
    # Comparing pip's build with itself shows how much of a difference is noise.
    for label, venv in (("gpubuild's build", gpubuild_venv), ("pip's build", pip_venv)):
        pairs = [_time_pair(venv, pip_venv) for _ in range(PAIRS)]
        print(f"\n{label} against pip's; same exported names: {all(same for same, _ in pairs)}")
        for call in CALLS:
            turns = [times[call] for _, times in pairs]
            time, pip_time = (median(turn[side] for pair in turns for turn in pair) for side in (0, 1))
            excess = [median(first / second for first, second in pair) - 1 for pair in turns]
            print(
                f"{call}: {time:.3f} us against {pip_time:.3f} us; "
                f"{median(excess):+.1%} (pairs from {min(excess):+.1%} to {max(excess):+.1%})"
            )


def _time_pair(first_venv: Path, second_venv: Path) -> tuple[bool, dict[str, list[list[float]]]]:
    with _start(first_venv) as first, _start(second_venv) as second:
        same_names = _read_answer(first) == _read_answer(second)
        return same_names, {
            call: [[_time(first, call), _time(second, call)] for _ in range(TURNS)] for call in CALLS
        }


def _start(venv: Path) -> subprocess.Popen:
    command = [venv / "bin/python", Path(__file__).with_name("call_timer.py")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _time(timer: subprocess.Popen, call: str) -> float:
    print(call, file=timer.stdin, flush=True)
    return _read_answer(timer)


def _read_answer(timer: subprocess.Popen):
    return json.loads(timer.stdout.readline() or sys.exit(f"{timer.args[0]} could not time the calls"))


if __name__ == "__main__":
    compare_calls(*map(Path, sys.argv[1:]))
