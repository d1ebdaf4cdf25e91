"""The checks that `doctor` runs on an installed PyCUDA."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpubuild.recipe import DoctorContext

from ..gl_routes import ask_each
from ..options import PyCudaOptions
from ..test import COMMON_ARCHITECTURE
from ..verify import GL_SYMBOL
from . import graphics


def diagnose(ctx: DoctorContext[PyCudaOptions]) -> None:
    extension = ctx.folder / f"_driver{ctx.python.extension_suffix}"
    linkage = ctx.linkage(extension)
    wants_gl = ctx.options is None or ctx.options.gl
    has_gl = GL_SYMBOL in linkage.undefined if linkage else None
    if linkage is None or _check_linkage(ctx, extension, linkage.needed, linkage.driver_symbols):
        has_gl = _run_probes(ctx, wants_gl).get("has_gl", has_gl)
    # WSL has no GL interop, so a rebuild would not help. There graphics.py gives the advice.
    if has_gl is False and wants_gl and not ctx.system.is_wsl:
        evidence = f"the extension in {ctx.folder} calls none of CUDA's GL functions"
        ctx.note(ctx.known("gl-missing", evidence, severity="warning"))


def _run_probes(ctx: DoctorContext[PyCudaOptions], wants_gl: bool) -> dict[str, Any]:
    gpus = ctx.driver.gpus
    architecture = gpus[0].architecture if gpus else COMMON_ARCHITECTURE
    tries_gl = gpus and wants_gl
    (answers,), contexts = ctx.together(
        lambda: [ctx.ask("probes/health.py", f"sm_{architecture}", str(len(gpus)))],
        lambda: list(ask_each(ctx, "probes/gl_pairing.py")) if tries_gl else [],
    )
    ctx.passed(answers)
    if tries_gl:
        graphics.diagnose(ctx, contexts)
    return answers.merged


def _check_linkage(
    ctx: DoctorContext[PyCudaOptions], extension: Path, needed: Sequence[str], symbols: Sequence[str]
) -> bool:
    """Report any library or driver function that PyCUDA's extension module needs but cannot find.

    Return True if nothing was found to be missing.
    """
    if symbols and not any(name.startswith(("libcuda.", "nvcuda.")) for name in needed):
        summary = "PyCUDA was linked without the driver library, so it fails as if the driver were too old"
        evidence = f"{extension} needs only {', '.join(needed)}"
        ctx.note(ctx.known("cuda-link-lib-missing", evidence, summary=summary))
        return False
    # The loader's error names only the first missing symbol, so look up all of them.
    if missing := ctx.missing_from_driver(symbols):
        ctx.note(
            ctx.known("driver-older-than-headers", f"{ctx.driver.library} lacks {', '.join(missing[:8])}")
        )
        return False
    # Windows' error does not say which DLL is missing, so try each DLL.
    absent = ctx.missing_libraries("pycuda.driver", needed) if ctx.system.is_windows else []
    if others := [name for name in absent if name != ctx.system.driver_library]:
        summary, evidence = f"PyCUDA cannot load {', '.join(others)}", f"{extension} needs it"
        ctx.note(
            ctx.known("cuda-runtime-lib-missing", evidence, summary=summary, remedy="").fixed_by(ctx.repair)
        )
    elif absent:
        ctx.observe(f"PyCUDA cannot load here, because there is no {absent[0]}")
    return not absent
