"""The routes to a GL context: GLX, EGL and WGL. Each route is tried in a separate process."""

from __future__ import annotations

from collections.abc import Iterator

from gpubuild.recipe import Answers, DoctorContext, TestContext

from .options import PyCudaOptions


def ask_each(
    ctx: DoctorContext[PyCudaOptions] | TestContext[PyCudaOptions], probe: str, *arguments: str
) -> Iterator[Answers]:
    """Run the probe once for each route, and yield its answers.

    The display's route comes first, because the user's programs draw on the display.
    """
    if ctx.system.is_windows:
        yield ctx.ask(probe, "WGL", *arguments)
        return
    yield ctx.ask(probe, "GLX", *arguments)
    yield (first := ctx.ask(probe, "EGL:0", *arguments))
    for number in range(1, first.merged.get("egl_devices", 0)):
        yield ctx.ask(probe, f"EGL:{number}", *arguments)
