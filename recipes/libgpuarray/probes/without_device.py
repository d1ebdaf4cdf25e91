"""Usage: without_device.py PACKAGE_FOLDER VERSION [compute_NN]

Checks that the pygpu in PACKAGE_FOLDER can be imported, is release VERSION, and loads the libgpuarray in that
folder. If an architecture is given, it also checks that NVRTC can compile a kernel and that cuBLAS loads.
"""

from __future__ import annotations

import ctypes
import importlib
import os
import sys

from gpubuild.probes.protocol import mapped_libraries, run_checks

PACKAGE, VERSION, ARCHITECTURES = os.path.realpath(sys.argv[1]), sys.argv[2], sys.argv[3:]


def load() -> None:
    for name in ("gpuarray", "blas", "collectives", "elemwise", "reduction"):
        file = str(importlib.import_module("pygpu." + name).__file__)
        if not os.path.samefile(os.path.dirname(file), PACKAGE):
            raise ImportError(f"the module was imported from another copy: {file}")


def release() -> None:
    version = importlib.import_module("pygpu").__version__
    if version.partition("+")[0] != VERSION:
        raise AssertionError(f"pygpu.__version__ is {version}")


def library() -> None:
    mapped = mapped_libraries("libgpuarray")
    if [os.path.dirname(path) for path in mapped] != [os.path.join(PACKAGE, ".libs")]:
        raise AssertionError("the process loaded " + ", ".join(mapped))


def nvrtc() -> None:
    """Compile a kernel, because NVRTC loads its builtins library only when it first compiles."""
    compiler, program = ctypes.CDLL(os.path.join(PACKAGE, ".libs/libnvrtc.so")), ctypes.c_void_p()
    compiler.nvrtcGetErrorString.restype = ctypes.c_char_p
    options = (ctypes.c_char_p * 1)(b"-arch=" + ARCHITECTURES[0].encode())
    status = compiler.nvrtcCreateProgram(
        ctypes.byref(program), b"__global__ void k() {}", None, 0, None, None
    )
    status = status or compiler.nvrtcCompileProgram(program, 1, options)
    if status:
        raise RuntimeError(compiler.nvrtcGetErrorString(status).decode())


def cublas() -> None:
    ctypes.CDLL(os.path.join(PACKAGE, ".libs/libcublas.so"))["cublasCreate_v2"]


if __name__ == "__main__":
    run_checks(load, release, library, *([nvrtc, cublas] if ARCHITECTURES else []))
