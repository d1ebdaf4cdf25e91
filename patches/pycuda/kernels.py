"""Gets a compiled kernel from the cache, NVRTC or nvcc. gpubuild adds this module to PyCUDA.

There are three modes:

auto   NVRTC compiles PyCUDA's own kernels, and nvcc compiles any kernel that has text from the caller. If
       only one of the two compilers works, it compiles every kernel.
nvcc   nvcc compiles every kernel, as it does upstream.
nvrtc  NVRTC compiles every kernel, and nvcc never runs.

The modules that compile are imported only when needed, so a program whose kernels are cached starts faster.
"""

from __future__ import annotations

import ctypes
import logging
import os
import sys
from typing import Any, NamedTuple

from pycuda import _toolkit, compiler, driver
from pycuda._kernel_cache import Entry, identity

log = logging.getLogger("pycuda.kernels")

# Increase this number when a change makes the same request compile to a different binary.
_CACHE_FORMAT = 2
NVCC_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
PREPROCESSOR_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
# These modules compile only text that PyCUDA wrote. Their functions take arrays and dtypes, and no C++.
_OWN_KERNEL_MODULES = ("pycuda.gpuarray", "pycuda.cumath", "pycuda.curandom", "pycuda._take")
# The packages whose stack frames may come between such a module and this module. The empty name matches a
# generated wrapper function, which has no module name.
_INTERMEDIATE_PACKAGES = ("pycuda", "pytools", "decorator", "")


class Kernel(NamedTuple):
    """A kernel to compile: the arguments that PyCUDA's `compile_plain` function was called with."""

    source: str
    options: list[str]
    keep: bool
    nvcc: str
    target: str


class Refusal(Exception):
    """Raised when NVRTC cannot compile the kernel, or might compile it differently from nvcc."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(f"{reason}\n{output}".strip())
        self.reason, self.output = reason, output


def compile_kernel(kernel: Kernel, cache_dir: Any) -> bytes:
    mode = _toolkit.kernel_mode()
    if mode == "nvcc" or (mode == "auto" and kernel.nvcc != "nvcc"):
        from pycuda import _kernels_nvcc

        return _kernels_nvcc.compile_as_upstream(kernel, cache_dir)

    nvrtc = None if mode == "auto" and _toolkit.installed_without("nvrtc") else _find_nvrtc()
    nvcc = _usable_nvcc(kernel) if mode == "auto" else None
    # NVRTC is faster, but it is known to give the same results as nvcc only for PyCUDA's own kernels.
    nvcc_first = nvcc is not None and not (nvrtc and _is_pycudas_own())
    entry = Entry(cache_dir, [*_cache_key(kernel, nvrtc, nvcc), nvcc_first])
    binary = entry.load()
    if binary is not None:
        log.debug("cache: nothing has changed")
        return binary

    if nvcc_first:
        from pycuda import _kernels_nvcc

        try:
            return _kernels_nvcc.compile_if_usable(kernel, entry, cache_dir, has_alternative=bool(nvrtc))
        except _kernels_nvcc.Unusable as reason:
            log.info("nvcc cannot be used: %s", reason)
            nvcc = None

    from pycuda import _kernels_nvrtc

    try:
        return _kernels_nvrtc.compile(kernel, nvrtc, entry)
    except Refusal as caught:
        refusal = caught
    if nvcc is None and (nvrtc or mode == "nvrtc"):
        raise _compile_error(refusal, kernel)

    from pycuda import _kernels_nvcc

    log.info("handed to nvcc: %s", refusal)
    return _kernels_nvcc.compile_if_usable(kernel, entry, cache_dir, has_alternative=False)


def _is_pycudas_own() -> bool:
    """Return whether the current kernel's text and options all come from PyCUDA, and none from the user.

    Both PyCUDA and user code create kernels through ElementwiseKernel, ReductionKernel and the scan classes.
    So this function inspects the call stack to see which code created the kernel. That method works for every
    release of PyCUDA.
    """
    if compiler.DEFAULT_NVCC_FLAGS or any(os.environ.get(name, "").strip() for name in NVCC_VARIABLES):
        return False
    frame: Any = sys._getframe()
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module in _OWN_KERNEL_MODULES:
            return True
        if module.partition(".")[0] not in _INTERMEDIATE_PACKAGES:
            break
        frame = frame.f_back
    return False


def _find_nvrtc() -> str | None:
    return _toolkit.find_nvrtc(driver.get_version()[0])


def _usable_nvcc(kernel: Kernel) -> str | None:
    # Only a CUDA 11 toolkit is installed without nvcc. An nvcc from another toolkit would reject the kernels
    # for which CUDA 11 was chosen.
    if _toolkit.installed_without("nvcc"):
        return None
    flags = " ".join([*kernel.options, *(os.environ.get(name, "") for name in NVCC_VARIABLES)])
    has_chosen_host_compiler = (
        "-ccbin" in flags or "--compiler-bindir" in flags or os.environ.get("NVCC_CCBIN")
    )
    return _toolkit.find_nvcc() if has_chosen_host_compiler or _toolkit.find_host_compiler() else None


def _cache_key(kernel: Kernel, nvrtc: str | None, nvcc: str | None) -> list[Any]:
    return [
        _CACHE_FORMAT,
        [kernel.source, kernel.options, bool(kernel.keep), str(kernel.nvcc), kernel.target],
        [identity(nvrtc), nvrtc and _toolkit.include_folders(nvrtc)],
        [identity(nvcc), nvcc and identity(_toolkit.find_host_compiler())],
        [os.environ.get(name) for name in (*NVCC_VARIABLES, *PREPROCESSOR_VARIABLES)],
        kernel.target == "ptx" and driver_version(),
    ]


def driver_version() -> tuple[int, int] | None:
    """Return the CUDA version that the driver supports, or None if the driver library is only a stub."""
    # PyCUDA's own wrapper would crash on a stub: it reads an error message that the stub never supplies.
    library, number = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1"), ctypes.c_int()
    if library.cuDriverGetVersion(ctypes.byref(number)) != 0 or not number.value:
        return None
    return number.value // 1000, number.value % 1000 // 10


def _compile_error(refusal: Refusal, kernel: Kernel) -> Exception:
    message = (
        f"NVRTC compilation of kernel.cu failed: {refusal.reason}\n"
        "If the kernel needs nvcc, install PyCUDA with `gpubuild pycuda --kernels nvcc`, "
        "or set GPUBUILD_KERNELS=nvcc if nvcc is already installed."
    )
    command = ["nvrtc", f"--{kernel.target}", *kernel.options, "kernel.cu"]
    return driver.CompileError(message, command, stdout="", stderr=refusal.output or refusal.reason)
