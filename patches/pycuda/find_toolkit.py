"""Finds the CUDA toolkit with nothing exported in the shell. gpubuild adds this module to PyCUDA.

Upstream runs whichever nvcc is on PATH, and leaves cuRAND to the loader, so a build works only in a shell
that was set up for it. An install records its toolkit in _toolkit.json. Without that file, as for a wheel
installed by pip, or once what it names is gone, CUDA_HOME, PATH and NVIDIA's wheels are tried.

A path in the record may be relative to the record's folder, so that an environment can be moved or copied. A
portable wheel's record has no paths, but the major version of the NVIDIA wheels that it declares, if any.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import itertools
import json
import os
import re
import shutil
import stat
import sys
import tempfile
import zlib
from typing import Any, Iterator

_WINDOWS = sys.platform == "win32"
_CURAND = "curand64_10.dll" if _WINDOWS else "libcurand.so.10"
_NVCC = "nvcc.exe" if _WINDOWS else "nvcc"
_DEVICE_RUNTIME = "cudadevrt.lib" if _WINDOWS else "libcudadevrt.a"
_DLL_FOLDERS = ("bin/x64", "bin/x86_64", "bin")
_LIBRARY_FOLDERS = (
    (*_DLL_FOLDERS, "lib/x64") if _WINDOWS else ("lib64", "lib", "targets/*/lib", "lib/*-linux-gnu")
)
_DRIVER_OF_WSL = "/usr/lib/wsl/lib/libcuda.so.1"
_HERE = os.path.dirname(os.path.abspath(__file__))
_MODES = ("auto", "nvrtc", "nvcc")
# Before CUDA 13, NVIDIA's wheels have a folder each.
_WHEELS_WITH_HEADERS = ("cuda_runtime", "cuda_nvcc", "cuda_cccl", "curand")


def _read_record() -> dict[str, Any]:
    try:
        with open(os.path.join(_HERE, "_toolkit.json")) as file:
            return dict(json.load(file))
    except (OSError, ValueError, TypeError):
        return {}


_RECORD = _read_record()


def _absolute(path: str) -> str:
    # As the system does, `..` is taken from where a link leads: a venv's lib64 is one, to lib.
    return path if os.path.isabs(path) else os.path.normpath(os.path.join(_real_folder(), path))


@functools.lru_cache(maxsize=None)
def _real_folder() -> str:
    return os.path.realpath(_HERE)


def _recorded(key: str) -> str:
    return _absolute(_RECORD[key]) if _RECORD.get(key) else ""


def installed_without(compiler: str) -> bool:
    """Whether the record says that its toolkit has no "nvcc", or no "nvrtc"."""
    return compiler in _RECORD and _RECORD[compiler] is None


def kernel_mode() -> str:
    mode = os.environ.get("GPUBUILD_KERNELS") or _RECORD.get("kernels") or "auto"
    if mode not in _MODES:
        raise ValueError(f"GPUBUILD_KERNELS must be auto, nvrtc or nvcc, not {mode!r}")
    return str(mode)


def _wheel_roots(major: int | None) -> Iterator[str]:
    """Of that CUDA, or else of any. In a venv that sees its system's packages, they may lie there."""
    names = [f"cu{major}"] if major and major >= 13 else ["cuda_*", "curand"] if major else ["cu*"]
    for site in dict.fromkeys((os.path.dirname(_HERE), *map(os.path.abspath, sys.path))):
        for name in names:
            yield from sorted(glob.glob(os.path.join(glob.escape(site), "nvidia", name)))


def _declared_roots() -> list[str]:
    return list(_wheel_roots(_RECORD["nvidia_wheels"])) if _RECORD.get("nvidia_wheels") else []


def _roots() -> Iterator[str]:
    yield from _declared_roots()
    yield from filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")))
    on_path = shutil.which("nvcc")
    if on_path:
        yield os.path.dirname(os.path.dirname(os.path.realpath(on_path)))
    # A wheel that declares none is for a machine whose own CUDA has to be used, as on a Jetson.
    if "nvidia_wheels" in _RECORD:
        yield "/usr/local/cuda"
    yield from _wheel_roots(None)
    yield from [os.path.join(sys.prefix, "Library")] if _WINDOWS else (sys.prefix, "/usr/local/cuda")


def _in_library_folders(name: str, roots: list[str] | None = None) -> Iterator[str]:
    for root in _roots() if roots is None else roots:
        for folder in _LIBRARY_FOLDERS:
            yield from glob.glob(os.path.join(glob.escape(root), *folder.split("/"), name))


def _loads(library: str, mode: int = 0) -> bool:
    try:
        ctypes.CDLL(library, 0 if _WINDOWS else mode | os.RTLD_LAZY)
    except OSError:
        return False
    return True


def _is_loaded(name: str) -> bool:
    if _WINDOWS:
        return bool(ctypes.WinDLL("kernel32").GetModuleHandleW(name))
    return _loads(name, os.RTLD_NOLOAD)


def load_libraries() -> None:
    """Once a library is in the process, the loader gives it to the extension by name."""
    for path in map(_absolute, _RECORD.get("libraries", [_CURAND])):
        name = os.path.basename(path)
        if not _is_loaded(name):
            declared = _in_library_folders(name, _declared_roots())
            any(map(_loads, itertools.chain([path], declared, [name], _in_library_folders(name))))
    if os.path.isfile(_DRIVER_OF_WSL) and not _loads(os.path.basename(_DRIVER_OF_WSL)):
        _loads(_DRIVER_OF_WSL)
    # Programs count on upstream's doing this, for the toolkit's other DLLs.
    if hasattr(os, "add_dll_directory") and os.environ.get("CUDA_PATH"):
        for folder in _DLL_FOLDERS:
            with contextlib.suppress(OSError):
                os.add_dll_directory(os.path.join(os.environ["CUDA_PATH"], folder))


