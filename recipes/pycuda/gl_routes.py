"""Runs a probe with each API that can create a GL context: GLX, EGL or WGL.

Each API is called a route, and each EGL device is a separate route. Each route is tried in a new process.
"""

from __future__ import annotations

from collections.abc import Iterator

from gpubuild.recipe import Answers, DoctorContext, TestContext

from .options import PyCudaOptions


def ask_each(
    ctx: DoctorContext[PyCudaOptions] | TestContext[PyCudaOptions], probe: str, *arguments: str
) -> Iterator[Answers]:
    """Run the probe once for each route to a GL context, and yield the answers from each run.

    Windows has only WGL. Elsewhere GLX comes before EGL, because GLX uses the display on which the user's
    programs draw.
    """
    if ctx.system.is_windows:
        yield ctx.ask(probe, "WGL", *arguments)
        return
    yield ctx.ask(probe, "GLX", *arguments)
    yield (first := ctx.ask(probe, "EGL:0", *arguments))
    for number in range(1, first.merged.get("egl_devices", 0)):
        yield ctx.ask(probe, f"EGL:{number}", *arguments)
