"""Builds libgpuarray's library, headers and bindings (pygpu) from the same release, into one wheel."""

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
    "bindings-from-conda": "The bindings' C code came from conda-forge, so the .pyx files were not compiled",
    "c-tests": "libgpuarray's C tests failed, or could not be run",
    "known-failures": "Some of upstream's tests failed for a known reason, and count as expected failures",
    "opencl-only": "The machine has OpenCL and no NVIDIA driver, so CUDA was left out",
    "prebuilt-fallback": "conda-forge's libgpuarray was used in place of a build from source",
    "suite-sampled": "Only a sample of upstream's test suite was run",
    "theano-cache": "Theano's compile cache may hold modules for the old libgpuarray",
}
# These patches apply to the C code that Cython generated for conda-forge's package.
_CONDA_BINDINGS = When(version="==0.7.6", uses_conda=True)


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
    # CMake 4 rejects upstream's CMake policies, and Cython 3 rejects upstream's integer division.
    build_requires = (
        *cmake_tools(),
        *(Requires(tool, SOURCE) for tool in ("cmake<4", "Cython>=0.29.37,<3", "mako")),
    )
    # The BLAS tests compare their results with SciPy, which must work with the environment's NumPy.
    test_requires = (Requires("scipy"), Requires("numpy"))
    toolkit = Toolkit("nvrtc", "cublas", ptx=True)
    compiles, cross_compiles = True, False
    # This is the newest Python that Theano supports, so Theano can be added later.
    best_python = "3.11"
    system_remedy = (
        "on Windows, run `conda install -c conda-forge pygpu`, then `gpubuild doctor --fix` to add the DLLs "
        "that pygpu needs\nor run this command in WSL 2"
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
        Patch("gemv-zeroed-output.patch", when=_CONDA_BINDINGS),
        Patch("generators-on-311.patch", when=_CONDA_BINDINGS),
        Patch("python-312.patch", when=_CONDA_BINDINGS),
        Patch("numpy-2.patch", when=_CONDA_BINDINGS),
    )
    known_defects = (
        KnownDefect("numpy.asarray(x, dtype) gives wrong values if dtype is not x.dtype", "numpy_protocol.h"),
        KnownDefect("ndgpuarray's // and % differ from NumPy's for negative values", "operators.py"),
        KnownDefect(
            "on OpenCL, blas.gemv sometimes returns NaN", "gemv-zeroed-output.patch", _CONDA_BINDINGS
        ),
    )
    finding_codes = FINDING_CODES
    example_flags = "--match-pygpu"
    download_remedy = (
        "if you cannot reach GitHub, the only host of the tarball, use --prebuilt for conda-forge's build\n"
        "or download the tarball on another machine, and add --source FILE"
    )

    def select(self, ctx: SelectContext[LibGpuArrayOptions]) -> list[Selection]:
        return selection.select(ctx)

    def source_version(self, tree: Path) -> str | None:
        if not ((tree / "CMakeLists.txt").is_file() and (tree / "pygpu/__init__.py").is_file()):
            evidence = "the folder lacks CMakeLists.txt or pygpu/__init__.py"
            raise UsageError(
                "source-not-found",
                "--source is not libgpuarray's source",
                evidence,
                "pass the top folder of the source tree to --source",
            )
        return versions.release_of_package(tree / "pygpu") or versions.release_in(tree.name)

    def configure(self, ctx: PlanContext[LibGpuArrayOptions]) -> dict[str, str]:
        if ctx.options.uses_conda:
            return {}
        return {cmake_options.FILE_NAME: cmake_options.render(ctx.options.define)}

    def build(self, ctx: BuildContext[LibGpuArrayOptions]) -> None:
        bindings.build_wheel(ctx, ctx.tree if ctx.options.uses_conda else library.build_from_source(ctx))

    def local_files(self, ctx: PlanContext[LibGpuArrayOptions]) -> Mapping[str, Path]:
        return {
            f"{layout.LIBRARIES}/{layout.link_to(path.name)}": ctx.locate(path.parent, layout.LIBRARIES)
            for path in ctx.toolkit.libraries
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
