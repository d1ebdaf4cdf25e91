"""Divides PyCUDA's sources into translation units for the parallel compile jobs.

Compiling Boost's headers takes seconds in every unit. So when there are few jobs, several sources are joined
into one unit. When there are many jobs, the build takes as long as the slowest unit, wrap_cudadrv.cpp. Most
of that file is one long function that registers the bindings, so the function is split into several files
that are compiled in parallel.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from gpubuild.recipe import BuildContext, Project, read_text

from .options import PyCudaOptions

_DRIVER = "src/wrapper/wrap_cudadrv.cpp"
# The lines at which the function can be split. No variable or macro is used across any of these lines.
_STARTS = (
    *("  // {{{ " + fold for fold in ("context", "linker", "pointer holder", "host memory", "memset/memcpy")),
    "#if CUDAPP_CUDA_VERSION >= 4000\n#define WRAP_MEMCPY_2D_UNIFIED_SETTERS",
    *("  // {{{ " + fold for fold in ("event", "texture reference")),
)
# Every part needs the code that comes before this line.
_AFTER_SHARED = "static bool import_numpy_helper"
_BOOST = "/libs/python/src/"
_WRAPPERS = r"/(cuda|mempool|wrap_cudagl|wrap_curand)\.cpp"
_QUARTERS_OF_BOOST = ("converter/", "object/(class|enum|inh)", "object/", "")
_SOME_JOBS, _MANY_JOBS = 4, 8


def scheduled(project: Project, jobs: int) -> Project:
    """Return the project with its sources grouped and ordered for that number of jobs."""
    if jobs < _MANY_JOBS:
        return replace(project, slowest_sources="wrap_cudadrv", joined_sources=(_BOOST, _WRAPPERS))
    groups = (*(_BOOST + part for part in _QUARTERS_OF_BOOST), r"/(cuda|wrap_curand)\.cpp")
    return replace(project, slowest_sources="wrap_cuda|mempool|together", joined_sources=groups)


def split_driver_source(project: Project, ctx: BuildContext[PyCudaOptions]) -> Project:
    """Split wrap_cudadrv.cpp into several files if there are enough jobs, and return the updated project.

    A source tree from --source is never split, because the split points are known to be safe only in PyCUDA's
    releases. In modified code, a variable might be declared before a split point and used after it.
    """
    count = min(ctx.jobs // 2 + 1, len(_STARTS) + 1)
    if ctx.jobs < _SOME_JOBS or not ctx.is_release:
        return project
    text = read_text(ctx.tree / _DRIVER)
    starts = [_STARTS[number * (len(_STARTS) + 1) // count - 1] for number in range(1, count)]
    cuts = [*(text.index(f"\n{start}", text.index(_AFTER_SHARED)) for start in starts), text.rindex("\n}")]
    names = [f"wrap_cudadrv_{number}" for number in range(1, count)]
    shared = "#define NO_IMPORT_ARRAY\n" + text[: text.index(_AFTER_SHARED)]
    for name, (start, end) in zip(names, itertools.pairwise(cuts), strict=True):
        part = f"{shared}void {name}()\n{{{text[start:end]}\n}}\n"
        (ctx.tree / f"src/wrapper/{name}.cpp").write_text(part, "utf-8")
    declared = "".join(f"void {name}();\n" for name in names)
    called = "".join(f"\n  {name}();" for name in names)
    (ctx.tree / _DRIVER).write_text(declared + text[: cuts[0]] + called + text[cuts[-1] :], "utf-8")

    added = [f"src/wrapper/{name}.cpp" for name in names]
    extensions = [
        replace(module, sources=[*module.sources, *added]) if module.name.endswith("._driver") else module
        for module in project.extensions
    ]
    return replace(project, extensions=extensions)
