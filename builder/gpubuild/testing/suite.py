"""Runs a pytest suite in parallel, with a time limit on each test."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from gpubuild.core.outcome import Case, Verdict
from gpubuild.core.results import Gpu
from gpubuild.platforms import host
from gpubuild.platforms.base import GIB, Resources
from gpubuild.runtime import process
from gpubuild.runtime.monitor import Step

# Each worker needs GPU memory for a CUDA context and a test's arrays, and host memory for Python and nvcc.
_DEVICE_MEMORY_PER_WORKER = int(1.5 * GIB)
_HOST_MEMORY_PER_WORKER = int(0.7 * GIB)
_MAX_WORKERS = 16
_TIMEOUT = 6 * 3600


def fit_workers(resources: Resources, gpu: Gpu | None) -> int:
    return max(1, min(_MAX_WORKERS, resources.cores, room_for_workers(resources, gpu)))


def room_for_workers(resources: Resources, gpu: Gpu | None) -> int:
    """Return how many test processes fit in the machine's free memory and in the GPU's memory.

    A GPU in exclusive mode allows only one process.
    """
    limits = [resources.free_memory // _HOST_MEMORY_PER_WORKER]
    if gpu:
        limits.append(1 if gpu.exclusive else gpu.memory // _DEVICE_MEMORY_PER_WORKER)
    return min(limits)


def run_pytest(
    python: Path,
    folder: Path,
    selection: Sequence[str],
    *,
    layers: Sequence[Path],
    workers: int,
    seconds_each: int,
    env: Mapping[str, str],
    step: Step,
) -> list[Case]:
    """Run pytest in `folder`, which is a temporary copy of the tests, and return each test's result.

    If pytest fails without reporting a failed test, the results include a failure named "pytest".
    """
    junit = folder / "junit.xml"
    junit.unlink(missing_ok=True)
    (folder / "pytest.ini").write_text("[pytest]\n")
    arguments = ["-c", "pytest.ini", "-v", "-p", "no:cacheprovider", "--color=no", f"--junitxml={junit.name}"]
    arguments += ["-p", "xdist.plugin", f"-n{workers}", "--maxschedchunk=1", "--max-worker-restart=50"]
    # A signal cannot interrupt a call into the driver, so a test that times out has its worker killed.
    arguments += ["-p", "pytest_timeout", f"--timeout={seconds_each}", "--timeout-method=thread"]

    def follow(line: str) -> None:
        step.log(line)
        if done := re.match(r"\[gw[0-9]+\] \[ *([0-9]+)%\]", line):
            step.progress("the package's own tests", int(done[1]), 100)

    # Workers are new interpreters, so they find the tools through PYTHONPATH. Use links, because a real path
    # may contain a colon, which separates the entries.
    links = [folder.with_name(f"tools-{number}") for number in range(len(layers))]
    for link, layer in zip(links, layers, strict=True):
        if not link.exists():
            host.link(layer, link)
    variables = {
        **env,
        "PYTHONPATH": os.pathsep.join(filter(None, [*map(str, links), env.get("PYTHONPATH")])),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONIOENCODING": "utf-8",
    }
    command = [str(python), "-m", "pytest", *arguments, *selection]
    result = process.run(command, timeout=_TIMEOUT, env=variables, cwd=folder, log=follow)
    try:
        cases = read_junit(junit)
    except (OSError, ElementTree.ParseError):
        cases = []
    if not result.ok and not any(case.result == "failed" for case in cases):
        cases.append(Case("suite", "pytest", "failed", f"pytest {result.ending}\n{result.tail(3)}"))
    return cases


def read_junit(file: Path) -> list[Case]:
    cases = []
    for element in ElementTree.parse(file).iter("testcase"):
        verdict = next((child for child in element if child.tag in ("failure", "error", "skipped")), None)
        result: Verdict = "passed"
        detail = ""
        if verdict is not None:
            expected = verdict.get("type") == "pytest.xfail"
            result = "failed" if verdict.tag != "skipped" else "expected failure" if expected else "skipped"
            detail = f"{verdict.get('message', '')}\n{verdict.text or ''}".strip()
        names = element.get("classname", ""), element.get("name", "")
        cases.append(Case(*names, result, detail, float(element.get("time", 0))))
    return cases
