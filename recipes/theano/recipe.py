"""Patches Theano, and installs the compiler and the CUDA files that it needs at run time."""

from __future__ import annotations

import json
import shutil

from gpubuild.recipe import (
    BuildContext,
    CheckContext,
    DoctorContext,
    Finding,
    Needs,
    Patch,
    PlanContext,
    Recipe,
    Release,
    Requires,
    SelectContext,
    Selection,
    TestContext,
    Toolkit,
    When,
)

from . import doctor, test
from .options import TheanoOptions

_RECORD = "theano/_toolkit.json"
_WHAT_FAILED = {"gradient": "cannot compile and run a function", "cudnn": "cannot compile with cuDNN"}
_OPENCL_ONLY = Finding(
    "opencl-only",
    "info",
    "with no NVIDIA driver, Theano takes OpenCL, on which only some of its operations work",
    remedy="for the CPU, set device = cpu in .theanorc; to prepare for a GPU elsewhere, use --cuda X.Y",
)


class Theano(Recipe[TheanoOptions]):
    name, title, modules = "theano", "Theano", ("theano",)
    releases = (
        Release("1.0.5", "6e9439dd53ba995fcae27bf20626074bfc2fff446899dc5c53cb28c1f9202e89", ">=3.8,<3.12"),
    )
    best_python = "3.11"
    options = TheanoOptions
    needs = (
        # conda-forge has the library for x86-64 only.
        Needs("libgpuarray", {"prebuilt": True}, shares_cuda=True, when=When(machine="x86_64")),
        Needs("libgpuarray", shares_cuda=True),
    )
    requires = (Requires("numpy<2"), Requires("scipy"), Requires("six"))
    test_requires = (*Recipe.test_requires, Requires("pynose"), Requires("parameterized"))
    # With ptx, the version is chosen as libgpuarray's is.
    toolkit = (Toolkit("headers", ptx=True), Toolkit("cudnn", when=When(cudnn=True)))
    compiles, compiles_at_run_time, cross_compiles = True, True, False
    suite = "chosen_tests"
    patches = (
        Patch("packaging.patch"),
        Patch("no-distutils.patch"),
        Patch("current-numpy.patch"),
        Patch("scan-on-311.patch"),
        Patch("../common/old_cython.h", adds="theano/gof/c_code/old_cython.h"),
        Patch("defaults.patch"),
        Patch("../common/toolkit_record.py", adds="theano/_toolkit_record.py"),
        Patch("defaults.py", adds="theano/_defaults.py"),
        Patch("cudnn-8-and-9.patch"),
        Patch("cudnn_since_8.h", adds="theano/gpuarray/c_code/cudnn_since_8.h"),
        Patch("blackwell.patch"),
        Patch("topk.patch"),
        Patch("chosen_tests.py", adds="chosen_tests/test_gpuarray.py"),
    )

    def select(self, ctx: SelectContext[TheanoOptions]) -> list[Selection]:
        return [
            Selection(without_toolkit=_OPENCL_ONLY if ctx.has_opencl and not ctx.driver.library else None)
        ]

    def build(self, ctx: BuildContext[TheanoOptions]) -> None:
        (ctx.tree / "bin").rename(ctx.tree / "theano/bin")
        if not ctx.has_python_headers:
            shutil.copytree(ctx.python_include, ctx.tree / "theano/_python_include")
        ctx.run_backend()

    def local_files(self, ctx: PlanContext[TheanoOptions]) -> dict[str, str]:
        return {_RECORD: json.dumps(ctx.toolkit_record("theano"), indent=1)}

    def portable_files(self, ctx: PlanContext[TheanoOptions], nvidia_wheels: bool) -> dict[str, str]:
        return {_RECORD: json.dumps(ctx.portable_toolkit_record(nvidia_wheels), indent=1)}

    def verify(self, ctx: CheckContext[TheanoOptions]) -> None:
        # A portable wheel that declares none of NVIDIA's takes the cuDNN of the machine that it goes to.
        is_given = json.loads((ctx.sites[0] / _RECORD).read_bytes()).get("nvidia_wheels", True)
        has_cudnn = bool(is_given and ctx.toolkit.library("cudnn"))
        # Compiling takes seconds, so once it is in place only the paths are looked at.
        checks = ["paths", *(["gradient", *(["cudnn"] if has_cudnn else [])] if ctx.staged else [])]
        ctx.check("probes/without_device.py", *checks, meanings=_WHAT_FAILED)
        ctx.summarise("it compiles and takes a gradient" + (", and links with cuDNN" if has_cudnn else ""))

    def test(self, ctx: TestContext[TheanoOptions]) -> None:
        test.test(ctx)

    def diagnose(self, ctx: DoctorContext[TheanoOptions]) -> None:
        doctor.diagnose(ctx)


RECIPE = Theano
