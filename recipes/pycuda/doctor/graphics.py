"""Finds out why CUDA cannot use a GL context on this machine."""

from __future__ import annotations

import os
import re
from typing import Any

from gpubuild.recipe import Answers, DoctorContext, Finding

from ..options import PyCudaOptions

_NO_REBUILD = "a rebuild will not help: "
_THROUGH_HOST = "copy through host memory (GPUArray.get, then glTexSubImage2D)"
_WITH_EGL = f"render with EGL, which needs no display\nor {_THROUGH_HOST}"
_NOT_SHARED = (
    "the GL context is NVIDIA's, but no CUDA device can share it",
    f"{_NO_REBUILD}make the rendering GPU visible to CUDA (see CUDA_VISIBLE_DEVICES)\nor {_THROUGH_HOST}",
)
NO_INTEROP_IN_WSL = Finding(
    "gl-context-failed",
    "warning",
    "WSL does not support interop between CUDA and OpenGL",
    "pycuda.gl imports there, but NVIDIA's driver for WSL cannot share buffers with GL",
    f"{_NO_REBUILD}{_THROUGH_HOST}\nor run `gpubuild pycuda --gl` on Windows itself",
)


def diagnose(ctx: DoctorContext[PyCudaOptions], routes: list[Answers]) -> None:
    contexts = [route.merged for route in routes if "route" in route.merged]
    keys = ["refusal"] if contexts else ["refusal", "without_context"]
    refusals = dict.fromkeys(route.merged[key] for key in keys for route in routes if route.merged.get(key))
    for context in contexts:
        if None in context["errors"]:
            ctx.observe(f"a GL context works with CUDA: {context['description']}")
    if ctx.system.is_windows:
        obstacle = find_obstacle_on_windows(contexts)
    else:
        obstacle = find_obstacle(contexts, os.environ.get("DISPLAY", ""), ctx.system.is_wsl)
    if obstacle:
        if crashed := next((route.child for route in routes if not route.child.ok), None):
            obstacle = (
                f"the OpenGL check {crashed.ending}",
                _NO_REBUILD + "reinstall the GL driver",
            )
        evidence = [
            f"{context['description']}: {error}"
            for context in contexts
            for error in context["errors"]
            if error
        ]
        summary, remedy = obstacle
        ctx.note(Finding("gl-context-failed", "warning", summary, "\n".join([*evidence, *refusals]), remedy))


def find_obstacle(contexts: list[dict[str, Any]], display: str, is_wsl: bool) -> tuple[str, str] | None:
    """Return a summary of why GL interop fails, and a remedy. Return None if GL interop works.

    `contexts` describes the GL contexts that could be created. The "errors" list of each context has an entry
    for each GPU: the error from creating a CUDA context for GL interop on that GPU, or None on success.
    """
    # If there is a display, the user's programs draw on it, so only its context matters.
    relevant = [context for context in contexts if context["route"] == ("GLX" if display else "EGL")]
    if any(None in context["errors"] for context in relevant):
        return None
    if is_wsl:
        return NO_INTEROP_IN_WSL.summary, NO_INTEROP_IN_WSL.remedy
    if re.match(r"(?!unix:)[^:/]+:", display):
        return (
            f"the display {display} is forwarded, so windows are drawn on another machine",
            _NO_REBUILD + _WITH_EGL,
        )
    if any("NVIDIA" in context["vendor"] for context in relevant):
        return _NOT_SHARED
    if not display:
        remedy = "install libegl1, libopengl0 and NVIDIA's EGL (Docker: `-e NVIDIA_DRIVER_CAPABILITIES=all`)"
        return (
            "there is no display, and EGL has no NVIDIA device",
            f"{_NO_REBUILD}{remedy}\nor {_THROUGH_HOST}",
        )
    if not relevant:
        return (
            f"the display {display} gives no OpenGL context",
            f"{_NO_REBUILD}correct DISPLAY\nor {_WITH_EGL}",
        )
    if re.search("llvmpipe|softpipe|swrast|SVGA|virgl", relevant[0]["description"]):
        return "the display is drawn in software, as under VNC or Xvfb", _NO_REBUILD + _WITH_EGL
    remedy = "run `export __NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia`"
    return f"hybrid graphics: the display is drawn by {relevant[0]['vendor']}'s GPU", _NO_REBUILD + remedy


def find_obstacle_on_windows(contexts: list[dict[str, Any]]) -> tuple[str, str] | None:
    if any(None in context["errors"] for context in contexts):
        return None
    use_desktop = f"{_NO_REBUILD}run your program on the machine's own desktop\nor {_THROUGH_HOST}"
    if not contexts:
        return "there is no desktop to create an OpenGL context on", use_desktop
    if "NVIDIA" in contexts[0]["vendor"]:
        return _NOT_SHARED
    if re.search("GDI Generic|Basic Render|llvmpipe|SVGA", contexts[0]["description"]):
        return "the desktop is drawn in software, as over Remote Desktop or in a virtual machine", use_desktop
    remedy = "in Settings > System > Display > Graphics, add python.exe and choose High performance"
    return (
        f"hybrid graphics: Python's windows are drawn by {contexts[0]['vendor']}'s GPU",
        _NO_REBUILD + remedy,
    )
