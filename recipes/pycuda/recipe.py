"""Builds PyCUDA's extension and its bundled Boost.Python, configured by a generated siteconf.py."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

from gpubuild.recipe import (
    BuildContext,
    CheckContext,
    DoctorContext,
    PlanContext,
    Recipe,
    Requires,
    SelectContext,
    Selection,
    TestContext,
    Toolkit,
    UnsupportedError,
    UsageError,
    When,
    cmake_tools,
    read_text,
)

from . import doctor, siteconf, test, units, verify, windows
from .doctor import graphics
from .options import PyCudaOptions
from .releases import KNOWN_DEFECTS, PATCHES, RELEASES, REQUIRES

_RECORD = "pycuda/_toolkit.json"
# Files from git submodules, which GitHub's archives leave out.
_SUBMODULE_FILES = ("pycuda/compyte/dtypes.py", "bpl-subset/bpl_subset/boost/version.hpp")


class PyCuda(Recipe[PyCudaOptions]):
    name, title, modules = "pycuda", "PyCUDA", ("pycuda",)
    options = PyCudaOptions
    releases, requires, patches = RELEASES, REQUIRES, PATCHES
    known_defects = KNOWN_DEFECTS
    build_requires = (
        *cmake_tools(backend="cmake"),
        *(Requires(name, When(backend="setuptools")) for name in ("setuptools", "wheel")),
    )
    toolkit = (
        Toolkit("nvcc", "nvrtc", any_of=True, when=When(kernels="auto", system="linux")),
        # On Windows nvcc needs Visual Studio, so `auto` uses an installed nvcc but never downloads one.
        Toolkit("nvrtc", when=When(kernels="auto", system="windows")),
        Toolkit("nvcc", when=When(kernels="nvcc")),
        Toolkit("nvrtc", when=When(kernels="nvrtc")),
        Toolkit("headers", "profiler"),
        Toolkit("gl", when=When(gl=True)),
        Toolkit("curand", when=When(curand=True)),
    )
    compiles, systems = True, ("linux", "windows")
    # With Boost's templates, the largest file needs up to 1.1 GB to compile, and the others about half that.
    job_memory = (1.2, 0.6)
    driver_modules = ("pycuda._driver",)
    suite = "test"
    suggested = True
    example_flags = "--gl"

    def select(self, ctx: SelectContext[PyCudaOptions]) -> list[Selection]:
        if ctx.system.is_windows:
            windows.require_possible(ctx)
        if ctx.system.is_wsl and ctx.options.gl:
            return [Selection(notes=(graphics.NO_INTEROP_IN_WSL,))]
        return [Selection()]

    def source_version(self, tree: Path) -> str:
        numbers = re.search(
            r"^VERSION = \(([0-9][0-9, ]*)\)", read_text(tree / "pycuda/__init__.py"), re.MULTILINE
        )
        if not numbers or not (tree / "setup.py").is_file():
            evidence = "the folder lacks setup.py, or a VERSION in pycuda/__init__.py"
            raise UsageError(
                "source-not-found",
                "--source is not PyCUDA's source",
                evidence,
                "pass the top folder of the source tree to --source",
            )
        if missing := [name for name in _SUBMODULE_FILES if not (tree / name).is_file()]:
            raise UnsupportedError(
                "source-incomplete",
                "this PyCUDA source has no git submodules; GitHub's archives never include them",
                "there is no " + " and no ".join(missing),
                "in a git clone, run `git submodule update --init`\nor leave out --source to build a release",
            )
        return ".".join(re.findall(r"[0-9]+", numbers[1]))

    def configure(self, ctx: PlanContext[PyCudaOptions]) -> dict[str, str]:
        options = ctx.options
        return {"siteconf.py": siteconf.render(ctx.toolkit.root, options.gl, options.curand, options.set)}

    def build(self, ctx: BuildContext[PyCudaOptions]) -> None:
        shutil.copytree(self.folder / "templates/GL", ctx.tree / siteconf.GL_INCLUDE / "GL")
        if ctx.system.is_windows or ctx.options.backend == "cmake":
            project = windows.project_of(ctx) if ctx.system.is_windows else ctx.read_setup_py()
            ctx.compile(units.scheduled(units.split_driver_source(project, ctx), ctx.jobs))
        else:
            ctx.run_backend()

    def local_files(self, ctx: PlanContext[PyCudaOptions]) -> dict[str, str]:
        record = {**ctx.toolkit_record("pycuda"), "kernels": ctx.options.kernels}
        return {_RECORD: json.dumps(record, indent=1)}

    def portable_files(self, ctx: PlanContext[PyCudaOptions], nvidia_wheels: bool) -> dict[str, str]:
        record = {**ctx.portable_toolkit_record(nvidia_wheels), "kernels": ctx.options.kernels}
        return {_RECORD: json.dumps(record, indent=1)}

    def verify(self, ctx: CheckContext[PyCudaOptions]) -> None:
        verify.verify(ctx)

    def test(self, ctx: TestContext[PyCudaOptions]) -> None:
        test.test(ctx)

    def diagnose(self, ctx: DoctorContext[PyCudaOptions]) -> None:
        doctor.diagnose(ctx)


RECIPE = PyCuda
