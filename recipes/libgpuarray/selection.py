"""Decides whether pygpu can work here, and which release to build."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.recipe import Context, Finding, Request, SelectContext, Selection, UnsupportedError, within

from . import versions
from .options import LibGpuArrayOptions
from .releases import PACKAGES, TARBALLS

_FALLBACK = Finding(
    "prebuilt-fallback",
    "warning",
    "libgpuarray's source could not be used, so gpubuild uses conda-forge's build of the same release",
    remedy="to build from source, run this again with --from-source on a machine that can reach GitHub\n"
    "or download the tarball elsewhere, and add --source FILE",
)
_OPENCL_ONLY = Finding(
    "opencl-only",
    "info",
    "this machine has OpenCL and no NVIDIA driver, so libgpuarray is set up for OpenCL, without CUDA",
    remedy="to download the CUDA libraries anyway, use --cuda X.Y",
)


def select(ctx: SelectContext[LibGpuArrayOptions]) -> list[Selection]:
    options, own_source = ctx.options, bool(ctx.request.source)
    version, reason = None, ""
    if options.match_pygpu:
        version, reason = versions.match(
            ctx, [release.version for release in TARBALLS], own_source=own_source
        )
    _require_library_for_machine(ctx)
    without_toolkit = _OPENCL_ONLY if ctx.has_opencl and not ctx.driver.library else None
    requested = Selection(
        version=version,
        reason=reason,
        without_toolkit=without_toolkit,
        # Theano needs NumPy 1 and Python 3.11 or older. This keeps `gpubuild theano` possible afterwards.
        preferred_requirements=("numpy<2",) if ctx.python.version < (3, 12) else (),
        supplement=None if options.uses_conda else LibGpuArrayOptions(prebuilt=True),
    )
    if own_source or not options.may_fall_back or ctx.system.machine != "x86_64":
        return [requested]
    return [
        requested,
        replace(
            requested, options=replace(options, fallback=True), supplement=None, fallback_warning=_FALLBACK
        ),
    ]


def replacement(ctx: Context) -> Request:
    """Return a build request that replaces the installed pygpu, with the same release if possible.

    The request asks for conda-forge's prebuilt library if conda-forge has a package for the target's Python,
    because that package needs no access to GitHub.
    """
    installed = versions.installed_release(ctx)
    prebuilt = [release.version for release in PACKAGES if within(ctx.python.full_version, release.python)]
    matched = installed and installed[0] in (prebuilt or [release.version for release in TARBALLS])
    wanted = {"match_pygpu": matched, "prebuilt": prebuilt}
    return Request("libgpuarray", {name: True for name, value in wanted.items() if value})


def _require_library_for_machine(ctx: SelectContext[LibGpuArrayOptions]) -> None:
    if ctx.options.uses_conda and ctx.system.machine != "x86_64":
        summary = f"conda-forge's library is only for x86-64, but this machine is {ctx.system.machine}"
        raise UnsupportedError("platform-unsupported", summary, remedy="use --from-source or --source FILE")
