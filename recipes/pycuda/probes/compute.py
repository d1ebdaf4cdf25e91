"""Usage: compute.py [FEATURE...]

Runs smoke checks on the GPU. Each FEATURE, such as curand, must be in the build and must pass its check. If a
feature is not named, its absence from the build is not a failure.
"""

from __future__ import annotations

import importlib
import sys

from gpubuild.probes.protocol import NotRun, run_checks


def kernel() -> str:
    importlib.import_module("pycuda.autoinit")
    from pycuda import gpuarray

    from . import kernels

    values = gpuarray.zeros(kernels.COUNT, "int32")
    kernels.fill(values.ptr)
    return kernels.require_filled(values.get())


def curand() -> str:
    importlib.import_module("pycuda.autoinit")
    from pycuda import _driver

    if not hasattr(_driver, "get_curand_version") and "curand" not in sys.argv:
        raise NotRun("built without cuRAND")
    from pycuda import curandom

    # Direction vectors come from the cuRAND library; the first one gives the van der Corput sequence.
    vector = curandom.generate_direction_vectors(1, curandom.direction_vector_set.VECTOR_32).get()[0]
    if list(vector) != [1 << bit for bit in reversed(range(32))]:
        raise AssertionError(f"the library's first direction vector is {vector}")
    # The generator comes from cuRAND's headers.
    sample = curandom.XORWOWRandomNumberGenerator().gen_uniform(100000, "float32").get()
    mean, variance = float(sample.mean()), float(sample.var())
    found = f"mean {mean:.3f}, variance {variance:.3f}"
    if not (
        0 <= sample.min() <= sample.max() <= 1 and abs(mean - 1 / 2) < 0.02 and abs(variance - 1 / 12) < 0.01
    ):
        raise AssertionError(f"the numbers are not uniform: {found}")
    return found


def take() -> str:
    """Check take, multi_take and multi_take_put.

    gpubuild's patches reimplement these functions, and upstream's tests skip them from CUDA 12 on.
    """
    importlib.import_module("pycuda.autoinit")
    import numpy
    from pycuda import gpuarray

    host, at, to = numpy.arange(100) * (1 + 2j), numpy.int32([7, 99, 0]), numpy.int32([2, 0, 1])
    source, at_on_gpu = gpuarray.to_gpu(host), gpuarray.to_gpu(at)
    found = [
        gpuarray.take(source, at_on_gpu),
        *gpuarray.multi_take([source, gpuarray.to_gpu(-host)], at_on_gpu),
        *gpuarray.multi_take_put([source], gpuarray.to_gpu(to), at_on_gpu, dest_shape=(3,), src_offsets=[1]),
    ]
    # Index 100 is outside the source.
    expected = [host[at], host[at], -host[at], [0, host[1], host[8]]]
    numpy.testing.assert_array_equal([array.get() for array in found], expected)
    return "take, multi_take and multi_take_put give correct values"


if __name__ == "__main__":
    run_checks(kernel, curand, *([take] if "take" in sys.argv else []))
