"""Patches Theano, and installs the compiler and the CUDA files that it needs at run time."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

from gpubuild.recipe import (
    BuildContext,
    CheckContext,
    Companion,
    DoctorContext,
    Finding,
    KnownDefect,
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
    read_text,
)

from . import doctor, test
from .options import TheanoOptions

_RECORD = "theano/_toolkit.json"
_WHAT_FAILED = {"gradient": "cannot compile and run a function", "cudnn": "cannot compile with cuDNN"}
_OPENCL_ONLY = Finding(
    "opencl-only",
    "info",
    "this machine has no NVIDIA driver, so no CUDA was downloaded, and Theano will use the CPU",
    remedy="to prepare for a GPU on another machine, use --cuda X.Y",
)
_SHA256 = {
    "1.0.5": "6e9439dd53ba995fcae27bf20626074bfc2fff446899dc5c53cb28c1f9202e89",
    "1.0.4": "35c9bbef56b61ffa299265a42a4e8f8cb5a07b2997dabaef0f8830b397086913",
    "1.0.3": "637f3b34d40ef5e0d54dd4c40618475aaa085c26d2491e925c98e2ad4bc2115a",
    "1.0.2": "6768e003d328a17011e6fca9126fbb8a6ffd3bb13cb21c450f3e724cca29abde",
    "1.0.1": "88d8aba1fe2b6b75eacf455d01bc7e31e838c5a0fb8c13dde2d9472495ff4662",
    "1.0.0": "7bc82e4fcaac023cac23c390b30d5df81bc09d33568812df75b0bd2b86d2fa8f",
}
_NOT_BUILT = {
    "theano<1": (
        "change that line to theano==1.0.5. A program for 0.8 or 0.9 may run on 1.0.5 if you change "
        "device=gpu to device=cuda, unless the program imports theano.sandbox.cuda\n"
        "or install the old release with pip, and use the CPU: that release does not support current GPUs"
    ),
    "theano-pymc": (
        "install theano-pymc with pip, and use the CPU. It is PyMC3's own fork, and Theano 1.0.5 cannot "
        "replace it\n"
        "or, if the program does not use PyMC3 3.10 or later, change that line to theano==1.0.5"
    ),
}


class Theano(Recipe[TheanoOptions]):
    name, title, modules = "theano", "Theano", ("theano",)
    releases = tuple(Release(version, sha256, ">=3.7,<3.12") for version, sha256 in _SHA256.items())
    best_python = "3.11"
    options = TheanoOptions
    needs = (
        # conda-forge has the library for x86-64 only.
        Needs("libgpuarray", {"prebuilt": True}, shares_cuda=True, when=When(machine="x86_64")),
        Needs("libgpuarray", shares_cuda=True),
    )
    requires = (Requires("numpy<2"), Requires("scipy"), Requires("six"))
    test_requires = (*Recipe.test_requires, Requires("pynose"), Requires("parameterized"))
    # ptx=True makes gpubuild choose the CUDA version in the same way as for libgpuarray.
    toolkit = (Toolkit("headers", ptx=True), Toolkit("cudnn", when=When(cudnn=True)))
    compiles, compiles_at_run_time, cross_compiles = True, True, False
    suite = "chosen_tests"
    patches = (
        Patch("packaging.patch"),
        Patch("no-distutils.patch"),
        Patch("current-numpy.patch"),
        Patch("python-310.patch", when=When(version="<1.0.5")),
        Patch("python-310-for-104.patch", when=When(version="==1.0.4")),
        Patch("python-310-before-104.patch", when=When(version="<1.0.4")),
        Patch("scan.patch"),
        Patch("../common/old_cython.h", adds="theano/gof/c_code/old_cython.h"),
        Patch("defaults.patch"),
        Patch("../common/toolkit_record.py", adds="theano/_toolkit_record.py"),
        Patch("defaults.py", adds="theano/_defaults.py"),
        Patch("faster-compiles.patch"),
        Patch("compiling.py", adds="theano/_compiling.py"),
        Patch("late-scipy.patch"),
        Patch("late_scipy.py", adds="theano/_late_scipy.py"),
        Patch("cudnn-8-and-9.patch"),
        Patch("cudnn_since_8.h", adds="theano/gpuarray/c_code/cudnn_since_8.h"),
        Patch("blackwell.patch"),
        Patch("batched-dot.patch"),
        Patch("inverse-error-functions.patch"),
        Patch("topk-on-cpu.patch"),
        Patch("topk-on-gpu.patch", when=When(version=">1.0.0")),
        Patch(
            "topk_large.cu", adds="theano/gpuarray/c_code/topk_dense_large.cu", when=When(version=">1.0.0")
        ),
        Patch("topk-stays-on-cpu.patch", when=When(version="==1.0.0")),
        Patch("downsample.py", adds="theano/tensor/signal/downsample.py"),
        Patch("chosen_tests.py", adds="chosen_tests/test_gpuarray.py"),
    )
    known_defects = (
        KnownDefect(
            "`topk` crashes or hangs on a GPU for more than 1,024 elements", fixed_by="topk-on-cpu.patch"
        ),
    )
    companions = (
        # Keras saves its models with an interface that h5py 3 changed, and h5py 2 needs NumPy's old aliases.
        Companion("keras<2.4", ("h5py<3", "numpy<1.24", "python<3.10")),
        # Lasagne imports pkg_resources without declaring it.
        Companion("lasagne<0.2", ("setuptools<81",)),
    )
    not_built = _NOT_BUILT

    def select(self, ctx: SelectContext[TheanoOptions]) -> list[Selection]:
        return [
            Selection(without_toolkit=_OPENCL_ONLY if ctx.has_opencl and not ctx.driver.library else None)
        ]

    def source_version(self, tree: Path) -> str | None:
        # A git checkout has no package metadata, but its version.py names the most recent release.
        release = re.search(r'FALLBACK_VERSION = "([0-9.]*[0-9])', read_text(tree / "theano/version.py"))
        return release[1] if release else super().source_version(tree)

    def build(self, ctx: BuildContext[TheanoOptions]) -> None:
        (ctx.tree / "bin").rename(ctx.tree / "theano/bin")
        if not ctx.has_python_headers:
            shutil.copytree(ctx.python_include, ctx.tree / "theano/_python_include")
        ctx.run_backend()

    def local_files(self, ctx: PlanContext[TheanoOptions]) -> dict[str, str]:
        return {_RECORD: json.dumps(ctx.toolkit_record("theano"), indent=1), **self._files_for_keras()}

    def portable_files(self, ctx: PlanContext[TheanoOptions], nvidia_wheels: bool) -> dict[str, str]:
        return {
            _RECORD: json.dumps(ctx.portable_toolkit_record(nvidia_wheels), indent=1),
            **self._files_for_keras(),
        }

    def _files_for_keras(self) -> dict[str, str]:
        return {
            "_theano_for_keras.py": read_text(self.patch_folder / "keras_backend.py"),
            "_theano_for_keras.pth": "import _theano_for_keras\n",
        }

    def verify(self, ctx: CheckContext[TheanoOptions]) -> None:
        # A portable wheel that does not depend on NVIDIA's wheels uses the cuDNN of the destination machine.
        provides_cuda = json.loads((ctx.sites[0] / _RECORD).read_bytes()).get("nvidia_wheels", True)
        has_cudnn = bool(provides_cuda and ctx.toolkit.library("cudnn"))
        checks = ["paths"]
        # Compiling takes seconds, so it is checked only before the install.
        if ctx.staged:
            checks.append("gradient")
            if has_cudnn:
                checks.append("cudnn")
        ctx.check("probes/without_device.py", *checks, meanings=_WHAT_FAILED)
        ctx.summarise(
            "Theano compiles and computes a gradient" + (", and links with cuDNN" if has_cudnn else "")
        )

    def test(self, ctx: TestContext[TheanoOptions]) -> None:
        test.test(ctx)

    def diagnose(self, ctx: DoctorContext[TheanoOptions]) -> None:
        doctor.diagnose(ctx)


RECIPE = Theano
