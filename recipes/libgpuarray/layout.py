"""The layout of pygpu's wheel, and the libraries that libgpuarray opens by unversioned names.

A machine often has only a versioned name, such as libcuda.so.1. So the wheel contains forwarders: small
libraries that have the unversioned name, such as libcuda.so, and that load the real library.
"""

from __future__ import annotations

from pathlib import Path

TEMPLATES = Path(__file__).parent / "templates"

LIBRARIES = "pygpu/.libs"
EXTENSION_RPATH = "$ORIGIN/.libs"
# Theano searches pygpu's folder for headers first. Only the user's own -I flags come earlier.
HEADERS = "pygpu/gpuarray"
OLD_CYTHON_HEADER = "old_cython.h"
NUMPY_PROTOCOL_HEADER = "numpy_protocol.h"

# A machine often has these libraries only under their versioned names.
SYSTEM_LIBRARIES = ("libcuda.so.1", "libOpenCL.so.1", "libclblast.so.1", "libclBLAS.so.2", "libnccl.so.2")
_FOLDERS_OF_NVIDIAS_WHEELS = {"libnvrtc": "cuda_nvrtc", "libcublas": "cublas", "libnccl": "nccl"}


def unversioned(soname: str) -> str:
    return soname.partition(".")[0] + ".so"


def link_to(soname: str) -> str:
    """Return the name of the symbolic link to the folder of the library `soname`, such as "cublas".

    gpubuild installs the link in the same folder as the library's forwarder.
    """
    return soname.partition(".")[0].removeprefix("lib")


def search_path(soname: str) -> list[str]:
    """Return the RPATH of the forwarder that loads the library `soname`.

    The first entry is a symbolic link to the real library's folder; see `link_to`. The folders of NVIDIA's
    wheels follow, because the link does not exist if plain pip installed pygpu. The list is empty except for
    NVRTC, cuBLAS and NCCL.
    """
    stem, _, number = soname.partition(".so.")
    if stem not in _FOLDERS_OF_NVIDIAS_WHEELS:
        return []
    wheels = [
        f"$ORIGIN/../../nvidia/{name}/lib" for name in (f"cu{number}", _FOLDERS_OF_NVIDIAS_WHEELS[stem])
    ]
    return [f"$ORIGIN/{link_to(soname)}", *wheels]


def soname_of(version: str) -> str:
    return "libgpuarray.so.2" if version.startswith("0.6.") else "libgpuarray.so.3"
