"""What gets built for libgpuarray: its library, headers and bindings, in one wheel from one release."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from gpubuild.recipe import (
    BuildContext,
    CheckContext,
    Context,
    DoctorContext,
    KnownDefect,
    Patch,
    PlanContext,
    Recipe,
    Request,
    Requires,
    SelectContext,
    Selection,
    TestContext,
    Toolkit,
    UsageError,
    When,
    cmake_tools,
)

from . import bindings, cmake_options, doctor, layout, library, selection, test, verify, versions
from .options import LibGpuArrayOptions
from .releases import PACKAGES, SOURCE, TARBALLS

FINDING_CODES = {
    "bindings-from-conda": "The bindings' C came from conda-forge, so the .pyx files were not compiled",
    "c-tests": "libgpuarray's C tests failed, or could not be run",
    "opencl-only": "The machine has OpenCL and no NVIDIA driver, so CUDA was left out",
    "prebuilt-fallback": "conda-forge's libgpuarray was used in place of a build from source",
    "suite-sampled": "Only a sample of upstream's test suite was run",
    "theano-cache": "Theano's compile cache may hold modules for the old libgpuarray",
}
_CONDAS_C = When(version="==0.7.6", uses_conda=True)


class LibGpuArray(Recipe[LibGpuArrayOptions]):
    name, distribution, modules = "libgpuarray", "pygpu", ("pygpu",)
    imports = ("pygpu", "pygpu.blas")
    conda_packages = ("pygpu", "libgpuarray")
    prefix_patterns = ("lib/libgpuarray[.-]*", "lib64/libgpuarray[.-]*", "include/gpuarray")
    options = LibGpuArrayOptions
    releases = (*TARBALLS, *PACKAGES)
    requires = (
        Requires("numpy", When(version=">=0.7.6")),
        Requires("numpy<2", When(version="<0.7.6")),
        Requires("mako>=0.7"),
        Requires("six"),
    )
    # CMake 4 rejects upstream's policies, and Cython 3 its integer division.
    build_requires = (
        *cmake_tools(),
        *(Requires(each, SOURCE) for each in ("cmake<4", "Cython>=0.29.37,<3", "mako")),
    )
    # The BLAS cases compare with SciPy, which has to suit the environment's NumPy.
    test_requires = (Requires("scipy"), Requires("numpy"))
    toolkit = Toolkit("nvrtc", "cublas", ptx=True)
    compiles, cross_compiles = True, False
    # The newest for which Theano can be added later.
    best_python = "3.11"
    system_remedy = (
        "on Windows, `conda install -c conda-forge pygpu` has a build, and `gpubuild doctor --fix` gives it "
        "the DLLs that it asks for\nor run this in WSL 2"
    )
    optional_libraries = layout.SYSTEM_LIBRARIES
    patches = (
        Patch("numpy-bool.patch"),
        Patch("working-test.patch"),
        Patch("run_suite.py", adds="pygpu/tests/run_suite.py"),
        Patch("escape-sequences.patch"),
        Patch("numpy-rules.patch"),
        Patch("operators.py", adds="pygpu/_operators.py"),
        Patch("numpy_protocol.h", adds=layout.NUMPY_PROTOCOL_HEADER),
        Patch("../common/old_cython.h", adds=layout.OLD_CYTHON_HEADER),
        Patch("generators-on-311.patch", when=_CONDAS_C),
        Patch("python-312.patch", when=_CONDAS_C),
        Patch("numpy-2.patch", when=_CONDAS_C),
    )
    known_defects = (
        KnownDefect("numpy.asarray(x, dtype) gives wrong values for another dtype", "numpy_protocol.h"),
        KnownDefect("ndgpuarray's // and % differ from NumPy's for negative values", "operators.py"),
    )
    finding_codes = FINDING_CODES
    download_remedy = (
        "the tarball is on GitHub alone; without that, use --prebuilt for conda-forge's build\n"
        "or fetch the tarball elsewhere, and add --source FILE"
    )

    def select(self, ctx: SelectContext[LibGpuArrayOptions]) -> list[Selection]:
        return selection.select(ctx)

    def source_version(self, tree: Path) -> str | None:
        if not ((tree / "CMakeLists.txt").is_file() and (tree / "pygpu/__init__.py").is_file()):
            evidence = "it lacks CMakeLists.txt or pygpu/__init__.py"
            raise UsageError(
                "source-not-found",
                "--source is not libgpuarray's source",
                evidence,
                "give the top of the tree",
            )
        return versions.of_package(tree / "pygpu") or versions.release_in(tree.name)

    def configure(self, ctx: PlanContext[LibGpuArrayOptions]) -> dict[str, str]:
        return (
            {}
            if ctx.options.uses_conda
            else {cmake_options.FILE_NAME: cmake_options.render(ctx.options.define)}
        )

    def build(self, ctx: BuildContext[LibGpuArrayOptions]) -> None:
        bindings.build_wheel(ctx, ctx.tree if ctx.options.uses_conda else library.build_from_source(ctx))

    def local_files(self, ctx: PlanContext[LibGpuArrayOptions]) -> Mapping[str, Path]:
        return {
            f"{layout.LIBRARIES}/{layout.link_to(each.name)}": ctx.locate(each.parent, layout.LIBRARIES)
            for each in ctx.toolkit.libraries
        }

    def verify(self, ctx: CheckContext[LibGpuArrayOptions]) -> None:
        verify.verify(ctx)

    def test(self, ctx: TestContext[LibGpuArrayOptions]) -> None:
        test.test(ctx, self.patch_folder / "run_suite.py")

    def diagnose(self, ctx: DoctorContext[LibGpuArrayOptions]) -> None:
        doctor.diagnose(ctx)

    def replacement(self, ctx: Context, copy: object) -> Request:
        return selection.replacement(ctx)


RECIPE = LibGpuArray
