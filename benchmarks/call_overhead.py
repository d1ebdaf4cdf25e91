"""Usage: call_overhead.py OUR_VENV PIPS_VENV

Compares what frequent calls cost in two builds of PyCUDA. A shared host's speed changes from one second to
the next, so two processes take turns on one core, a few milliseconds each. A process's layout in memory
counts too, so there are several such pairs.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

CALLS = ("kernel launch", "pool allocation")
PAIRS, TURNS = 7, 15


def compare_calls(ours: Path, pips: Path) -> None:
    # pip's build against itself shows how much of a difference is noise.
    for label, one in (("gpubuild's build", ours), ("pip's build", pips)):
        pairs = [_time_pair(one, pips) for _ in range(PAIRS)]
        print(f"\n{label} against pip's; same exported names: {all(same for same, _ in pairs)}")
        for call in CALLS:
            turns = [times[call] for _, times in pairs]
            own, other = (median(turn[side] for pair in turns for turn in pair) for side in (0, 1))
            excess = [median(first / second for first, second in pair) - 1 for pair in turns]
            print(
                f"{call}: {own:.3f} us against {other:.3f} us; "
                f"{median(excess):+.1%} (pairs from {min(excess):+.1%} to {max(excess):+.1%})"
            )


def _time_pair(one: Path, other: Path) -> tuple[bool, dict[str, list[list[float]]]]:
    with _start(one) as first, _start(other) as second:
        same = _answer(first) == _answer(second)
        return same, {
            call: [[_time(first, call), _time(second, call)] for _ in range(TURNS)] for call in CALLS
        }


def _start(venv: Path) -> subprocess.Popen:
    command = [venv / "bin/python", Path(__file__).with_name("call_timer.py")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _time(timer: subprocess.Popen, call: str) -> float:
    print(call, file=timer.stdin, flush=True)
    return _answer(timer)


def _answer(timer: subprocess.Popen):
    return json.loads(timer.stdout.readline() or sys.exit(f"{timer.args[0]} could not time the calls"))


if __name__ == "__main__":
    compare_calls(*map(Path, sys.argv[1:]))
