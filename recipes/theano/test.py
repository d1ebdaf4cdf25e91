"""Tests an installed Theano, on a CUDA GPU or else on OpenCL."""

from __future__ import annotations

from gpubuild.recipe import Case, Device, TestContext

from .options import TheanoOptions


def test(ctx: TestContext[TheanoOptions]) -> None:
    if ctx.options is None:
        return ctx.add(Case("suite", "all", "skipped", "gpubuild tests only the Theano that it has patched"))
    if ctx.device is None and (found := ctx.ask("probes/device.py").merged):
        ctx.device = Device(f"{found['name']} (OpenCL)", False, found["address"])
    if ctx.device is None:
        return ctx.check("probes/without_device.py", "paths", "gradient")
    address = ctx.device.address or "cuda"
    with_cudnn = ctx.options.cudnn and ctx.device.is_gpu
    ctx.smoke("probes/compute.py", address, *(["cudnn"] if with_cudnn else []))
    ctx.env = {**ctx.env, "GPUARRAY_TEST_DEVICE": address}
    return ctx.pytest()
