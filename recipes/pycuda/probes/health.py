"""Usage: health.py sm_NN GPUS

Checks as much of PyCUDA as this machine allows: imports it, compiles a kernel, and runs it on each GPU.
"""

from __future__ import annotations

import functools
import importlib
import sys

from gpubuild.probes.protocol import emit, run_checks

ARCHITECTURE, GPUS = sys.argv[1], int(sys.argv[2])


def load() -> str:
    emit(has_gl=importlib.import_module("pycuda.driver").have_gl_ext())
    for name in ("compiler", "gpuarray"):
        importlib.import_module("pycuda." + name)
    return "PyCUDA can be imported"


@functools.lru_cache(maxsize=None)
def binary(architecture: str) -> bytes:
    from pycuda import compiler

    from . import kernels

    return bytes(
        compiler.compile(kernels.source("smoke.cu"), no_extern_c=True, arch=architecture, cache_dir=False)
    )


def compiler() -> str:
    binary(ARCHITECTURE)
    return f"PyCUDA compiles a kernel for {ARCHITECTURE}"


def kernel() -> str:
    from pycuda import driver, gpuarray

    from . import kernels

    driver.init()
    for device in map(driver.Device, range(GPUS)):
        context = device.make_context()
        try:
            module = driver.module_from_buffer(binary("sm_{}{}".format(*device.compute_capability())))
            values = gpuarray.empty(kernels.COUNT, "int32")
            kernels.fill(values.ptr, module)
            kernels.require_filled(values.get())
        finally:
            context.pop()
    return f"the kernel gives correct values on {'the GPU' if GPUS == 1 else 'each GPU'}"


if __name__ == "__main__":
    run_checks(load, compiler, *([kernel] if GPUS else []))
