"""Times a command, with the CPU time and memory of all its processes."""

import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

GPUBUILD = [str(Path(sys.executable).with_name("gpubuild"))]
_SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Sample:
    wall: float
    cpu: float
    # Peak memory in MB, from periodic samples. `memory` covers all of the command's processes together, and
    # `own_memory` covers only the first process.
    memory: float
    own_memory: float


def sh(*command: object, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | (env or {})
    )
    if result.returncode:
        sys.exit(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def measure(*command: object, env: dict[str, str] | None = None) -> Sample:
    peaks, finished = [0.0, 0.0], threading.Event()

    def watch(pid: int) -> None:
        while not finished.wait(_SAMPLE_SECONDS):
            peaks[0] = max(peaks[0], sum(_megabytes(member, "VmRSS") for member in _process_tree(pid)))
            peaks[1] = max(peaks[1], _megabytes(pid, "VmHWM") or _megabytes(pid, "VmRSS"))

    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=os.environ | (env or {})
        )
        threading.Thread(target=watch, args=(child.pid,), daemon=True).start()
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
        finished.set()
        child.returncode = status
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode(errors='replace')[-4000:]}")
    return Sample(wall, usage.ru_utime + usage.ru_stime, *peaks)


def median(samples: list[Sample]) -> Sample:
    return Sample(
        *(
            statistics.median(values)
            for values in zip(*(vars(sample).values() for sample in samples), strict=True)
        )
    )


def describe_machine() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    compiler = sh("g++", "--version").splitlines()[0]
    cores = f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else '?'}"
    return f"{cores}; {compiler}; Python {platform.python_version()}"


def _process_tree(root: int) -> list[int]:
    parents = {int(path.name): _status_field(int(path.name), "PPid") for path in Path("/proc").glob("[0-9]*")}
    family = [root]
    for member in family:
        family += [pid for pid, parent in parents.items() if parent == member]
    return family


def _megabytes(pid: int, name: str) -> float:
    return _status_field(pid, name) / 1024


def _status_field(pid: int, name: str) -> int:
    try:
        found = re.search(rf"^{name}:\s*([0-9]+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    except OSError:
        return 0
    return int(found[1]) if found else 0
