"""The kernel that the smoke checks launch, and the values that it must give."""

from __future__ import annotations

import os
from typing import Any

import numpy

COUNT, _BLOCK = 1000, 128


def source(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name)) as file:
        return file.read()


def fill(device_pointer: int, module: Any = None) -> None:
    from pycuda.compiler import SourceModule

    kernel = (module or SourceModule(source("smoke.cu"), no_extern_c=True)).get_function("fill")
    kernel(
        numpy.uintp(device_pointer), numpy.int32(COUNT), block=(_BLOCK, 1, 1), grid=(COUNT // _BLOCK + 1, 1)
    )


def require_filled(values: Any) -> str:
    wrong = numpy.flatnonzero(values != 3 * numpy.arange(COUNT) + 1)
    if wrong.size:
        raise AssertionError(
            f"{wrong.size} of {COUNT} values are wrong; number {wrong[0]} is {values[wrong[0]]}"
        )
    return f"{COUNT} values are correct"
