"""How PyCUDA's sources are divided among the compiler's jobs.

Every unit spends seconds on Boost's headers, so with few jobs, sources are joined. With many, what counts is
the longest unit, wrap_cudadrv.cpp, and its one long function of registrations is compiled in parts.
"""

from __future__ import annotations

import itertools
from dataclasses import replace

from gpubuild.recipe import BuildContext, Project, read_text

from .options import PyCudaOptions

_DRIVER = "src/wrapper/wrap_cudadrv.cpp"
# The lines that a part may start at. No variable or macro of the function is used across one.
_STARTS = (
    *("  // {{{ " + fold for fold in ("context", "linker", "pointer holder", "host memory", "memset/memcpy")),
    "#if CUDAPP_CUDA_VERSION >= 4000\n#define WRAP_MEMCPY_2D_UNIFIED_SETTERS",
    *("  // {{{ " + fold for fold in ("event", "texture reference")),
)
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


def in_parts(project: Project, ctx: BuildContext[PyCudaOptions]) -> Project:
    """The user's own source stays whole, since it may share more among the parts."""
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
        replace(each, sources=[*each.sources, *added]) if each.name.endswith("._driver") else each
        for each in project.extensions
    ]
    return replace(project, extensions=extensions)
