"""Smoke checks on the GPU."""

from __future__ import annotations

import importlib

from gpubuild.probes.protocol import run_checks


def transform() -> str:
    importlib.import_module("pycuda.autoinit")
    import numpy
    from pycuda import gpuarray
    from skcuda import fft

    signal, spectrum = numpy.cos(numpy.arange(64.0)), gpuarray.empty(33, "complex128")
    fft.fft(gpuarray.to_gpu(signal), spectrum, fft.Plan(64, numpy.float64, numpy.complex128))
    numpy.testing.assert_allclose(spectrum.get(), numpy.fft.rfft(signal), atol=1e-9)
    return "cuFFT agrees with NumPy"


def sums() -> str:
    importlib.import_module("pycuda.autoinit")
    import numpy
    from pycuda import gpuarray
    from skcuda import misc

    misc.init()
    matrix = numpy.arange(12.0).reshape(3, 4)
    numpy.testing.assert_array_equal(misc.sum(gpuarray.to_gpu(matrix), axis=0).get(), matrix.sum(axis=0))
    return "cuBLAS agrees with NumPy"


if __name__ == "__main__":
    run_checks(transform, sums)
