"""Tables of the compilers, GPUs and drivers that each CUDA release supports."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple


class CudaVersion(NamedTuple):
    major: int
    minor: int

    @classmethod
    def from_number(cls, number: int) -> CudaVersion:
        """Convert from CUDA's integer encoding, in which 12040 means 12.4."""
        return cls(number // 1000, number % 1000 // 10)

    @classmethod
    def parse(cls, text: str) -> CudaVersion | None:
        match = re.fullmatch(r"([0-9]{1,2})\.([0-9])(\.[0-9]+)?", text.strip())
        return cls(int(match[1]), int(match[2])) if match else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


# The newest major version of each host compiler that the release's crt/host_config.h accepts.
NEWEST_HOST_COMPILER: dict[CudaVersion, dict[str, int]] = {
    CudaVersion(10, 0): {"gcc": 7, "clang": 6},
    CudaVersion(10, 1): {"gcc": 8, "clang": 8},
    CudaVersion(10, 2): {"gcc": 8, "clang": 8},
    CudaVersion(11, 0): {"gcc": 9, "clang": 9},
    CudaVersion(11, 1): {"gcc": 10, "clang": 10},
    CudaVersion(11, 2): {"gcc": 10, "clang": 11},
    CudaVersion(11, 3): {"gcc": 10, "clang": 11},
    CudaVersion(11, 4): {"gcc": 11, "clang": 12},
    CudaVersion(11, 5): {"gcc": 11, "clang": 12},
    CudaVersion(11, 6): {"gcc": 11, "clang": 13},
    CudaVersion(11, 7): {"gcc": 11, "clang": 13},
    CudaVersion(11, 8): {"gcc": 11, "clang": 14},
    CudaVersion(12, 0): {"gcc": 12, "clang": 14},
    CudaVersion(12, 1): {"gcc": 12, "clang": 15},
    CudaVersion(12, 2): {"gcc": 12, "clang": 15},
    CudaVersion(12, 3): {"gcc": 12, "clang": 15},
    CudaVersion(12, 4): {"gcc": 13, "clang": 17},
    CudaVersion(12, 5): {"gcc": 13, "clang": 17},
    CudaVersion(12, 6): {"gcc": 13, "clang": 18},
    CudaVersion(12, 8): {"gcc": 14, "clang": 19},
    CudaVersion(12, 9): {"gcc": 14, "clang": 19},
    CudaVersion(13, 0): {"gcc": 15, "clang": 20},
    CudaVersion(13, 1): {"gcc": 15, "clang": 21},
    CudaVersion(13, 2): {"gcc": 15, "clang": 21},
    CudaVersion(13, 3): {"gcc": 15, "clang": 21},
    CudaVersion(13, 4): {"gcc": 16, "clang": 22},
    CudaVersion(13, 5): {"gcc": 16, "clang": 22},
}

# The CUDA releases that gpubuild can download, newest first.
DOWNLOADABLE = tuple(version for version in reversed(NEWEST_HOST_COMPILER) if version >= (11, 8))

# Newer glibc releases declare functions that conflict with CUDA's headers: cospi in 2.41, and rsqrt in 2.42.
# This maps each such glibc release to the first CUDA release that works with it.
GLIBC_NEEDS_CUDA = {(2, 41): CudaVersion(13, 0), (2, 42): CudaVersion(13, 2)}

# From this major version on, a driver also supports toolkits with a newer minor version.
FIRST_WITH_MINOR_COMPATIBILITY = 11

# For each major CUDA version: the oldest supported driver branch, and the oldest supported GPU architecture
# (75 means sm_75).
OLDEST_DRIVER = {10: 410, 11: 450, 12: 525, 13: 580}
OLDEST_ARCHITECTURE = {10: 30, 11: 35, 12: 50, 13: 75}

# The first CUDA release whose nvcc supports each architecture.
ARCHITECTURE_SINCE = {
    30: CudaVersion(4, 2),
    32: CudaVersion(6, 0),
    35: CudaVersion(5, 0),
    37: CudaVersion(6, 5),
    50: CudaVersion(6, 0),
    52: CudaVersion(6, 5),
    53: CudaVersion(7, 0),
    60: CudaVersion(8, 0),
    61: CudaVersion(8, 0),
    62: CudaVersion(8, 0),
    70: CudaVersion(9, 0),
    72: CudaVersion(9, 1),
    75: CudaVersion(10, 0),
    80: CudaVersion(11, 0),
    86: CudaVersion(11, 1),
    87: CudaVersion(11, 4),
    88: CudaVersion(13, 0),
    89: CudaVersion(11, 8),
    90: CudaVersion(11, 8),
    100: CudaVersion(12, 8),
    101: CudaVersion(12, 8),
    103: CudaVersion(12, 9),
    107: CudaVersion(13, 4),
    110: CudaVersion(13, 0),
    120: CudaVersion(12, 8),
    121: CudaVersion(12, 9),
}

# The cuDNN releases that dropped GPUs, each with the oldest architecture that it still supports.
CUDNN_OLDEST_ARCHITECTURE = {(9, 0): 50, (9, 11): 75}

# Driver functions that CUDA 13's headers call, and the first driver version that has each. They show the age
# of a driver library that does not report its version, such as NVIDIA's stubs.
SYMBOL_SINCE = {"cuCtxCreate_v4": CudaVersion(12, 5), "cuEventElapsedTime_v2": CudaVersion(12, 8)}

STATUS_STUB, STATUS_NO_DEVICE = 34, 100


def driver_symbols(names: Iterable[str]) -> list[str]:
    """Return the names that belong to CUDA's driver API, sorted.

    For example, cuInit belongs to the driver API, but curandCreateGenerator and cudaMalloc do not.
    """
    return sorted(name for name in names if re.match(r"cu[A-Z]", name))


def accepts_compiler(version: CudaVersion, family: str, major: int) -> bool:
    """Return whether the nvcc of this CUDA version accepts the host compiler.

    A CUDA version older than every version in `NEWEST_HOST_COMPILER` gets the limits of the oldest listed
    version. Any other unlisted version is assumed to accept the compiler, because a wrong guess is caught
    later, when gpubuild verifies the build by compiling a kernel.
    """
    if version < min(NEWEST_HOST_COMPILER):
        version = min(NEWEST_HOST_COMPILER)
    return major <= NEWEST_HOST_COMPILER.get(version, {}).get(family, major)


def accepts_glibc(version: CudaVersion, glibc: tuple[int, int] | None) -> bool:
    return all(version >= needed for since, needed in GLIBC_NEEDS_CUDA.items() if glibc and glibc >= since)


def oldest_architecture(version: CudaVersion) -> int:
    return OLDEST_ARCHITECTURE[max(min(version.major, max(OLDEST_ARCHITECTURE)), min(OLDEST_ARCHITECTURE))]


def knows_architecture(version: CudaVersion, architecture: int) -> bool:
    """Return whether this CUDA version can compile for the GPU architecture, such as 90 for sm_90.

    An architecture that is not in `ARCHITECTURE_SINCE` is assumed to need the newest CUDA version that
    gpubuild can download.
    """
    since = ARCHITECTURE_SINCE.get(architecture, DOWNLOADABLE[0])
    return architecture >= oldest_architecture(version) and version >= since


def oldest_cudnn_architecture(cudnn: tuple[int, int]) -> int:
    """Return the oldest architecture that a cuDNN release supports, or 0 if no limit is known."""
    return max((oldest for since, oldest in CUDNN_OLDEST_ARCHITECTURE.items() if cudnn >= since), default=0)
