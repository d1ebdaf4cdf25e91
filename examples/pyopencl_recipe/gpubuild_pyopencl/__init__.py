"""Builds PyOpenCL from its source on the package index. It needs OpenCL's headers, and no CUDA."""

from dataclasses import dataclass

from gpubuild.recipe import BuildContext, Device, Options, Recipe, Release, Requires, TestContext, option


@dataclass(frozen=True)
class PyOpenClOptions(Options):
    trace: bool = option(False, help="Print every call into OpenCL.")

    def build_remedy(self) -> str:
        return (
            "read the log; if OpenCL is missing, run `sudo apt install opencl-c-headers ocl-icd-libopencl1`"
        )


class PyOpenCl(Recipe[PyOpenClOptions]):
    """Build PyOpenCL."""

    name, title, modules = "pyopencl", "PyOpenCL", ("pyopencl",)
    options = PyOpenClOptions
    releases = (
        Release("2026.1.5", "e1fff9a20cf8ada95c85284164dec76efb0609402a18d5f7bbea413cb64e25d6", ">=3.10"),
    )
    requires = tuple(
        map(Requires, ("numpy", "platformdirs>=4.6", "pytools>=2025.1.6", "typing_extensions>=4.6"))
    )
    build_requires = tuple(map(Requires, ("scikit-build-core>=0.10", "nanobind>=3", "cmake", "ninja")))
    compiles = True
    job_memory = (1.0, 1.0)

    def build(self, ctx: BuildContext[PyOpenClOptions]) -> None:
        defines = {
            "PYOPENCL_TRACE": "ON" if ctx.options.trace else "OFF",
            "CL_INC_DIR": "/usr/include",
            # Link by the versioned name, which exists even without the development package.
            "CL_LIBNAME": "-l:libOpenCL.so.1",
        }
        ctx.run_backend({f"cmake.define.{name}": value for name, value in defines.items()})

    def test(self, ctx: TestContext[PyOpenClOptions]) -> None:
        found = ctx.ask("probes/compute.py", "device").merged
        ctx.device = Device(found["name"], found["is_gpu"]) if found else None
        ctx.smoke("probes/compute.py", "checks")
