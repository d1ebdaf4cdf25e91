"""Decides whether pygpu can work here, and which release to build."""

from __future__ import annotations

from dataclasses import replace

from gpubuild.recipe import Context, Finding, Request, SelectContext, Selection, UnsupportedError, within

from . import versions
from .options import LibGpuArrayOptions
from .releases import PACKAGES, TARBALLS

# It cuts an architecture's name to two digits, so that sm_100 and sm_120 become sm_10 and sm_12.
FIRST_UNUSABLE_ARCHITECTURE = 100


_FALLBACK = Finding(
    "prebuilt-fallback",
    "warning",
    "libgpuarray's source could not be fetched, so this is conda-forge's library of the same release",
    remedy="to build it from source, add --from-source where GitHub can be reached, or --source FILE",
)
_OPENCL_ONLY = Finding(
    "opencl-only",
    "info",
    "this machine has OpenCL and no NVIDIA driver, so no CUDA libraries were obtained",
    remedy="to have them anyway, use --cuda X.Y",
)


def suits_numpy(version: str) -> bool:
    return version.startswith("1.")


def select(ctx: SelectContext[LibGpuArrayOptions]) -> list[Selection]:
    options, own_source = ctx.options, bool(ctx.request.source)
    version, reason = None, ""
    if options.match_pygpu:
        version, reason = versions.match(ctx, [each.version for each in TARBALLS], own_source=own_source)
    _require_a_way_to_work(ctx)
    without_toolkit = _OPENCL_ONLY if ctx.has_opencl and not ctx.driver.library else None
    requested = Selection(version=version, reason=reason, without_toolkit=without_toolkit)
    if own_source or not options.may_fall_back or ctx.system.machine != "x86_64":
        return [requested]
    return [
        requested,
        replace(requested, options=replace(options, fallback=True), fallback_warning=_FALLBACK),
    ]


def replacement(ctx: Context) -> Request:
    """The same release where conda-forge's build of it suits this Python, since that needs no GitHub."""
    installed = versions.of_copies(ctx)
    fitting = [each.version for each in PACKAGES if within(ctx.python.full_version, each.python)]
    matched = installed and installed[0] in (fitting or [each.version for each in TARBALLS])
    wanted = {"match_pygpu": matched, "prebuilt": fitting}
    return Request("libgpuarray", {name: True for name, value in wanted.items() if value})


def _elsewhere(ctx: SelectContext[LibGpuArrayOptions]) -> str:
    """A new environment has no pygpu to match."""
    options = {name: value for name, value in ctx.request.options.items() if name != "match_pygpu"}
    own = replace(ctx.request, options=options)
    return f"{own.elsewhere()}\nor, with Theano: {Request('theano').elsewhere()}"


def _require_a_way_to_work(ctx: SelectContext[LibGpuArrayOptions]) -> None:
    uses_conda, numpy, gpus = ctx.options.uses_conda, ctx.installed.get("numpy"), ctx.driver.gpus
    if not within(ctx.python.full_version, (PACKAGES if uses_conda else TARBALLS)[0].python):
        what = "conda-forge's pygpu" if uses_conda else "pygpu"
        summary = f"{what} does not compile for Python {ctx.python.short_version}"
        raise UnsupportedError("python-unsupported", summary, remedy=_elsewhere(ctx))
    if numpy and not suits_numpy(numpy):
        installer = "conda" if ctx.python.is_conda else "pip"
        raise UnsupportedError(
            "numpy-mismatch",
            f"pygpu does not work with NumPy {numpy}, and gpubuild will not downgrade it",
            remedy=f"if nothing here needs NumPy 2: {installer} install 'numpy<2'\nor {_elsewhere(ctx)}",
        )
    if gpus and all(gpu.architecture >= FIRST_UNUSABLE_ARCHITECTURE for gpu in gpus):
        raise UnsupportedError(
            "gpu-arch-unsupported",
            f"libgpuarray cannot compile kernels for the {gpus[0].name}",
            f"it would ask NVRTC for compute_{gpus[0].architecture // 10}, in any environment",
            "use a GPU of sm_90 or older\n"
            "or build for OpenCL alone: CUDA_VISIBLE_DEVICES= gpubuild libgpuarray",
        )
    if uses_conda and ctx.system.machine != "x86_64":
        summary = f"conda-forge's library is for x86-64, and this is {ctx.system.machine}"
        raise UnsupportedError("platform-unsupported", summary, remedy="use --from-source, or --source FILE")
