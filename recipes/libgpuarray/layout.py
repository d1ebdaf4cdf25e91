"""Where the parts lie in the wheel, and the libraries that libgpuarray opens by unversioned names."""

from __future__ import annotations

from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"

LIBRARIES = "pygpu/.libs"
EXTENSION_RPATH = "$ORIGIN/.libs"
# Theano looks in the package's folder before any other but the user's own -I.
HEADERS = "pygpu/gpuarray"
OLD_CYTHON_HEADER = "old_cython.h"
NUMPY_PROTOCOL_HEADER = "numpy_protocol.h"

# What a machine has under these names, it often has under no other.
SYSTEM_LIBRARIES = ("libcuda.so.1", "libOpenCL.so.1", "libclblast.so.1", "libclBLAS.so.2", "libnccl.so.2")
_FOLDERS_OF_NVIDIAS_WHEELS = {"libnvrtc": "cuda_nvrtc", "libcublas": "cublas", "libnccl": "nccl"}


def unversioned(soname: str) -> str:
    return soname.partition(".")[0] + ".so"


def link_to(soname: str) -> str:
    """The link that an install puts beside a forwarder, to the folder of the real library."""
    return soname.partition(".")[0].removeprefix("lib")


def search_path(soname: str) -> list[str]:
    """A forwarder's RPATH. After the link come NVIDIA's wheels, for a copy that plain pip installed."""
    stem, _, number = soname.partition(".so.")
    if stem not in _FOLDERS_OF_NVIDIAS_WHEELS:
        return []
    wheels = [
        f"$ORIGIN/../../nvidia/{name}/lib" for name in (f"cu{number}", _FOLDERS_OF_NVIDIAS_WHEELS[stem])
    ]
    return [f"$ORIGIN/{link_to(soname)}", *wheels]


def soname_of(version: str) -> str:
    return "libgpuarray.so.2" if version.startswith("0.6.") else "libgpuarray.so.3"
