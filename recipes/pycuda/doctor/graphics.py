"""Tells apart the reasons why CUDA gets no GL context."""

from __future__ import annotations

import os
import re
from typing import Any

from gpubuild.recipe import Answers, DoctorContext, Finding

_NO_REBUILD = "a rebuild will not help: "
_THROUGH_HOST = "copy through host memory (GPUArray.get, then glTexSubImage2D)"
_WITH_EGL = f"render with EGL, which needs no display; or {_THROUGH_HOST}"


def diagnose(ctx: DoctorContext, answers: Answers) -> None:
    contexts = [answer for answer in answers.each if "route" in answer]
    refusals = answers.merged.get("refusals", [])
    for context in contexts:
        if None in context["errors"]:
            ctx.observe(f"a GL context works with CUDA: {context['description']}")
    if obstacle := find_obstacle(contexts, os.environ.get("DISPLAY", ""), ctx.system.is_wsl):
        if not answers.child.ok:
            obstacle = (
                f"the process that asked for a GL context {answers.child.ending}",
                _NO_REBUILD + "reinstall the GL driver",
            )
        evidence = [
            f"{each['description']}: {error}" for each in contexts for error in each["errors"] if error
        ]
        summary, remedy = obstacle
        ctx.note(Finding("gl-context-failed", "warning", summary, "\n".join([*evidence, *refusals]), remedy))


def find_obstacle(contexts: list[dict[str, Any]], display: str, is_wsl: bool) -> tuple[str, str] | None:
    """A summary and a remedy. A context has, for each GPU, the error of pairing the two, or None."""
    # Where there is a display, that is what the user's programs draw on.
    relevant = [context for context in contexts if context["route"] == ("GLX" if display else "EGL")]
    if any(None in context["errors"] for context in relevant):
        return None
    if is_wsl:
        return "WSL has no CUDA and OpenGL interop", f"{_NO_REBUILD}{_THROUGH_HOST}, or use Windows itself"
    if re.match(r"(?!unix:)[^:/]+:", display):
        return (
            f"the display {display} is forwarded, so windows are drawn on another machine",
            _NO_REBUILD + _WITH_EGL,
        )
    if any("NVIDIA" in context["vendor"] for context in relevant):
        remedy = "make the GPU that draws visible to CUDA (see CUDA_VISIBLE_DEVICES)"
        return (
            "the GL context is NVIDIA's, but no CUDA device will share it",
            f"{_NO_REBUILD}{remedy}; or {_THROUGH_HOST}",
        )
    if not display:
        remedy = "install libegl1, libopengl0 and NVIDIA's EGL (Docker: -e NVIDIA_DRIVER_CAPABILITIES=all)"
        return (
            "there is no display, and EGL has no NVIDIA device",
            f"{_NO_REBUILD}{remedy}\nor {_THROUGH_HOST}",
        )
    if not relevant:
        return (
            f"the display {display} gives no OpenGL context",
            f"{_NO_REBUILD}correct DISPLAY; or {_WITH_EGL}",
        )
    if re.search("llvmpipe|softpipe|swrast|SVGA|virgl", relevant[0]["description"]):
        return "the display is drawn in software, as under VNC or Xvfb", _NO_REBUILD + _WITH_EGL
    remedy = "export __NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia"
    return f"hybrid graphics: the display is drawn by {relevant[0]['vendor']}'s GPU", _NO_REBUILD + remedy
