"""The checks that `doctor` runs on an installed pygpu."""

from __future__ import annotations

import os
from pathlib import Path

from gpubuild.recipe import DoctorContext, Finding, read_text

from .. import versions
from ..headers import check_own_flags, try_headers
from ..options import LibGpuArrayOptions
from . import windows

_KIND_IF_UNLOADABLE = {
    "libcuda.so": "driver-library-missing",
    "libnvrtc.so": "nvrtc-not-loadable",
    "libcublas.so": "nvrtc-not-loadable",
    "libnccl.so": "nccl-missing",
}


def diagnose(ctx: DoctorContext[LibGpuArrayOptions]) -> None:
    release = versions.release_of_package(ctx.folder) or versions.release_in(ctx.copy.version)
    _compare_with_theano(ctx, release)
    loaded = ctx.ask("probes/health.py", "load")
    if not ctx.passed(loaded):
        return
    if ctx.system.name == "windows":
        usable = windows.finds_nvrtc(ctx, release, {**os.environ, "PATH": loaded.merged["path"]})
    else:
        _check_headers(ctx)
        usable = _cuda_libraries_load(ctx, loaded.merged.get("library"))
    if usable and ctx.driver.gpus:
        _run_a_kernel(ctx)
    if "nosetester" in read_text(ctx.folder / "tests/main.py") and ctx.options is None:
        evidence = "pygpu.test() needs numpy.testing.nosetester"
        ctx.note(ctx.known("pygpu-test-harness", evidence, severity="info", remedy="").fixed_by(ctx.repair))


def _compare_with_theano(ctx: DoctorContext[LibGpuArrayOptions], release: str | None) -> None:
    installed = ctx.installed.get("theano")
    series = installed and versions.series_for_theano(installed)
    if series and release and not release.startswith(series):
        evidence = f"Theano {installed} needs pygpu {series}, but pygpu {release} is installed"
        own_remedy = {"remedy": "gpubuild theano"} if release.startswith("0.7") else {}
        ctx.note(ctx.known("gpuarray-version-skew", evidence, **own_remedy))


def _check_headers(ctx: DoctorContext[LibGpuArrayOptions]) -> None:
    """Check that the libgpuarray headers that Theano would use can be compiled.

    Theano's version check cannot detect outdated headers, because it compares only constants that were
    compiled into pygpu.
    """
    if ctx.compiler is None or not ctx.has_python_headers:
        return
    headers = try_headers(ctx, ctx.folder)
    if headers.folder:
        ctx.observe(f"the headers that Theano would use are in {headers.folder}")
    else:
        ctx.observe("Theano would not find libgpuarray's headers")
    if headers.error and headers.folder:
        evidence = f"the compiler finds the headers in {headers.folder} first\n{headers.error}"
        ctx.note(ctx.known("gpuarray-version-skew", evidence))
    elif headers.error:
        # Only Theano compiles against these headers.
        severity = "error" if "theano" in ctx.installed else "warning"
        ctx.note(ctx.known("libgpuarray-not-found", headers.error, severity=severity))
    if mismatch := check_own_flags(ctx, ctx.folder, "error"):
        ctx.note(mismatch)


def _cuda_libraries_load(ctx: DoctorContext[LibGpuArrayOptions], library: str | None) -> bool:
    """Return whether the CUDA libraries load by the unversioned names that libgpuarray uses to open them."""
    linkage = ctx.linkage(Path(library)) if library else None
    if not (library and linkage):
        return True
    folders = [folder.replace("$ORIGIN", os.path.dirname(library)) for folder in linkage.search_path]
    if not ctx.driver.library:
        ctx.observe("libgpuarray cannot use CUDA on this machine, because there is no NVIDIA driver")
        return True
    names = list(_KIND_IF_UNLOADABLE)
    # Try each library in its own process, because a loaded library may bring in what another one needs.
    errors = {
        name: ctx.ask("probes/health.py", "name", name, *folders).merged.get("error", "") for name in names
    }
    statuses = [f"{name} ({'missing' if errors.get(name) else 'found'})" for name in names]
    ctx.observe(f"the CUDA libraries that libgpuarray loads: {', '.join(statuses)}")
    failed = [name for name in names if errors.get(name)]
    for code in dict.fromkeys(map(_KIND_IF_UNLOADABLE.__getitem__, failed)):
        evidence = "\n".join(errors[name] for name in failed if _KIND_IF_UNLOADABLE[name] == code)
        if code == "driver-library-missing":
            summary = "libgpuarray asks for libcuda.so, but this driver has only libcuda.so.1"
            ctx.note(Finding(code, "error", summary, evidence).fixed_by(ctx.repair))
        else:
            ctx.note(ctx.known(code, evidence))
    return set(failed) <= {"libnccl.so"}


def _run_a_kernel(ctx: DoctorContext[LibGpuArrayOptions]) -> None:
    gpu = ctx.driver.gpus[0]
    if ctx.options is None and gpu.architecture >= 100:
        summary = f"this libgpuarray cannot compile kernels for the {gpu.name}"
        evidence = f"libgpuarray truncates sm_{gpu.architecture} to two digits; gpubuild's build fixes that"
        ctx.note(Finding("gpu-arch-unsupported", "error", summary, evidence).fixed_by(ctx.repair))
    else:
        ctx.passed(ctx.ask("probes/health.py", "kernel"))
