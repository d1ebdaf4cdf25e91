"""Finds out which of libgpuarray's headers Theano would compile against."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpubuild.recipe import Context, Finding, run_program

from ..theano.settings import read_settings

_PROBE = Path(__file__).parent / "probes/theano_probe.cpp"


@dataclass(frozen=True)
class Headers:
    # The gpuarray folder that wins; None if there is none.
    folder: Path | None
    # The compiler's first complaint.
    error: str


def try_headers(
    ctx: Context, package: Path, sites: Sequence[Path] = (), flags: Sequence[str] = ()
) -> Headers:
    """Compile as Theano would for the pygpu in `package`, after the user's own `flags`."""
    compiler, target = ctx.compiler, ctx.python
    assert compiler
    numpy = [folder for site in (*sites, *target.sys_path) for folder in site.glob("numpy/*core/include")][:1]
    includes = [f"-I{folder}" for folder in (package, *numpy, target.prefix / "include", target.include)]
    options = [*flags, *includes, "-w", "-H", "-fsyntax-only"]
    result = run_program(
        [compiler.path, *options, _PROBE],
        timeout=120,
        env=os.environ | {"LC_ALL": "C"},
    )
    taken = re.search(r"^\.+ (.*/gpuarray)/array\.h$", result.output, re.MULTILINE)
    error = next(
        (line for line in result.lines if "error" in line and not line.startswith(".")), result.ending
    )
    return Headers(Path(os.path.realpath(taken[1])) if taken else None, "" if result.ok else error)


def check_own_flags(ctx: Context, package: Path, severity: Literal["error", "warning"]) -> Finding | None:
    """No install can win over an -I in gcc.cxxflags. `severity` is for headers that do not compile."""
    setting = read_settings().get("gcc.cxxflags")
    if setting is None:
        return None
    plain = try_headers(ctx, package)
    taken = try_headers(ctx, package, flags=setting.value.split())
    if taken.folder == plain.folder:
        return None
    return Finding(
        "gpuarray-version-skew",
        severity if taken.error else "warning",
        f"Theano's gcc.cxxflags makes it take libgpuarray's headers from {taken.folder}",
        f"{setting.origin} has gcc.cxxflags={setting.value}\n{taken.error}".strip(),
        f"take that folder's -I out of gcc.cxxflags in {setting.origin}",
    )
