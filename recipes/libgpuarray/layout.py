"""The layout of pygpu's wheel, and the libraries that libgpuarray opens by unversioned names."""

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
    """Return the name of the link that is installed beside a forwarder and leads to the library's folder."""
    return soname.partition(".")[0].removeprefix("lib")


def search_path(soname: str) -> list[str]:
    """Return the RPATH of the forwarder for `soname`.

    The link to the library's folder comes first. The folders of NVIDIA's wheels follow, for a pygpu that was
    installed by plain pip and so has no link.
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
