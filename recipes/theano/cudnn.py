"""Checks that the cuDNN header and library that Theano would find have the same version."""

from __future__ import annotations

import os
import re
from pathlib import Path

from gpubuild.recipe import DoctorContext, read_text

from .options import TheanoOptions
from .settings import read_settings


def diagnose(ctx: DoctorContext[TheanoOptions]) -> None:
    settings = {name: setting.value for name, setting in read_settings().items()}
    enabled = settings.get("dnn.enabled", "auto")
    if enabled == "False":
        return
    roots = [
        settings.get("dnn.base_path"),
        settings.get("cuda.root"),
        *(str(toolkit.root) for toolkit in ctx.toolkits),
    ]
    bases = [Path(root) for root in (*roots, str(ctx.python.prefix), "/usr/local", "/usr") if root]
    includes = [settings.get("dnn.include_path"), *os.environ.get("CPATH", "").split(os.pathsep)]
    headers = [Path(folder, "cudnn.h") for folder in includes if folder] + [
        base / "include/cudnn.h" for base in bases
    ]
    header = next(filter(os.path.isfile, headers), None)
    named = [Path(settings["dnn.library_path"])] if settings.get("dnn.library_path") else []
    libraries = [
        folder / "libcudnn.so"
        for folder in (*named, *(base / lib for base in bases for lib in ("lib64", "lib")))
    ]
    found = ctx.ask("probes/cudnn_version.py", *libraries, "libcudnn.so").merged

    if header and found:
        declared = _version_in(header)
        # A patch level does not change the interface.
        if declared and declared // 100 != found["version"] // 100:
            ctx.note(
                ctx.known(
                    "cudnn-unusable",
                    f"{header} is version {declared}, but {found['library']} is version {found['version']}",
                )
            )
    elif enabled == "True":
        ctx.note(
            ctx.known(
                "cudnn-unusable",
                f"dnn.enabled is True, but there is no {'libcudnn.so' if header else 'cudnn.h'}",
            )
        )


def _version_in(header: Path) -> int | None:
    text = read_text(header) + read_text(header.with_name("cudnn_version.h"))
    parts = dict(re.findall(r"#\s*define\s+CUDNN_(MAJOR|MINOR)\s+([0-9]+)", text))
    if len(parts) < 2:
        return None
    major = int(parts["MAJOR"])
    return major * (10000 if major >= 9 else 1000) + int(parts["MINOR"]) * 100
