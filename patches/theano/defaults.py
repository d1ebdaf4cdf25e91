"""Provides Theano's defaults for settings that the user has not set. gpubuild adds this module to Theano."""

from __future__ import annotations

import contextlib
import functools
import glob
import hashlib
import importlib
import importlib.util
import os
import pathlib
import sys
import sysconfig
from typing import Sequence

from theano import _toolkit_record as record


def device() -> str:
    """Return Theano's default device: "cuda" if Theano can use an NVIDIA GPU, or else "cpu".

    The default is also "cpu" if the user has chosen a device, or if a parent process already uses the GPU.
    OpenCL is never the default, because many operations fail on it.
    """
    # Theano does not let a process use a GPU if its parent process already uses one.
    if _is_set("device", "init_gpu_device", "contexts") or os.environ.get("THEANO_GPU_IS_ALREADY_ACTIVE"):
        return "cpu"
    try:
        gpuarray = importlib.import_module("pygpu.gpuarray")
    except ImportError:
        return "cpu"
    with contextlib.suppress(gpuarray.GpuArrayException):
        if not record.installed_without("include") and gpuarray.count_devices("cuda", 0):
            return "cuda"
    return "cpu"


def dnn_enabled() -> str:
    has_user_paths = _is_set("dnn.base_path", "dnn.include_path", "dnn.library_path", "cuda.root")
    return "auto" if has_user_paths or not _is_without_cudnn() else "False"


def compiler() -> str:
    return _path("host_compiler")


def compiler_flags(program: str) -> list[str]:
    """Return extra flags for the compiler `program`. They become part of each module's cache key."""
    recorded = record.RECORD["compiler_flags"] if program and program == compiler() else []
    return [*recorded, f"-DGPUARRAY_BUILD_{_libgpuarray_identity()}"]


def python_include() -> str:
    standard, bundled = sysconfig.get_path("include"), os.path.join(record.PACKAGE_FOLDER, "_python_include")
    return (
        bundled
        if os.path.isdir(bundled) and not os.path.isfile(os.path.join(standard, "Python.h"))
        else standard
    )


def cuda_root() -> str:
    return os.path.dirname(_cuda_include())


def cuda_includes(chosen: str) -> list[str]:
    """Return the CUDA include folders to pass to the compiler. `chosen` is the folder in Theano's settings.

    There can be several folders, because before CUDA 13 each of NVIDIA's wheels has a separate include
    folder.
    """
    in_wheels = record.in_declared_wheels("include") if chosen == _cuda_include() else []
    others = [
        folder for folder in in_wheels if pathlib.Path(folder).parent.name in ("cuda_nvcc", "cuda_cccl")
    ]
    # The compiler already searches /usr/include. Passing it again would change the order of the compiler's
    # own folders.
    return [chosen, *others] if chosen not in ("", "/usr/include") else []


def cudnn_folder(kind: str) -> str:
    """Return cuDNN's "include" or "lib" folder, or "" if no cuDNN library is recorded."""
    library = next(iter(record.library_files("libcudnn")), "")
    if not library:
        return ""
    folder = os.path.dirname(library)
    include = os.path.join(os.path.dirname(folder), "include")
    return folder if kind == "lib" else include if os.path.isdir(include) else _cuda_include()


def cudnn_in(folder: str) -> str:
    found = glob.glob(os.path.join(glob.escape(folder), "libcudnn.so*")) if folder else []
    return min(found, key=len, default="")


def link_name(library: str, folders: Sequence[str]) -> str:
    """Return the text to put after -l. For cuDNN this is a file name, since libcudnn.so may not exist."""
    file = next(filter(None, map(cudnn_in, folders)), "") if library == "cudnn" else ""
    return f":{os.path.basename(file)}" if file else library


def _path(key: str) -> str:
    return record.path(key) if os.path.exists(record.path(key)) else ""


def _is_without_cudnn() -> bool:
    return not any("cudnn" in os.path.basename(file) for file in record.RECORD.get("libraries", ["cudnn"]))


def _cuda_include() -> str:
    in_wheels = record.in_declared_wheels("include/cuda_runtime.h")
    return _path("include") or os.path.dirname(next(iter(in_wheels), ""))


def _is_set(*keys: str) -> bool:
    fetch = importlib.import_module("theano.configparser").fetch_val_for_key
    for key in keys:
        with contextlib.suppress(KeyError):
            if fetch(key):
                return True
    return False


@functools.lru_cache(maxsize=None)
def _libgpuarray_identity() -> str:
    """Return a hash of libgpuarray's library, bindings and headers, whether from gpubuild or conda."""
    spec, digest = importlib.util.find_spec("pygpu"), hashlib.sha256()
    if spec and spec.origin:
        package, prefix = pathlib.Path(spec.origin).parent, pathlib.Path(sys.prefix)
        bundled = [
            path for pattern in (".libs/libgpuarray*", "*.so", "**/*.h") for path in package.glob(pattern)
        ]
        for file in sorted(
            [*bundled, *prefix.glob("lib/libgpuarray.so"), *prefix.glob("include/gpuarray/*.h")]
        ):
            digest.update(file.read_bytes() if file.is_file() else b"")
    return digest.hexdigest()[:16]
