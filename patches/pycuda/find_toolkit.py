"""Finds the CUDA toolkit without any environment variables. gpubuild adds this module to PyCUDA.

Upstream runs whichever nvcc is on PATH, and relies on the system's loader to find cuRAND. So upstream's
PyCUDA works only in a shell that was set up for it.

gpubuild records the toolkit in _toolkit.json when it installs PyCUDA. If no toolkit is recorded, as for a
wheel installed by pip, or if the recorded files are gone, this module tries CUDA_HOME, PATH and NVIDIA's
wheels.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import itertools
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from typing import Iterator

from pycuda import _toolkit_record as record
from pycuda._toolkit_record import RECORD, installed_without

_WINDOWS = sys.platform == "win32"
_CURAND = "curand64_10.dll" if _WINDOWS else "libcurand.so.10"
_NVCC = "nvcc.exe" if _WINDOWS else "nvcc"
_DEVICE_RUNTIME = "cudadevrt.lib" if _WINDOWS else "libcudadevrt.a"
_DLL_FOLDERS = ("bin/x64", "bin/x86_64", "bin")
_LIBRARY_FOLDERS = (
    (*_DLL_FOLDERS, "lib/x64") if _WINDOWS else ("lib64", "lib", "targets/*/lib", "lib/*-linux-gnu")
)
_WSL_DRIVER = "/usr/lib/wsl/lib/libcuda.so.1"
_MODES = ("auto", "nvrtc", "nvcc")
# Before CUDA 13, each of NVIDIA's wheels has its own folder.
_WHEELS_WITH_HEADERS = ("cuda_runtime", "cuda_nvcc", "cuda_cccl", "curand")


def kernel_mode() -> str:
    mode = os.environ.get("GPUBUILD_KERNELS") or RECORD.get("kernels") or "auto"
    if mode not in _MODES:
        raise ValueError(f"GPUBUILD_KERNELS must be auto, nvrtc or nvcc, not {mode!r}")
    return str(mode)


def _toolkit_roots() -> Iterator[str]:
    yield from record.declared_folders()
    yield from filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")))
    on_path = shutil.which("nvcc")
    if on_path:
        yield os.path.dirname(os.path.dirname(os.path.realpath(on_path)))
    # A portable wheel that requires no NVIDIA wheels must use the machine's own CUDA, as on a Jetson.
    if "nvidia_wheels" in RECORD:
        yield "/usr/local/cuda"
    yield from record.wheel_folders()
    yield from [os.path.join(sys.prefix, "Library")] if _WINDOWS else (sys.prefix, "/usr/local/cuda")


def _in_library_folders(name: str, roots: list[str] | None = None) -> Iterator[str]:
    for root in _toolkit_roots() if roots is None else roots:
        for folder in _LIBRARY_FOLDERS:
            yield from glob.glob(os.path.join(glob.escape(root), *folder.split("/"), name))


def _try_load(library: str, mode: int = 0) -> bool:
    try:
        ctypes.CDLL(library, 0 if _WINDOWS else mode | os.RTLD_LAZY)
    except OSError:
        return False
    return True


def _is_loaded(name: str) -> bool:
    if _WINDOWS:
        return bool(ctypes.WinDLL("kernel32").GetModuleHandleW(name))
    return _try_load(name, os.RTLD_NOLOAD)


def load_libraries() -> None:
    """Load the CUDA libraries that PyCUDA's extension module needs.

    The system's loader then resolves the extension's dependencies to these already loaded libraries.
    """
    for path in map(record.absolute, RECORD.get("libraries", [_CURAND])):
        name = os.path.basename(path)
        if not _is_loaded(name):
            declared = _in_library_folders(name, record.declared_folders())
            for candidate in itertools.chain([path], declared, [name], _in_library_folders(name)):
                if _try_load(candidate):
                    break
    if os.path.isfile(_WSL_DRIVER) and not _try_load(os.path.basename(_WSL_DRIVER)):
        _try_load(_WSL_DRIVER)
    # Upstream adds these folders, and programs rely on that to load the toolkit's other DLLs.
    if hasattr(os, "add_dll_directory") and os.environ.get("CUDA_PATH"):
        for folder in _DLL_FOLDERS:
            with contextlib.suppress(OSError):
                os.add_dll_directory(os.path.join(os.environ["CUDA_PATH"], folder))


def library_folder() -> str | None:
    """Return the folder in which to look for the device runtime, libcudadevrt.a."""
    if os.path.isdir(record.path("library_folder")):
        return record.path("library_folder")
    # CUDA 11's wheels have no device runtime. Do not search other toolkits, because the driver may be unable
    # to read a newer device runtime.
    if installed_without("nvcc") and os.path.isfile(record.path("nvrtc")):
        return os.path.dirname(record.path("nvrtc"))
    declared = record.declared_folders()
    found = next(_in_library_folders(_DEVICE_RUNTIME, declared or None), None)
    return os.path.dirname(found) if found else next(iter(declared), None)


@functools.lru_cache(maxsize=None)
def find_nvrtc(major: int) -> str | None:
    """Return the path of the NVRTC library, or None if it is not found. The library is not loaded.

    The NVRTC that gpubuild recorded is preferred. Otherwise only an NVRTC of the CUDA version `major` is
    accepted, because another major version might not work with the driver.
    """
    if os.path.isfile(record.path("nvrtc")):
        return record.path("nvrtc")
    if _WINDOWS:
        name, variable = f"nvrtc64_{major}{2 if major == 11 else 0}_0.dll", "PATH"
    else:
        name, variable = "libnvrtc.so." + ("11.2" if major == 11 else str(major)), "LD_LIBRARY_PATH"
    folders = filter(None, os.environ.get(variable, "").split(os.pathsep))
    on_search_path = (os.path.abspath(os.path.join(folder, name)) for folder in folders)
    return next(filter(os.path.isfile, itertools.chain(_in_library_folders(name), on_search_path)), None)


def nvrtc_builtins(nvrtc: str) -> list[str]:
    folder = glob.escape(os.path.dirname(nvrtc))
    return glob.glob(os.path.join(folder, "nvrtc-builtins64_*.dll" if _WINDOWS else "libnvrtc-builtins.so.*"))


@functools.lru_cache(maxsize=None)
def include_folders(nvrtc: str) -> tuple[str, ...]:
    """Return the toolkit's include folders. nvcc finds them by itself, but NVRTC must be given them."""
    library_folder = os.path.dirname(nvrtc)
    root = os.path.dirname(library_folder)
    if os.path.basename(root) == "bin":
        root = os.path.dirname(root)
    if nvrtc == record.path("nvrtc") and os.path.isdir(record.path("include")):
        folders = [record.path("include")]
    elif os.path.basename(root) == "cuda_nvrtc":
        wheels = [path for path in record.wheel_folders(12) if os.path.basename(path) in _WHEELS_WITH_HEADERS]
        folders = [os.path.join(wheel, "include") for wheel in wheels]
    elif root in record.declared_folders():
        folders = [os.path.join(wheel, "include") for wheel in record.declared_folders()]
    else:
        # These patterns match NVIDIA's layout, a conda environment's layout and Debian's layout, in that
        # order.
        patterns = ("include", "targets/*/include", "../include")
        markers = (glob.glob(os.path.join(glob.escape(root), pattern, "cuda_fp16.h")) for pattern in patterns)
        folders = [os.path.dirname(marker) for found in markers for marker in found][:1]
    folders += [os.path.join(folder, "cccl") for folder in folders]
    return tuple(filter(os.path.isdir, folders))


