"""How `doctor` examines an installed PyCUDA."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from gpubuild.core import cuda
from gpubuild.doctor.context import Examination
from gpubuild.inspect.driver import symbols_missing_from_driver
from gpubuild.platforms.elf import Linkage, linkage_if_elf
from gpubuild.runtime.tasks import Tasks

from . import graphics
from .checks import GL_SYMBOL, PROBES


def examine(examination: Examination) -> None:
    facts = examination.facts
    extension = examination.folder / f"_driver{facts.target.extension_suffix}"
    linkage = linkage_if_elf(extension)
    symbols = cuda.driver_symbols(linkage.undefined) if linkage else []
    has_gl = GL_SYMBOL in linkage.undefined if linkage else None
    if linkage is None or _links_soundly(examination, extension, linkage, symbols):
        has_gl = _try_it(examination, symbols).get("has_gl", has_gl)
    # Under WSL, `graphics` says what to do instead.
    if has_gl is False and (examination.settings or {}).get("gl", True) and not graphics.is_wsl(os.environ):
        examination.note(
            "gl-missing", f"the extension in {examination.folder} calls no GL function of CUDA's", "warning"
        )


def _try_it(examination: Examination, symbols: list[str]) -> dict[str, Any]:
    gpus = examination.facts.driver.gpus
    # With no GPU to compile for, the architecture that the most toolkits know.
    architecture = gpus[0].architecture if gpus else max(cuda.OLDEST_ARCHITECTURE.values())
    with Tasks() as tasks:
        tries_gl = gpus and sys.platform == "linux" and (examination.settings or {}).get("gl", True)
        contexts = tasks.start(lambda: examination.ask(PROBES / "gl_contexts.py")) if tries_gl else None
        answers = examination.ask(
            PROBES / "health.py", f"sm_{architecture}", str(len(gpus)), driver_symbols=symbols
        )
    examination.judge(answers)
    if contexts:
        graphics.judge(examination, contexts.result(), os.environ)
    return answers.merged


def _links_soundly(examination: Examination, extension: Path, linkage: Linkage, symbols: list[str]) -> bool:
    driver = examination.facts.driver
    if symbols and not any(name.startswith("libcuda.") for name in linkage.needed):
        summary = "PyCUDA was linked without the driver library, which looks like a driver that is too old"
        examination.note(
            "cuda-link-lib-missing", f"{extension} needs only {', '.join(linkage.needed)}", summary=summary
        )
        return False
    # The loader names only the first.
    if driver.library and (missing := symbols_missing_from_driver(examination.facts.target.python, symbols)):
        examination.note("driver-older-than-headers", f"{driver.library} lacks {', '.join(missing[:8])}")
        return False
    return True
