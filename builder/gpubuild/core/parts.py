"""The parts of a CUDA toolkit that a recipe can ask for: their files, wheels and conda packages."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class ToolkitNeeds:
    headers: tuple[str, ...] = ()
    # By the name that a linker takes, such as "curand".
    libraries: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    # What supplies all this: extras of NVIDIA's cuda-toolkit wheel, and conda-forge packages.
    wheel_extras: tuple[str, ...] = ()
    conda_packages: tuple[str, ...] = ()
    # Whether kernels reach the driver as PTX, which only a driver at least as new as the compiler can load.
    writes_ptx: bool = False

    @classmethod
    def of(cls, parts: Iterable[str], *, writes_ptx: bool = False) -> ToolkitNeeds:
        rows = [PARTS[name] for name in parts]
        lists = {
            name: tuple(dict.fromkeys(item for row in rows for item in getattr(row, name)))
            for name in ("headers", "libraries", "programs", "wheel_extras", "conda_packages")
        }
        return cls(**lists, writes_ptx=writes_ptx)

    def __bool__(self) -> bool:
        return bool(self.headers or self.libraries or self.programs)

    @property
    def nvcc(self) -> bool:
        return "nvcc" in self.programs


def _library(name: str, conda_package: str, *headers: str) -> ToolkitNeeds:
    return ToolkitNeeds(headers, (name,), wheel_extras=(name,), conda_packages=(conda_package,))


PARTS = {
    "nvcc": ToolkitNeeds(
        headers=("cuda_runtime.h", "crt/host_config.h"),
        programs=("nvcc",),
        wheel_extras=("nvcc", "cudart", "crt", "nvvm", "cccl"),
        conda_packages=("cuda-nvcc-impl", "cuda-cudart-dev"),
    ),
    "profiler": ToolkitNeeds(
        ("cudaProfiler.h",), wheel_extras=("profiler",), conda_packages=("cuda-profiler-api",)
    ),
    "gl": ToolkitNeeds(("cudaGL.h",), wheel_extras=("cudart",), conda_packages=("cuda-cudart-dev",)),
    "curand": _library("curand", "libcurand-dev", "curand.h", "curand_kernel.h"),
    "cudart": _library("cudart", "cuda-cudart"),
    "nvrtc": _library("nvrtc", "cuda-nvrtc"),
    "cublas": _library("cublas", "libcublas"),
    "cufft": _library("cufft", "libcufft"),
}
