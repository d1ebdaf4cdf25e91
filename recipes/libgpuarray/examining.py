"""How `doctor` examines an installed pygpu, and the Theano above it."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from gpubuild.core.fs import read_text
from gpubuild.doctor.context import Examination
from gpubuild.platforms.elf import linkage_if_elf

from . import cudnn, theano, versions, windows
from .layout import PROBES
from .recipe import FIRST_UNUSABLE_ARCHITECTURE, WORKING_ENVIRONMENT, suits_numpy

_KIND_IF_UNLOADABLE = {
    "libcuda.so": "driver-library-missing",
    "libnvrtc.so": "nvrtc-not-loadable",
    "libcublas.so": "nvrtc-not-loadable",
    "libnccl.so": "nccl-missing",
}


def examine(examination: Examination) -> None:
    facts = examination.facts
    release = versions.of_package(examination.folder) or versions.release_in(examination.copy.version)
    _compare_with_theano(examination, release)
    numpy = facts.distributions.get("numpy")
    if numpy and not suits_numpy(numpy.version):
        remedy = f"pip install 'numpy<2', then {examination.build}\nor {WORKING_ENVIRONMENT}"
        return examination.note("numpy-mismatch", f"no pygpu works with NumPy {numpy.version}", remedy=remedy)

    loaded = examination.ask(PROBES / "health.py", "load")
    if not examination.judge(loaded):
        return None
    if sys.platform == "win32":
        usable = windows.judge(examination, release, os.environ)
    else:
        _check_headers(examination)
        usable = _check_names(examination, loaded.merged.get("library"))
    if usable and facts.driver.gpus:
        _run_a_kernel(examination)
    if "theano" in facts.distributions and facts.driver.library and sys.platform == "linux":
        cudnn.judge(examination)
    if "nosetester" in read_text(examination.folder / "tests/main.py") and examination.settings is None:
        examination.note(
            "pygpu-test-harness",
            "pygpu.test() needs numpy.testing.nosetester",
            "info",
            remedy=examination.build,
        )
    return None


def _compare_with_theano(examination: Examination, release: str | None) -> None:
    installed = examination.facts.distributions.get("theano")
    series = installed and versions.series_for_theano(installed.version)
    if installed and series and release and not release.startswith(series):
        remedy = "pip install theano==1.0.5" if release.startswith("0.7") else examination.build
        evidence = f"Theano {installed.version} needs pygpu {series}, and this is {release}"
        examination.note("gpuarray-version-skew", evidence, remedy=remedy)


def _check_headers(examination: Examination) -> None:
    """Theano's own check compares constants that were compiled into pygpu, and so sees no stale header."""
    facts, compiler = examination.facts, examination.facts.compilers.default
    if compiler is None or not facts.has_python_headers:
        return
    headers = theano.try_headers(compiler, facts.target, examination.folder)
    examination.observations.append(f"Theano would take the headers in {headers.folder or 'no folder'}")
    if headers.error:
        # Nothing but Theano compiles against them.
        code = "gpuarray-version-skew" if headers.folder else "libgpuarray-not-found"
        evidence = f"the headers in {headers.folder} win\n" * bool(headers.folder) + headers.error
        examination.note(
            code, evidence, "error" if headers.folder or "theano" in facts.distributions else "warning"
        )
    examination.findings += theano.check_own_flags(compiler, facts.target, examination.folder, "error")


def _check_names(examination: Examination, library: str | None) -> bool:
    """Whether the libraries that libgpuarray opens for CUDA will load, each by its one unversioned name."""
    linkage = linkage_if_elf(Path(library) if library else None)
    if not (library and linkage):
        return True
    folders = [each.replace("$ORIGIN", os.path.dirname(library)) for each in linkage.search_path]
    names = [name for name in _KIND_IF_UNLOADABLE if examination.facts.driver.library or "nvrtc" in name]
    errors: Mapping[str, str] = examination.ask(
        PROBES / "health.py", "names", ",".join(names), *folders
    ).merged
    told = [f"{name} ({'missing' if errors.get(name) else 'found'})" for name in names]
    examination.observations.append(f"for CUDA, if there is a driver, it asks for {', '.join(told)}")
    failed = [name for name in names if errors.get(name)] if examination.facts.driver.library else []
    for code in dict.fromkeys(map(_KIND_IF_UNLOADABLE.__getitem__, failed)):
        evidence = "\n".join(errors[name] for name in failed if _KIND_IF_UNLOADABLE[name] == code)
        if code == "driver-library-missing":
            summary = "libgpuarray asks for libcuda.so, and this driver has only libcuda.so.1"
            examination.note(code, evidence, summary=summary, remedy=examination.build)
        else:
            examination.note(code, evidence)
    return set(failed) <= {"libnccl.so"}


def _run_a_kernel(examination: Examination) -> None:
    gpu = examination.facts.driver.gpus[0]
    if gpu.architecture >= FIRST_UNUSABLE_ARCHITECTURE:
        summary = f"libgpuarray cannot compile kernels for the {gpu.name}"
        remedy = "a rebuild will not help: use a GPU of sm_90 or older, or OpenCL"
        examination.note("gpu-arch-unsupported", f"it is sm_{gpu.architecture}", "error", summary, remedy)
    else:
        examination.judge(examination.ask(PROBES / "health.py", "kernel"))
