"""Usage: without_gpu.py SITE [gl] [curand] [sm_NN] [nvrtc] [nvcc]

Checks that the PyCUDA in SITE loads and has exactly the named features, and that each named compiler can
compile a kernel for sm_NN.
"""

from __future__ import annotations

import importlib
import os
import sys
import warnings

from gpubuild.probes.protocol import run_checks

SITE, WANTED = sys.argv[1], sys.argv[2:]
ARCHITECTURES = [word for word in WANTED if word.startswith("sm_")]


def load() -> None:
    for name in ("driver", "_pvt_struct", *(["compiler", "gpuarray"] if ARCHITECTURES else [])):
        file = str(importlib.import_module("pycuda." + name).__file__)
        if not os.path.samefile(os.path.dirname(file), os.path.join(SITE, "pycuda")):
            raise ImportError(f"the module was imported from another copy: {file}")


def features() -> None:
    from pycuda import _driver

    if "gl" in WANTED:
        importlib.import_module("pycuda.gl")
    if "curand" not in WANTED:
        importlib.import_module("pycuda.curandom")
    for feature, present in (
        ("gl", _driver.have_gl_ext()),
        ("curand", hasattr(_driver, "get_curand_version")),
    ):
        if present != (feature in WANTED):
            raise ImportError(f"{feature} is {'' if present else 'not '}compiled in")


def nvrtc() -> None:
    compile_by("nvrtc")


def nvcc() -> None:
    compile_by("nvcc")


def compile_by(mode: str) -> None:
    os.environ["GPUBUILD_KERNELS"] = mode
    from pycuda import compiler, driver

    from . import kernels

    source = kernels.source("headers.cu")
    # Include cuRAND's host header, curand.h. It ships with the device header and is far quicker to compile.
    options = ["-DWITH_CURAND"] if "curand" in WANTED and mode == "nvcc" else []
    warnings.simplefilter("ignore")
    try:
        binary = compiler.compile(
            source, options=options, no_extern_c=True, arch=ARCHITECTURES[0], cache_dir=False
        )
    except driver.CompileError as error:
        lines = f"{error.stderr or ''}\n{error.stdout or ''}".strip().splitlines()
        raise RuntimeError(
            "\n".join([line for line in lines if "error" in line.lower()][:3] or lines[-3:])
        ) from error
    if not binary.startswith(b"\x7fELF"):
        raise RuntimeError(f"{mode} wrote no cubin")


if __name__ == "__main__":
    run_checks(load, features, *(check for check in (nvrtc, nvcc) if check.__name__ in WANTED))