def find_nvcc() -> str | None:
    in_roots = (os.path.join(root, "bin", _NVCC) for root in _toolkit_roots())
    return next(filter(os.path.isfile, itertools.chain([record.path("nvcc")], in_roots)), None)


def is_recorded_nvcc() -> bool:
    """Return whether gpubuild recorded an nvcc at install time, and that file still exists.

    A recorded nvcc is always from the same toolkit as the recorded NVRTC.
    """
    return os.path.isfile(record.path("nvcc"))


def find_host_compiler() -> str | None:
    """Return the host compiler that nvcc runs unless the caller chooses another."""
    recorded = record.path("host_compiler")
    return recorded if os.path.isfile(recorded) else shutil.which("cl" if _WINDOWS else "gcc")


def nvcc_command(nvcc: str, options: list[str]) -> tuple[str, list[str]]:
    """Return the nvcc to run and its options. The caller's own choice of nvcc or host compiler is kept."""
    options = ["-I" + _path_for_nvcc(option[2:]) if option.startswith("-I") else option for option in options]
    if nvcc != "nvcc":
        return nvcc, options
    found = find_nvcc()
    if found is None:
        return nvcc, options
    host = record.path("host_compiler")
    flags = [*options, *(os.environ.get(name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"))]
    has_chosen_host_compiler = "NVCC_CCBIN" in os.environ or re.search(
        "-ccbin|--compiler-bindir", " ".join(flags)
    )
    if os.path.isfile(host) and not has_chosen_host_compiler:
        options += ["-ccbin", os.path.join(_path_for_nvcc(os.path.dirname(host)), os.path.basename(host))]
    return os.path.join(_path_for_nvcc(os.path.dirname(os.path.dirname(found))), "bin", _NVCC), options


def _is_safe_for_nvcc(path: str) -> bool:
    return re.search(r"""[\s,:;'"`$\\()&|<>*?]""", path) is None


def _path_for_nvcc(folder: str) -> str:
    """Return a path to the folder that nvcc can handle, creating a symbolic link if necessary.

    nvcc splits paths at commas and passes them to a shell, so special characters break them.
    """
    if _WINDOWS or _is_safe_for_nvcc(folder) or not (os.path.isabs(folder) and os.path.isdir(folder)):
        return folder
    temp_folder = tempfile.gettempdir() if _is_safe_for_nvcc(tempfile.gettempdir()) else "/tmp"
    private = os.path.join(temp_folder, f"pycuda-paths-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        os.mkdir(private, 0o700)
    alias = os.path.join(private, f"{zlib.crc32(os.fsencode(folder)):08x}")
    status = os.lstat(private)
    if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid():
        with contextlib.suppress(FileExistsError):
            os.symlink(folder, alias)
        if os.readlink(alias) == folder:
            return alias
    alias = os.path.join(tempfile.mkdtemp(dir=temp_folder), "folder")
    os.symlink(folder, alias)
    return alias
