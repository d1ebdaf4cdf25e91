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
    # The gpuarray folder that the compiler takes the headers from, or None if it finds no such folder.
    folder: Path | None
    # The compiler's first error message, or "" if the headers compile.
    error: str


def try_headers(
    ctx: Context, package: Path, sites: Sequence[Path] = (), flags: Sequence[str] = ()
) -> Headers:
    """Return the folder of the libgpuarray headers that Theano would use, and any error from compiling them.

    `package` is pygpu's folder. `sites` are extra folders in which to look for NumPy. `flags` are the user's
    compiler flags, which come before Theano's -I flags.
    """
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
    included = re.search(r"^\.+ (.*/gpuarray)/array\.h$", result.output, re.MULTILINE)
    error = next(
        (line for line in result.lines if "error" in line and not line.startswith(".")), result.ending
    )
    return Headers(Path(os.path.realpath(included[1])) if included else None, "" if result.ok else error)


def check_own_flags(ctx: Context, package: Path, severity: Literal["error", "warning"]) -> Finding | None:
    """Return a finding if Theano's gcc.cxxflags setting changes which libgpuarray headers Theano uses.

    Reinstalling cannot fix that problem, because the compiler searches the -I folders in that setting first.
    The finding has `severity` if the headers that the setting selects do not compile. Otherwise it is a
    warning.
    """
    setting = read_settings().get("gcc.cxxflags")
    if setting is None:
        return None
    without_flags = try_headers(ctx, package)
    with_flags = try_headers(ctx, package, flags=setting.value.split())
    if with_flags.folder == without_flags.folder:
        return None
    return Finding(
        "gpuarray-version-skew",
        severity if with_flags.error else "warning",
        f"the gcc.cxxflags setting makes Theano use libgpuarray's headers from {with_flags.folder}",
        f"{setting.origin} has gcc.cxxflags={setting.value}\n{with_flags.error}".strip(),
        f"remove the -I flag for that folder from gcc.cxxflags in {setting.origin}",
    )
