"""The toolkit parts that a recipe can ask for.

A toolkit part is one component of the CUDA toolkit, such as nvcc or cuBLAS. `PARTS` lists the files of each
part, and the wheels and conda packages that provide the part.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from gpubuild.core.cuda import CudaVersion

_OLDEST_IN_WHEELS = CudaVersion(11, 8)
_NO_ARM_WHEELS = (CudaVersion(12, 0), CudaVersion(12, 1), CudaVersion(12, 2))
_FIRST_WHEEL_WITH_NVCC = CudaVersion(13, 0)


@dataclass(frozen=True)
class Part:
    headers: tuple[str, ...] = ()
    # Library names as the linker takes them, such as "curand".
    libraries: tuple[str, ...] = ()
    # The packages that provide the part: extras of NVIDIA's cuda-toolkit wheel, and conda-forge packages.
    wheel_extras: tuple[str, ...] = ()
    conda_packages: tuple[str, ...] = ()
    # The oldest CUDA release for which the part can be downloaded.
    downloadable_since: CudaVersion = _OLDEST_IN_WHEELS


def _library(name: str, conda_package: str, *headers: str) -> Part:
    return Part(headers, (name,), (name,), (conda_package,))


# The cuDNN that gpubuild downloads for each major version of CUDA. 9.11 dropped the GPUs before sm_75.
CUDNN_VERSIONS = {11: (9, 10), 12: (9, 10), 13: (9, 19)}
# cuDNN is not part of NVIDIA's cuda-toolkit wheel.
CUDNN_WHEELS = {
    cuda: f"nvidia-cudnn-cu{cuda}=={major}.{minor}.*" for cuda, (major, minor) in CUDNN_VERSIONS.items()
}
_RUNTIME_HEADERS = ("cuda_runtime.h", "crt/host_config.h")
PARTS = {
    # The nvcc program, with the headers that every kernel includes. Before CUDA 12, only NVIDIA's installer
    # provides it.
    "nvcc": Part(
        _RUNTIME_HEADERS,
        wheel_extras=("nvcc", "cudart", "crt", "nvvm", "cccl"),
        conda_packages=("cuda-nvcc-impl", "cuda-cudart-dev"),
        downloadable_since=CudaVersion(12, 0),
    ),
    "headers": Part(
        _RUNTIME_HEADERS, wheel_extras=("cudart", "crt", "cccl"), conda_packages=("cuda-cudart-dev",)
    ),
    "profiler": Part(("cudaProfiler.h",), wheel_extras=("profiler",), conda_packages=("cuda-profiler-api",)),
    "gl": Part(("cudaGL.h",), wheel_extras=("cudart",), conda_packages=("cuda-cudart-dev",)),
    "curand": _library("curand", "libcurand-dev", "curand.h", "curand_kernel.h"),
    "cudart": _library("cudart", "cuda-cudart"),
    "nvrtc": _library("nvrtc", "cuda-nvrtc"),
    "cublas": _library("cublas", "libcublas"),
    "cufft": _library("cufft", "libcufft"),
    "cusparse": Part((), ("cusparse",), ("cusparse", "nvjitlink"), ("libcusparse",)),
    "cusolver": Part((), ("cusolver",), ("cusolver", "cusparse", "nvjitlink", "cublas"), ("libcusolver",)),
    "cudnn": Part(("cudnn.h",), ("cudnn",), ("cudnn",), downloadable_since=CudaVersion(11, 0)),
}
# Each of these libraries also has a "-dev" part, which adds the header needed to compile against it. The
# wheels always contain both the library and its headers.
_DEVELOPMENT_HEADERS = {
    "cudart": "cuda_runtime.h",
    "nvrtc": "nvrtc.h",
    "cublas": "cublas_v2.h",
    "cufft": "cufft.h",
    "cusparse": "cusparse.h",
    "cusolver": "cusolverDn.h",
}
PARTS |= {
    f"{name}-dev": replace(
        PARTS[name], headers=(header,), conda_packages=(f"{PARTS[name].conda_packages[0]}-dev",)
    )
    for name, header in _DEVELOPMENT_HEADERS.items()
}


@dataclass(frozen=True)
class ToolkitNeeds:
    parts: tuple[str, ...] = ()
    # The parts of which any one is enough, most reliable first. All that are available are downloaded.
    alternatives: tuple[str, ...] = ()
    # Whether kernels are passed to the driver as PTX. The driver must then be at least as new as the
    # compiler.
    writes_ptx: bool = False
    # Whether NVIDIA's wheels are the only source of downloads, as on Windows.
    wheels_only: bool = False

    def __bool__(self) -> bool:
        return bool(self.parts)

    @property
    def nvcc(self) -> bool:
        return "nvcc" in self.parts

    @property
    def headers(self) -> tuple[str, ...]:
        return _unique_items(PARTS[name].headers for name in self.parts)

    @property
    def libraries(self) -> tuple[str, ...]:
        return _unique_items(PARTS[name].libraries for name in self.parts)

    @property
    def wheel_extras(self) -> tuple[str, ...]:
        return _unique_items(PARTS[name].wheel_extras for name in self.parts)

    @property
    def conda_packages(self) -> tuple[str, ...]:
        return _unique_items(PARTS[name].conda_packages for name in self.parts)

    def only(self, parts: Iterable[str]) -> ToolkitNeeds:
        wanted = set(parts)
        kept = tuple(name for name in self.parts if name in wanted)
        return replace(
            self, parts=kept, alternatives=tuple(name for name in self.alternatives if name in wanted)
        )

    def obtainable(self, version: CudaVersion, installed: Collection[str] = ()) -> ToolkitNeeds | None:
        """Return a copy of this object with only the toolkit parts that are installed or downloadable.

        Return None if a required part is not available for this CUDA version. A part in `alternatives` is not
        required if another part in `alternatives` is available.
        """
        available = self.only(
            name for name in self.parts if name in installed or version >= PARTS[name].downloadable_since
        )
        if self.wheels_only and version < _FIRST_WHEEL_WITH_NVCC:
            available = available.only(set(available.parts) - {"nvcc"})
        unavailable = set(self.parts) - set(available.parts)
        if not unavailable:
            return available
        return available if unavailable <= set(self.alternatives) and available.alternatives else None

    def at_least(self) -> ToolkitNeeds:
        """Return a copy of this object without the optional toolkit parts.

        The package needs only one of the parts in `alternatives`, so only the first of those parts is kept.
        """
        return self.only(name for name in self.parts if name not in self.alternatives[1:])


def has_wheels(version: CudaVersion, machine: str) -> bool:
    """Return whether NVIDIA publishes wheels of this CUDA version for the processor architecture."""
    return version >= _OLDEST_IN_WHEELS and not (machine == "aarch64" and version in _NO_ARM_WHEELS)


def _unique_items(lists: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for items in lists for item in items))
