"""How an installed pygpu is tested, on CUDA or OpenCL."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from packaging.version import Version

from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.fs import read_text
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.recipe import Patch
from gpubuild.registry import patch_path
from gpubuild.runtime import probing, process
from gpubuild.testing.outcome import Case, Device
from gpubuild.testing.runner import TestRun

from .layout import PROBES

# From each test function. The whole suite takes a quarter of an hour on a CPU, nearly all of it compiling.
_SAMPLE_ON_A_CPU = 2
_TIMEOUT = 6 * 3600


@dataclass(frozen=True)
class KnownFailure:
    # Matches the case's name, a newline, and its error.
    pattern: str
    condition: Callable[[TestRun], bool]
    reason: str


def _on_opencl(run: TestRun) -> bool:
    return bool(run.device and run.device.address.startswith("opencl"))


def _unpatched_on_new_numpy(run: TestRun) -> bool:
    numpy = visible_distributions(run.target)["numpy"]
    return run.settings is None and Version(numpy.version) >= Version("1.23")


KNOWN_FAILURES = (
    KnownFailure(r"Missing Blas library", _on_opencl, "BLAS on OpenCL needs CLBlast, which is not installed"),
    KnownFailure(
        r"^test_gemv.*\n(?s:.*)nan",
        _on_opencl,
        "CLBlast's gemv reads an output that was never set, and now and then finds NaN there",
    ),
    KnownFailure(
        r"Unknown flag", _unpatched_on_new_numpy, "the test asks NumPy for UPDATEIFCOPY, which 1.23 removed"
    ),
)


def choose_device(run: TestRun) -> Device | None:
    """The one that upstream's variables name; else CUDA's first; else OpenCL's first, GPUs before CPUs."""
    names = [os.environ.get(name, "") for name in ("GPUARRAY_TEST_DEVICE", "DEVICE")]
    wanted = next((name for name in names if name.startswith(("cuda", "opencl"))), None)
    devices = [Device(gpu.name, True, f"cuda{number}") for number, gpu in enumerate(run.driver.gpus)]
    if not devices or (wanted and wanted.startswith("opencl")):
        for found in probing.ask(run.target.python, PROBES / "opencl_devices.py", env=run.env).each:
            name = f"{found['name']} (OpenCL{'' if found['is_gpu'] else ', a CPU'})"
            devices.append(Device(name, found["is_gpu"], found["address"]))
    if wanted is None:
        return min(devices, key=lambda device: not device.is_gpu, default=None)
    chosen = next((device for device in devices if device.address in (wanted, wanted + "0")), None)
    if chosen is None:
        present = ", ".join(device.address for device in devices) or "none"
        remedy = "correct GPUARRAY_TEST_DEVICE or DEVICE, or unset it"
        run.notes.append(
            Finding("no-gpu-visible", "warning", f"there is no {wanted}", f"devices: {present}", remedy)
        )
    return chosen


def test(run: TestRun) -> None:
    assert run.device
    run.smoke(PROBES / "compute.py", run.device.address)
    if "theano" in visible_distributions(run.target):
        run.smoke(PROBES / "with_theano.py", run.device.address)
    if run.wants_suite:
        _run_suite(run, run.device)


def _run_suite(run: TestRun, device: Device) -> None:
    results = run.scratch / "results.json"
    arguments = [
        f"--device={device.address}",
        f"--workers={run.workers}",
        f"--results={results}",
        "--verbose",
    ]
    try:
        arguments += [f"--also={folder}" for folder in run.tools()]
    except UnsupportedError as obstacle:
        run.note_not_run("the BLAS cases, which need SciPy,", obstacle)
    if not device.is_gpu and run.depth != "full":
        arguments.append(f"--sample={_SAMPLE_ON_A_CPU}")
        summary = "on a CPU, a fixed sample of upstream's suite runs"
        run.notes.append(Finding("suite-sampled", "info", summary, remedy="--test full runs it all"))

    with run.suite_step() as step:

        def follow(line: str) -> None:
            step.log(line)
            if counts := re.match(r"([0-9]+)/([0-9]+) ", line):
                step.progress("upstream's suite", int(counts[1]), int(counts[2]))

        step.announce(f"upstream's tests, {run.workers} at a time")
        script = patch_path(run.recipe, Patch("run_suite.py"))
        env = run.env | {"PYTHONDONTWRITEBYTECODE": "1"}
        ended = process.run(
            [run.target.python, script, *arguments], timeout=_TIMEOUT, env=env, cwd=run.scratch, log=follow
        )
        cases = [Case(**fields) for fields in json.loads(read_text(results) or "[]")]
        run.cases += [_excused(case, run) for case in cases]
        for case in cases:
            if (case.name, case.result) == ("collection", "skipped"):
                run.notes.append(
                    Finding("suite-not-run", "warning", f"upstream's {case.group} was not run", case.detail)
                )
        if not cases:
            run.cases.append(Case("suite", "runner", "failed", f"it {ended.ending}\n{ended.tail(3)}"))


def _excused(case: Case, run: TestRun) -> Case:
    for known in KNOWN_FAILURES if case.result == "failed" else ():
        if re.search(known.pattern, f"{case.name}\n{case.detail}") and known.condition(run):
            return replace(case, result="expected failure", detail=f"{known.reason}\n{case.detail}")
    return case
