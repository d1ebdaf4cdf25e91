"""Installs a CUDA toolkit for programs other than gpubuild to use.

This recipe has no source to download, but the toolkit is installed and removed like any other package.
"""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from gpubuild.recipe import (
    BuildContext,
    CheckContext,
    Finding,
    PlanContext,
    Recipe,
    Release,
    Requires,
    SelectContext,
    Selection,
    TestContext,
    Toolkit,
    UnsupportedError,
    When,
    read_text,
)

from . import layout, variables, wheels
from .options import MATH_LIBRARIES, ToolkitOptions

_PYPROJECT = f"""[project]
name = "gpubuild-toolkit"
version = "1.0"
description = "A CUDA toolkit for `gpubuild run` and `gpubuild env`"
dependencies = ["ninja"]

[tool.setuptools]
packages = ["{layout.HOME}"]
package-data = {{ "*" = ["**/*"] }}
"""
# The driver's status CUDA_ERROR_STUB_LIBRARY.
_IS_A_STUB = 34
_VISUAL_STUDIO = Finding(
    "host-compiler-missing",
    "info",
    "on Windows, nvcc needs Visual Studio's C++ compiler, and gpubuild can download nvcc only for CUDA 13",
    remedy="install Visual Studio's Build Tools, and run the command in its x64 Native Tools prompt",
)


class CudaToolkit(Recipe[ToolkitOptions]):
    name, title, distribution, modules = "toolkit", "gpubuild-toolkit", "gpubuild-toolkit", (layout.HOME,)
    releases = (Release("1.0"),)
    options = ToolkitOptions
    requires = (Requires("ninja"),)
    build_requires = (Requires("setuptools>=62.3"),)
    test_requires = ()
    systems = ("linux", "windows")
    cross_compiles, follows_environments_cuda = False, True
    toolkit = (
        Toolkit("nvcc", when=When(system="linux")),
        Toolkit("headers", "nvcc", any_of=True, when=When(system="windows")),
        Toolkit("cudart-dev"),
        Toolkit("nvrtc-dev", when=When(reuses_nvrtc=False)),
        Toolkit("cublas-dev", when=When(libraries=True, reuses_cublas=False)),
        Toolkit("cufft-dev", when=When(libraries=True, reuses_cufft=False)),
        Toolkit("curand", when=When(libraries=True, reuses_curand=False)),
        Toolkit("cusolver-dev", when=When(libraries=True, reuses_cusolver=False)),
        Toolkit("cusparse-dev", when=When(libraries=True, reuses_cusparse=False)),
    )

    def select(self, ctx: SelectContext[ToolkitOptions]) -> list[Selection]:
        reused = wheels.reusable_libraries(ctx, str(ctx.request.cuda_version or ""))
        return [Selection(options=replace(ctx.options, **{f"reuses_{name}": True for name in reused}))]

    def configure(self, ctx: PlanContext[ToolkitOptions]) -> dict[str, str]:
        return {"pyproject.toml": _PYPROJECT}

    def build(self, ctx: BuildContext[ToolkitOptions]) -> None:
        (ctx.tree / layout.HOME).mkdir()
        (ctx.tree / layout.HOME / "__init__.py").write_text(
            '"""This folder is CUDA_HOME for `gpubuild run`."""\n'
        )
        if ctx.system.is_windows:
            ctx.note(_VISUAL_STUDIO)
        else:
            _make_driver_stub(ctx, ctx.tree / layout.HOME / "lib64/stubs/libcuda.so")
        ctx.run_backend()

    def local_files(self, ctx: PlanContext[ToolkitOptions]) -> dict[str, Path]:
        return layout.links(ctx)

    def portable_files(self, ctx: PlanContext[ToolkitOptions], nvidia_wheels: bool) -> dict[str, str]:
        raise UnsupportedError(
            "wheel-not-portable",
            "the toolkit is made of links to this machine's files, so it has no portable wheel",
            remedy="run `gpubuild toolkit` on each machine\nor download its files with --download-only DIR",
        )

    def variables(self, ctx: PlanContext[ToolkitOptions]) -> dict[str, str | list[Path]]:
        return variables.variables(ctx)

    def verify(self, ctx: CheckContext[ToolkitOptions]) -> None:
        if not layout.uses_links(ctx):
            return ctx.check_imports()
        libraries = ["nvrtc", *(MATH_LIBRARIES if ctx.options.libraries else ())]
        compiles = ctx.staged and not ctx.passed_recently
        checks = ["compile", *libraries] if compiles else ["links"]
        meanings = {
            "links": "has broken links",
            "program": "cannot compile and link a CUDA program",
        }
        ctx.check("probes/compiling.py", str(ctx.sites[0] / layout.HOME), *checks, meanings=meanings)
        if not compiles:
            return ctx.summarise("the toolkit's links are intact")
        return ctx.summarise("nvcc compiles a program and links it with " + ", ".join(libraries))

    def test(self, ctx: TestContext[ToolkitOptions]) -> None:
        if (ctx.python.platlib / layout.HOME / "bin").is_dir():
            ctx.smoke("probes/compiling.py", str(ctx.python.platlib / layout.HOME), "run")


def _make_driver_stub(ctx: BuildContext[ToolkitOptions], path: Path) -> None:
    """Build a stub libcuda.so that has the driver's functions, for programs to link against.

    The stub is not loaded at run time, because the loader then looks for the name libcuda.so.1.
    """
    assert ctx.toolkit.include and ctx.host_compiler
    headers = "".join(map(read_text, ctx.toolkit.include.glob("cuda*.h")))
    # These suffixes select the versions of a function that use the per-thread default stream.
    names = {
        name + suffix for name in re.findall(r"\bcu[A-Z]\w+", headers) for suffix in ("", "_ptds", "_ptsz")
    }
    source = ctx.scratch / "stub.c"
    source.write_text("".join(f"int {name}(void) {{ return {_IS_A_STUB}; }}\n" for name in sorted(names)))
    path.parent.mkdir(parents=True)
    flags = ["-shared", "-fPIC", "-nostdlib", "-s", "-Wl,-soname,libcuda.so.1", "-x", "c"]
    ctx.run(
        ctx.host_compiler.path,
        *flags,
        source,
        "-o",
        path,
        or_else="could not be built: its driver stub did not compile",
    )


RECIPE = CudaToolkit
