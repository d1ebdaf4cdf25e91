"""The ways to a GL context. Each is tried in a process of its own."""

from __future__ import annotations

from collections.abc import Iterator

from gpubuild.recipe import Answers, DoctorContext, TestContext

from .options import PyCudaOptions


def ask_each(
    ctx: DoctorContext[PyCudaOptions] | TestContext[PyCudaOptions], probe: str, *arguments: str
) -> Iterator[Answers]:
    """The display's comes first, since that is what the user's programs draw on."""
    if ctx.system.is_windows:
        yield ctx.ask(probe, "WGL", *arguments)
        return
    yield ctx.ask(probe, "GLX", *arguments)
    yield (first := ctx.ask(probe, "EGL:0", *arguments))
    for number in range(1, first.merged.get("egl_devices", 0)):
        yield ctx.ask(probe, f"EGL:{number}", *arguments)
