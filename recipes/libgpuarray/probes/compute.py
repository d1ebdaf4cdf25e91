"""Usage: compute.py DEVICE

Smoke checks on one of libgpuarray's devices.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

from gpubuild.probes.protocol import NotRun, run_checks

DEVICE, SIDE = sys.argv[1], 32


@functools.lru_cache(maxsize=None)
def operands() -> tuple[Any, Any]:
    """Return the same matrix on the host and on the device. Its sums and products are exact in float32."""
    import numpy
    import pygpu

    host = (numpy.arange(SIDE * SIDE, dtype="float32") % 7).reshape(SIDE, SIDE)
    return host, pygpu.array(host, context=pygpu.init(DEVICE), cls=pygpu.ndgpuarray)


def compare(found: Any, expected: Any) -> str:
    import numpy

    numpy.testing.assert_array_equal(numpy.asarray(found), expected)
    return f"{expected.size} values are correct"


def kernel() -> str:
    host, device = operands()
    return compare(device * device + device, host * host + host)


def reduction() -> str:
    host, device = operands()
    return compare(device.sum(axis=0), host.sum(axis=0))


def blas() -> str:
    import pygpu.blas

    host, device = operands()
    output = pygpu.zeros(host.shape, "float32", context=device.context)
    try:
        product = pygpu.blas.gemm(1, device, device, 0, output)
    except pygpu.gpuarray.GpuArrayException as error:
        if DEVICE.startswith("opencl") and "Missing Blas library" in str(error):
            raise NotRun("BLAS on OpenCL needs CLBlast: `sudo apt install libclblast1`") from None
        raise
    return compare(product, host @ host)


if __name__ == "__main__":
    run_checks(kernel, reduction, blas)
