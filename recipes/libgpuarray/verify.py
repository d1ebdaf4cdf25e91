"""Verifies a build of libgpuarray, without using a device."""

from __future__ import annotations

import os

from gpubuild.recipe import CheckContext, Finding

from ..theano.settings import is_unpatched
from . import layout
from .headers import check_own_flags, try_headers
from .options import LibGpuArrayOptions

_MODULES = ("gpuarray", "blas", "_elemwise", "collectives")
_WHAT_FAILED = {
    "release": "is not the requested release",
    "library": "loads a different libgpuarray instead of its own",
    "nvrtc": "cannot compile a kernel",
    "cublas": "cannot load cuBLAS",
}


def verify(ctx: CheckContext[LibGpuArrayOptions]) -> None:
    version, package = ctx.toolkit.version, ctx.sites[0] / "pygpu"
    _check_linkage(ctx)
    if ctx.staged and ctx.compiler and ctx.has_python_headers:
        _check_headers(ctx)
    architecture = [f"compute_{ctx.toolkit.oldest_architecture}"] if version else []
    ctx.check("probes/without_device.py", str(package), ctx.version, *architecture, meanings=_WHAT_FAILED)
    summary = "pygpu uses the libgpuarray library and headers from this build"
    if version:
        summary += ", and NVRTC compiles a kernel"
    ctx.summarise(summary)
    if ctx.staged:
        return
    if ctx.compiler and (mismatch := check_own_flags(ctx, package, "warning")):
        ctx.note(mismatch)
    if is_unpatched(ctx):
        summary = "if Theano has run here before, its cache holds modules compiled for another libgpuarray"
        ctx.note(Finding("theano-cache", "info", summary, remedy="theano-cache purge"))


def _check_linkage(ctx: CheckContext[LibGpuArrayOptions]) -> None:
    def wrong(evidence: str) -> Exception:
        return ctx.failure("gpuarray-version-skew", "is not linked correctly", evidence)

    soname = layout.soname_of(ctx.version)
    path = ctx.sites[0] / layout.LIBRARIES / soname
    if not path.is_file():
        found = ", ".join(file.name for file in path.parent.glob("libgpuarray*"))
        raise wrong(f"release {ctx.version} should have the SONAME {soname}, but this build has {found}")
    library = ctx.linkage(path)
    if [os.path.normpath(folder) for folder in library.search_path] != ["$ORIGIN"]:
        raise wrong(
            f"the run-time path of {soname} is {':'.join(library.search_path) or 'empty'}, not $ORIGIN"
        )
    if library.runpath:
        raise wrong(f"{soname} has a RUNPATH, which LD_LIBRARY_PATH would override")
    for name in _MODULES:
        module = ctx.extension(f"pygpu.{name}")
        if module.rpath[:1] != (layout.EXTENSION_RPATH,) or module.runpath:
            raise wrong(f"pygpu.{name} does not have the RPATH {layout.EXTENSION_RPATH}")
        if others := [lib for lib in module.needed if lib.startswith("libgpuarray") and lib != soname]:
            raise wrong(f"pygpu.{name} needs {others[0]}, not {soname}")


def _check_headers(ctx: CheckContext[LibGpuArrayOptions]) -> None:
    site = ctx.sites[0]
    headers = try_headers(ctx, site / "pygpu", ctx.sites)
    if headers.error or headers.folder != (site / layout.HEADERS).resolve():
        evidence = headers.error or f"the compiler takes the headers from {headers.folder}"
        raise ctx.failure("gpuarray-version-skew", "has headers that Theano could not use", evidence)
