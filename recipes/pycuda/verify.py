"""How a PyCUDA build is verified without a GPU."""

from __future__ import annotations

from gpubuild.recipe import CheckContext, oldest_architecture

GL_SYMBOL = "cuGraphicsGLRegisterBuffer"
_WHAT_FAILED = {"features": "lacks what was asked for", "kernel": "cannot compile a kernel"}


def verify(ctx: CheckContext) -> None:
    linkage, version = ctx.extension("pycuda._driver"), ctx.toolkit.version
    assert version
    for library in ctx.toolkit.libraries:
        if library.name not in linkage.needed:
            evidence = f"pycuda._driver needs only {', '.join(linkage.needed)}"
            raise ctx.failure("cuda-link-lib-missing", f"is not linked against {library.name}", evidence)
    if ctx.options.gl and GL_SYMBOL not in linkage.undefined:
        raise ctx.failure("gl-missing", "was compiled without GL", f"it does not call {GL_SYMBOL}")

    arguments = [str(ctx.sites[0]), *ctx.options.features]
    if ctx.staged:
        arguments.append(
            f"sm_{ctx.driver.gpus[0].architecture if ctx.driver.gpus else oldest_architecture(version)}"
        )
    ctx.check("probes/without_gpu.py", *arguments, meanings=_WHAT_FAILED)
    against = "the driver" if ctx.driver.library else "a stub of the driver"
    ctx.summarise(f"it loads against {against}, {'has GL, ' if ctx.options.gl else ''}and compiles a kernel")
