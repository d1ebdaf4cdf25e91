"""Usage: health.py load | kernel | name NAME FOLDER...

Runs one of doctor's checks. `load` imports pygpu. `kernel` runs a kernel on the first GPU. `name` tries to
load the library NAME, and looks in each FOLDER first.
"""

from __future__ import annotations

import ctypes
import importlib
import os
import sys

from gpubuild.probes.protocol import emit, mapped_libraries, run_checks


def load() -> str:
    for name in ("pygpu", "pygpu.blas"):
        importlib.import_module(name)
    libraries = mapped_libraries("libgpuarray")
    emit(path=os.environ.get("PATH", ""), library=libraries[0] if libraries else None)
    return ", ".join(["pygpu can be imported", *(f"and uses the library {path}" for path in libraries)])


def kernel() -> str:
    import numpy
    import pygpu

    values = pygpu.array(
        numpy.arange(100, dtype="float32"), context=pygpu.init("cuda0"), cls=pygpu.ndgpuarray
    )
    numpy.testing.assert_array_equal(numpy.asarray(values + values), numpy.arange(0, 200, 2))
    return "a kernel gives correct values on cuda0"


def try_name(name: str, *folders: str) -> None:
    """Try to load the library `name` as libgpuarray would, and report the error if loading fails.

    `folders` are searched first, and then the system loader's search path.
    """
    nearby = [path for path in (os.path.join(folder, name) for folder in folders) if os.path.exists(path)]
    try:
        ctypes.CDLL([*nearby, name][0])
    except OSError as error:
        emit(error=str(error))


if __name__ == "__main__":
    if sys.argv[1] == "name":
        try_name(*sys.argv[2:])
    else:
        run_checks(load if sys.argv[1] == "load" else kernel)
