"""Verifies a build of PyCUDA, without using a GPU."""

from __future__ import annotations

from gpubuild.recipe import CheckContext

from .options import PyCudaOptions

GL_SYMBOL = "cuGraphicsGLRegisterBuffer"
_WHAT_FAILED = {
    "features": "does not have the requested features",
    "nvrtc": "cannot compile a kernel with NVRTC",
    "nvcc": "cannot compile a kernel with nvcc",
}


def verify(ctx: CheckContext[PyCudaOptions]) -> None:
    linkage = ctx.extension("pycuda._driver")
    if (curand := ctx.toolkit.library("curand")) and curand.name not in linkage.needed:
        evidence = f"pycuda._driver needs only {', '.join(linkage.needed)}"
        raise ctx.failure("cuda-link-lib-missing", f"is not linked against {curand.name}", evidence)
    if ctx.options.gl and GL_SYMBOL not in linkage.undefined:
        raise ctx.failure("gl-missing", "was compiled without GL", f"_driver does not call {GL_SYMBOL}")

    arguments = [str(ctx.sites[0]), *ctx.options.features]
    # Check each compiler separately. With `--kernels auto`, a working compiler would hide a broken one.
    compilers = []
    if ctx.toolkit.library("nvrtc"):
        compilers.append("nvrtc")
    if ctx.host_compiler or not compilers:
        compilers.append("nvcc")
    # The nvcc check takes half the time of an install from the cache, and its result does not depend on the
    # target environment. So skip it if it passed recently and NVRTC is still checked.
    skip_nvcc = ctx.passed_recently and len(compilers) > 1
    if skip_nvcc:
        compilers.remove("nvcc")
    gpus = ctx.driver.gpus
    architecture = f"sm_{gpus[0].architecture if gpus else ctx.toolkit.oldest_architecture}"
    runs = [[*arguments, architecture, name] for name in compilers] if ctx.staged else [arguments]
    ctx.check_each("probes/without_gpu.py", runs, _WHAT_FAILED)

    driver = "the driver" if ctx.driver.library else "a stub in place of the driver"
    gl = "has OpenGL interop, " if ctx.options.gl else ""
    summary = f"PyCUDA imports with {driver}, {gl}and compiles a kernel with {' and '.join(compilers)}"
    if skip_nvcc:
        summary += "; skipped the nvcc check, which passed within the last day"
    ctx.summarise(summary)
