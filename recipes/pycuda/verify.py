"""How a PyCUDA build is verified without a GPU."""

from __future__ import annotations

from gpubuild.recipe import CheckContext

from .options import PyCudaOptions

GL_SYMBOL = "cuGraphicsGLRegisterBuffer"
_WHAT_FAILED = {
    "features": "lacks what was asked for",
    "nvrtc": "cannot compile a kernel with NVRTC",
    "nvcc": "cannot compile a kernel with nvcc",
}


def verify(ctx: CheckContext[PyCudaOptions]) -> None:
    linkage = ctx.extension("pycuda._driver")
    if (curand := ctx.toolkit.library("curand")) and curand.name not in linkage.needed:
        evidence = f"pycuda._driver needs only {', '.join(linkage.needed)}"
        raise ctx.failure("cuda-link-lib-missing", f"is not linked against {curand.name}", evidence)
    if ctx.options.gl and GL_SYMBOL not in linkage.undefined:
        raise ctx.failure("gl-missing", "was compiled without GL", f"it does not call {GL_SYMBOL}")

    arguments = [str(ctx.sites[0]), *ctx.options.features]
    # Each by itself, since under `auto` one that works would hide one that does not.
    compilers = [
        name for name, has in (("nvrtc", ctx.toolkit.library("nvrtc")), ("nvcc", ctx.host_compiler)) if has
    ]
    # nvcc takes half of an install from the cache, and its answer depends on nothing in the environment.
    is_known = ctx.passed_lately and len(compilers) > 1
    compilers, gpus = compilers[:1] if is_known else compilers, ctx.driver.gpus
    architecture = f"sm_{gpus[0].architecture if gpus else ctx.toolkit.oldest_architecture}"
    runs = [[*arguments, architecture, name] for name in compilers or ["nvcc"]] if ctx.staged else [arguments]
    ctx.check_each("probes/without_gpu.py", runs, _WHAT_FAILED)
    against, gl = (
        "the driver" if ctx.driver.library else "a stub of the driver",
        "has GL, " if ctx.options.gl else "",
    )
    ctx.summarise(
        f"it loads against {against}, {gl}and compiles a kernel by {' and by '.join(compilers or ['nvcc'])}"
        + ("; with nvcc it has passed lately" if is_known else "")
    )
