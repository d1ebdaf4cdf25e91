"""Stand-ins for what CI cannot have, such as a GPU's driver, or need not download, such as an old copy."""

import tarfile
import zipfile

from support.commands import sh
from support.environments import write_tree

DRIVER_SOURCE = """
#include <stdlib.h>
#include <string.h>
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuInit(unsigned flags) { return STATUS; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceComputeCapability(int *major, int *minor, int device) {
  *major = ARCHITECTURE / 10, *minor = ARCHITECTURE % 10;
  return 0;
}
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, "Stand-in GPU", size); return 0; }
int cuDeviceTotalMem_v2(size_t *size, int device) { *size = 8ull << 30; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
  *value = which == 75 ? ARCHITECTURE / 10 : which == 76 ? ARCHITECTURE % 10 : OTHER_ATTRIBUTES;
  return 0;
}
int cuGetErrorString(int status, const char **text) {
  *text = status == 200 ? "device kernel image is invalid"
      : status == 222 ? "the provided PTX was compiled with an unsupported toolchain."
      : "the stand-in driver does nothing";
  return 0;
}
int cuGetErrorName(int status, const char **text) { *text = "CUDA_ERROR_NOT_SUPPORTED"; return 0; }
"""


def stand_in_library(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    sh("gcc", "-shared", "-fPIC", "-xc", "-", *flags, "-o", path, input=source)
    return path


def driver_source(version, *, architecture=None, status=None, symbols=(), results=None, other_attributes=0):
    """A driver that tells a version and perhaps has a GPU. Other calls fail, or give `results`."""
    results = dict.fromkeys(symbols, 801) | (results or {})
    others = [
        f"int {name}() {{ return {n}; }}\n" for name, n in results.items() if f" {name}(" not in DRIVER_SOURCE
    ]
    status = (0 if architecture else 100) if status is None else status
    macros = {"VERSION": version, "STATUS": status, "ARCHITECTURE": architecture or 0}
    macros["OTHER_ATTRIBUTES"] = other_attributes
    return "".join([*(f"#define {name} {value}\n" for name, value in macros.items()), DRIVER_SOURCE, *others])


def stand_in_driver(folder, version, **behaviour):
    stand_in_library(folder / "libcuda.so.1", driver_source(version, **behaviour), "-Wl,-soname,libcuda.so.1")
    return {"LD_LIBRARY_PATH": folder}


def symbols_of(library, which):
    """The driver's functions that a library has ("defined") or calls ("undefined")."""
    names = [line.split()[-1] for line in sh("nm", "-D", f"--{which}-only", library).splitlines()]
    return [name for name in names if name.startswith("cu") and name[2].isupper()]


def stand_in_toolkit(root, version, without=()):
    """Enough of a toolkit to be chosen, but not to compile with."""
    major, minor = map(int, version.split("."))
    headers = (
        "cudaGL.h",
        "cudaProfiler.h",
        "cuda_runtime.h",
        "crt/host_config.h",
        "curand.h",
        "curand_kernel.h",
    )
    files = {f"include/{name}": "" for name in headers} | {
        "include/cuda.h": f"#define CUDA_VERSION {major * 1000 + minor * 10}\n",
        "lib64/libcurand.so.10": "",
        f"lib64/libnvrtc.so.{major}": "",
        "bin/nvcc": f"#!/bin/sh\necho 'Cuda compilation tools, release {version}, V{version}.0'\n",
    }
    write_tree(root, {name: text for name, text in files.items() if name not in without})
    if "bin/nvcc" not in without:
        (root / "bin/nvcc").chmod(0o755)
    return root


def stand_in_wheel(folder, name, version, files=None, requires=(), data=None):
    """A small pure-Python wheel. Under a real package's name, it stands in for an old copy of that."""
    info = f"{name}-{version}.dist-info"
    metadata = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
    members = {
        **({f"{name}/__init__.py": f"VERSION_TEXT = {version!r}\n"} if files is None else files),
        **{f"{name}-{version}.data/data/{path}": text for path, text in (data or {}).items()},
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *metadata, ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in members.items():
            archive.writestr(path, text)
    return wheel


def stand_in_project(folder, name, version):
    setup = f"from setuptools import setup\nsetup(name={name!r}, version={version!r}, packages=[{name!r}])\n"
    return write_tree(folder, {"setup.py": setup, f"{name}/__init__.py": f"VERSION_TEXT = {version!r}\n"})


def tarball(tree, path):
    with tarfile.open(path, "w:gz") as archive:
        archive.add(tree, tree.name)
    return path
