"""Made-up machines, for testing decisions."""

from pathlib import Path

from gpubuild.core.cuda import CudaVersion
from gpubuild.inspect.compilers import Compiler, Compilers
from gpubuild.inspect.driver import Driver, Gpu
from gpubuild.inspect.machine import Machine
from gpubuild.inspect.resources import GIB, Resources
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit, ToolkitNeeds

WITH_NVCC = ToolkitNeeds(headers=("cuda_runtime.h",), nvcc=True)


def toolkit(version, faults=()):
    return CudaToolkit(
        Path(f"/opt/cuda-{version}"), "a usual place", CudaVersion.parse(version), faults=faults
    )


def machine(
    driver=None,
    gpu=None,
    toolkits=(),
    gcc=(12,),
    python="3.11",
    jetson=False,
    distributions=None,
    needs=WITH_NVCC,
):
    compilers = tuple(Compiler(Path(f"/usr/bin/g++-{major}"), "gcc", major, f"g++ {major}") for major in gcc)
    root = Path("/env")
    version = (*map(int, python.split(".")), 0)
    folders = [root] * 7
    gpus = (Gpu("Some GPU", gpu, 8 * GIB),) if gpu else ()
    return Machine(
        target=Target(root / "bin/python", "", version, "cpython", False, True, *folders, ".so", (), None),
        has_python_headers=True,
        distributions=distributions or {},
        copies=(),
        driver=Driver("libcuda.so.1", CudaVersion.parse(driver), gpus) if driver else Driver(),
        needs=needs,
        toolkits=tuple(toolkit(each) if isinstance(each, str) else each for each in toolkits),
        compilers=Compilers(compilers[0], compilers),
        resources=Resources(4, 16 * GIB),
        machine="x86_64",
        libc="glibc 2.36",
        is_jetson=jetson,
    )
