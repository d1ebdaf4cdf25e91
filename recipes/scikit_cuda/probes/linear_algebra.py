"""Smoke checks on the GPU, for the modules that need cuSOLVER and cuSPARSE."""

from __future__ import annotations

import importlib

from gpubuild.probes.protocol import run_checks


def singular_values() -> str:
    importlib.import_module("pycuda.autoinit")
    import numpy
    from pycuda import gpuarray
    from skcuda import linalg

    linalg.init()
    matrix = numpy.cos(numpy.arange(16.0) ** 2).reshape(4, 4)
    found = linalg.svd(gpuarray.to_gpu(matrix), "N", "N").get()
    numpy.testing.assert_allclose(found, numpy.linalg.svd(matrix, compute_uv=False))
    return "cuSOLVER agrees with NumPy"


def randomised() -> str:
    """Check the randomised SVD (`rsvd`) on a low-rank matrix with many columns.

    cuBLAS processes such a matrix in several blocks. Upstream tests only small matrices of full rank.
    """
    importlib.import_module("pycuda.autoinit")
    import numpy
    from pycuda import gpuarray
    from skcuda import rlinalg

    rlinalg.init()
    random, rank = numpy.random.RandomState(0), 300
    matrix = numpy.asfortranarray(random.randn(900, rank) @ random.randn(rank, 500))
    for method in ("standard", "fast"):
        u, s, vt = (factor.get() for factor in rlinalg.rsvd(gpuarray.to_gpu(matrix), rank, 5, 1, method))
        numpy.testing.assert_allclose(u * s @ vt, matrix, atol=1e-6, err_msg=method)
    return "rsvd recovers a matrix of low rank"


def sparse() -> str:
    importlib.import_module("pycuda.autoinit")
    from skcuda import cusparse

    handle, matrix = cusparse.cusparseCreate(), cusparse.cusparseCreateMatDescr()
    cusparse.cusparseSetMatType(matrix, cusparse.CUSPARSE_MATRIX_TYPE_SYMMETRIC)
    if cusparse.cusparseGetMatType(matrix) != cusparse.CUSPARSE_MATRIX_TYPE_SYMMETRIC:
        raise AssertionError("cuSPARSE did not return the matrix type that was set")
    version = cusparse.cusparseGetVersion(handle)
    cusparse.cusparseDestroyMatDescr(matrix)
    cusparse.cusparseDestroy(handle)
    return f"cuSPARSE {version} works"


if __name__ == "__main__":
    run_checks(singular_values, randomised, sparse)