def library_folder() -> str | None:
    """The folder of the device runtime's archive."""
    if os.path.isdir(_recorded("library_folder")):
        return _recorded("library_folder")
    # CUDA 11's wheels have none, and that of some newer toolkit may be more than the driver can read.
    if installed_without("nvcc") and os.path.isfile(_recorded("nvrtc")):
        return os.path.dirname(_recorded("nvrtc"))
    declared = _declared_roots()
    found = next(_in_library_folders(_DEVICE_RUNTIME, declared or None), None)
    return os.path.dirname(found) if found else next(iter(declared), None)


@functools.lru_cache(maxsize=None)
def find_nvrtc(major: int) -> str | None:
    """The file of NVRTC for that CUDA, since another may not suit the driver. It is not loaded here."""
    if os.path.isfile(_recorded("nvrtc")):
        return _recorded("nvrtc")
    if _WINDOWS:
        name, variable = f"nvrtc64_{major}{2 if major == 11 else 0}_0.dll", "PATH"
    else:
        name, variable = "libnvrtc.so." + ("11.2" if major == 11 else str(major)), "LD_LIBRARY_PATH"
    folders = filter(None, os.environ.get(variable, "").split(os.pathsep))
    on_loaders_path = (os.path.abspath(os.path.join(folder, name)) for folder in folders)
    return next(filter(os.path.isfile, itertools.chain(_in_library_folders(name), on_loaders_path)), None)


def nvrtc_builtins(nvrtc: str) -> list[str]:
    folder = glob.escape(os.path.dirname(nvrtc))
    return glob.glob(os.path.join(folder, "nvrtc-builtins64_*.dll" if _WINDOWS else "libnvrtc-builtins.so.*"))


@functools.lru_cache(maxsize=None)
def include_folders(nvrtc: str) -> tuple[str, ...]:
    """Where the toolkit's headers are: nvcc knows that by itself, and NVRTC does not."""
    library_folder = os.path.dirname(nvrtc)
    root = os.path.dirname(library_folder)
    if os.path.basename(root) == "bin":
        root = os.path.dirname(root)
    if nvrtc == _recorded("nvrtc") and os.path.isdir(_recorded("include")):
        folders = [_recorded("include")]
    elif os.path.basename(root) == "cuda_nvrtc":
        parts = [each for each in _wheel_roots(12) if os.path.basename(each) in _WHEELS_WITH_HEADERS]
        folders = [os.path.join(each, "include") for each in parts]
    elif root in _declared_roots():
        folders = [os.path.join(each, "include") for each in _declared_roots()]
    else:
        # In turn: NVIDIA's layout, a conda environment's, and Debian's.
        patterns = ("include", "targets/*/include", "../include")
        markers = (glob.glob(os.path.join(glob.escape(root), each, "cuda_fp16.h")) for each in patterns)
        folders = [os.path.dirname(marker) for found in markers for marker in found][:1]
    folders += [os.path.join(folder, "cccl") for folder in folders]
    return tuple(filter(os.path.isdir, folders))


def find_nvcc() -> str | None:
    in_roots = (os.path.join(root, "bin", _NVCC) for root in _roots())
    return next(filter(os.path.isfile, itertools.chain([_recorded("nvcc")], in_roots)), None)


def is_recorded_nvcc() -> bool:
    """Return whether nvcc is the one that gpubuild chose, from the same toolkit as NVRTC."""
    return os.path.isfile(_recorded("nvcc"))


def find_host_compiler() -> str | None:
    """The one that nvcc runs, unless it is told otherwise."""
    recorded = _recorded("host_compiler")
    return recorded if os.path.isfile(recorded) else shutil.which("cl" if _WINDOWS else "gcc")


def nvcc_command(nvcc: str, options: list[str]) -> tuple[str, list[str]]:
    """The compiler to run and its options. A caller's own nvcc or host compiler is respected."""
    options = ["-I" + _plain(option[2:]) if option.startswith("-I") else option for option in options]
    if nvcc != "nvcc":
        return nvcc, options
    found = find_nvcc()
    if found is None:
        return nvcc, options
    host = _recorded("host_compiler")
    flags = [*options, *(os.environ.get(name, "") for name in ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"))]
    chosen = "NVCC_CCBIN" in os.environ or re.search("-ccbin|--compiler-bindir", " ".join(flags))
    if os.path.isfile(host) and not chosen:
        options += ["-ccbin", os.path.join(_plain(os.path.dirname(host)), os.path.basename(host))]
    return os.path.join(_plain(os.path.dirname(os.path.dirname(found))), "bin", _NVCC), options


def _is_plain(path: str) -> bool:
    return re.search(r"""[\s,:;'"`$\\()&|<>*?]""", path) is None


def _plain(folder: str) -> str:
    """A name for the folder that nvcc can take: it splits paths at commas, and hands them to a shell."""
    if _WINDOWS or _is_plain(folder) or not (os.path.isabs(folder) and os.path.isdir(folder)):
        return folder
    place = tempfile.gettempdir() if _is_plain(tempfile.gettempdir()) else "/tmp"
    private = os.path.join(place, f"pycuda-paths-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        os.mkdir(private, 0o700)
    alias = os.path.join(private, f"{zlib.crc32(os.fsencode(folder)):08x}")
    status = os.lstat(private)
    if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid():
        with contextlib.suppress(FileExistsError):
            os.symlink(folder, alias)
        if os.readlink(alias) == folder:
            return alias
    alias = os.path.join(tempfile.mkdtemp(dir=place), "folder")
    os.symlink(folder, alias)
    return alias
