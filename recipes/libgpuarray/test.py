"""Tests an installed pygpu, on CUDA or OpenCL."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from gpubuild.recipe import Case, Device, Finding, TestContext, UnsupportedError, read_text, within

from .options import LibGpuArrayOptions

# How many cases of each test function to run on a CPU. There the whole suite takes a quarter of an hour,
# nearly all of it spent compiling.
_SAMPLE_ON_A_CPU = 2


@dataclass(frozen=True)
class KnownFailure:
    # A regular expression, matched against the case's name, a newline, and the case's error.
    pattern: str
    condition: Callable[[TestContext], bool]
    reason: str


def _on_opencl(ctx: TestContext[LibGpuArrayOptions]) -> bool:
    return bool(ctx.device and ctx.device.address.startswith("opencl"))


def _unpatched_gemv_on_opencl(ctx: TestContext[LibGpuArrayOptions]) -> bool:
    is_patched = ctx.options and ctx.options.uses_conda and within(ctx.installed["pygpu"], ">=0.7.6")
    return _on_opencl(ctx) and not is_patched


def _unpatched_on_new_numpy(ctx: TestContext[LibGpuArrayOptions]) -> bool:
    return ctx.options is None and within(ctx.installed["numpy"], ">=1.23")


KNOWN_FAILURES = (
    KnownFailure(r"Missing Blas library", _on_opencl, "BLAS on OpenCL needs CLBlast, which is not installed"),
    KnownFailure(
        r"^test_gemv.*\n(?s:.*)nan",
        _unpatched_gemv_on_opencl,
        "on OpenCL, this pygpu's blas.gemv sometimes returns NaN if you give it no output array; "
        "0.7.6, built with --prebuilt, does not have this bug",
    ),
    KnownFailure(
        r"Unknown flag",
        _unpatched_on_new_numpy,
        "the test uses the flag UPDATEIFCOPY, which NumPy 1.23 removed",
    ),
)


def _choose_device(ctx: TestContext[LibGpuArrayOptions]) -> Device | None:
    """Return the device to test on.

    Use the device that upstream's variables GPUARRAY_TEST_DEVICE or DEVICE name. Otherwise use the first CUDA
    device, or else the first OpenCL device, preferring a GPU to a CPU.
    """
    names = [os.environ.get(name, "") for name in ("GPUARRAY_TEST_DEVICE", "DEVICE")]
    wanted = next((name for name in names if name.startswith(("cuda", "opencl"))), None)
    devices = [Device(gpu.name, True, f"cuda{number}") for number, gpu in enumerate(ctx.driver.gpus)]
    if not devices or (wanted and wanted.startswith("opencl")):
        for found in ctx.ask("probes/opencl_devices.py").each:
            name = f"{found['name']} (OpenCL{'' if found['is_gpu'] else ', a CPU'})"
            devices.append(Device(name, found["is_gpu"], found["address"]))
    if wanted is None:
        return min(devices, key=lambda device: not device.is_gpu, default=None)
    chosen = next((device for device in devices if device.address in (wanted, wanted + "0")), None)
    if chosen is None:
        present = ", ".join(device.address for device in devices) or "none"
        summary = f"there is no {wanted} device"
        remedy = "correct GPUARRAY_TEST_DEVICE or DEVICE, or unset it"
        ctx.note(Finding("no-gpu-visible", "warning", summary, f"devices: {present}", remedy))
    return chosen


def test(ctx: TestContext[LibGpuArrayOptions], runner: Path) -> None:
    device = ctx.device = _choose_device(ctx)
    if device is None:
        return
    ctx.smoke("probes/compute.py", device.address)
    if "theano" in ctx.installed:
        ctx.smoke("probes/with_theano.py", device.address)
    if ctx.wants_suite:
        _run_suite(ctx, device, runner)


def _run_suite(ctx: TestContext[LibGpuArrayOptions], device: Device, runner: Path) -> None:
    results = ctx.scratch / "results.json"
    arguments = [
        f"--device={device.address}",
        f"--workers={ctx.workers}",
        f"--results={results}",
        "--verbose",
    ]
    try:
        arguments += [f"--also={folder}" for folder in ctx.tools()]
    except UnsupportedError as error:
        summary = f"the BLAS cases, which need SciPy, could not be run: {error}"
        ctx.note(replace(error.finding, code="suite-not-run", severity="warning", summary=summary))
    if not device.is_gpu and ctx.depth != "full":
        arguments.append(f"--sample={_SAMPLE_ON_A_CPU}")
        summary = "on a CPU, gpubuild runs only a fixed subset of pygpu's own tests"
        ctx.note(Finding("suite-sampled", "info", summary, remedy="use --test full to run the whole suite"))

    result = ctx.run_suite(runner, *arguments)
    cases = [Case(**fields) for fields in json.loads(read_text(results) or "[]")]
    _add_cases(cases, ctx)
    for case in cases:
        if (case.name, case.result) == ("collection", "skipped"):
            ctx.note(Finding("suite-not-run", "warning", f"upstream's {case.group} was not run", case.detail))
    if not cases:
        ctx.add(Case("suite", "runner", "failed", f"the test runner {result.ending}\n{result.tail(3)}"))


def _add_cases(cases: Iterable[Case], ctx: TestContext[LibGpuArrayOptions]) -> None:
    """Add the cases to the results. Count known failures as expected, and tell the user their reasons."""
    reasons = []
    for case in cases:
        if reason := _known_reason(case, ctx):
            reasons.append(reason)
            ctx.add(replace(case, result="expected failure", detail=f"{reason}\n{case.detail}"))
        else:
            ctx.add(case)
    if reasons:
        summary = f"{len(reasons)} of the tests failed for a known reason, so they count as expected to fail"
        ctx.note(Finding("known-failures", "info", summary, "\n".join(dict.fromkeys(reasons))))


def _known_reason(case: Case, ctx: TestContext[LibGpuArrayOptions]) -> str | None:
    if case.result != "failed":
        return None
    for known in KNOWN_FAILURES:
        if re.search(known.pattern, f"{case.name}\n{case.detail}") and known.condition(ctx):
            return known.reason
    return None
