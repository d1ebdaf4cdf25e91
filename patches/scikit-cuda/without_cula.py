"""Replaces the CULA functions that rlinalg and linalg.dmd use. gpubuild adds this module to scikit-cuda.

CULA does not run on any current CUDA. Here cuSOLVER computes the large factorisations. NumPy computes the
eigenvalues of the small k by k matrix, and the least-squares solution for the amplitudes. Matrices are in
Fortran order.
"""

from __future__ import annotations

import functools
import types
from typing import Any

import numpy
from pycuda import driver, gpuarray

from . import cublas as _cublas
from . import cusolver, misc
from . import linalg as _linalg

_BLAS_PREFIXES = {"float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}


def _empty(shape: Any, dtype: Any) -> Any:
    return gpuarray.empty(shape, dtype, order="F", allocator=misc._global_cublas_allocator)


def _address(array: Any) -> int:
    return int(array.gpudata)


def _adjoint(
    dtype: str, rows: int, columns: int, source: Any, step: int, result: Any, result_step: int
) -> None:
    """Write the conjugate transpose of `source` to `result`. `rows` and `columns` are the result's shape."""
    geam, source = getattr(_cublas, f"cublas{_BLAS_PREFIXES[dtype]}geam"), int(source)
    terms = (1.0, source, step, 0.0, source, step)
    geam(misc._global_cublas_handle, "c", "c", rows, columns, *terms, int(result), result_step)


def hermitian(matrix: Any) -> Any:
    rows, columns = map(int, matrix.shape)
    result = _empty((columns, rows), matrix.dtype)
    _adjoint(matrix.dtype.name, columns, rows, matrix.gpudata, rows, result.gpudata, columns)
    return result


def _gesvd(dtype: str, jobu: str, jobvt: str, m: int, n: int, *arrays: int) -> None:
    a, lda, s, u, ldu, vt, ldvt = map(int, arrays)
    m, n = int(m), int(n)
    if m < n:
        # cuSOLVER accepts only tall matrices, so factorise the conjugate transpose. The callers need only the
        # thin factors.
        tall, left, right = _empty((n, m), dtype), _empty((n, m), dtype), _empty((m, m), dtype)
        _adjoint(dtype, n, m, a, lda, tall.gpudata, n)
        _gesvd(dtype, "S", "S", n, m, _address(tall), n, s, _address(left), n, _address(right), m)
        _adjoint(dtype, m, m, right.gpudata, m, u, ldu)
        _adjoint(dtype, m, n, left.gpudata, n, vt, ldvt)
        return
    handle, name = misc._global_cusolver_handle, f"cusolverDn{_BLAS_PREFIXES[dtype]}gesvd"
    size = getattr(cusolver, f"{name}_bufferSize")(handle, m, n)
    work, status = _empty(size, dtype), _empty(1, "int32")
    getattr(cusolver, name)(
        handle, jobu, jobvt, m, n, a, lda, s, u, ldu, vt, ldvt, _address(work), size, 0, _address(status)
    )
    if status.get()[0]:
        raise _linalg.LinAlgError("the singular values did not converge")


def _gels(dtype: str, _: str, m: int, n: int, count: int, a: Any, lda: int, b: Any, ldb: int) -> None:
    """Solve a least-squares problem. Only one right-hand side is supported."""
    matrix, right_side = numpy.empty((n, lda), dtype), numpy.empty(m, dtype)
    driver.memcpy_dtoh(matrix, int(a))
    driver.memcpy_dtoh(right_side, int(b))
    driver.memcpy_htod(int(b), numpy.linalg.lstsq(matrix.T[:m], right_side, rcond=None)[0].astype(dtype))


def _gemm(dtype: str, handle: Any, *arguments: Any) -> None:
    """Multiply two matrices. The result may be stored in the same memory as the first matrix.

    scikit-cuda's callers use the same memory for both, but cuBLAS then gives wrong results when there are
    many columns. So in that case the first matrix is copied before the multiplication.
    """
    transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc = arguments
    if int(a) == int(c):
        factor = _empty((int(lda), int(k)), dtype)
        driver.memcpy_dtod(factor.gpudata, int(a), factor.nbytes)
        a = factor.gpudata
    gemm = getattr(_cublas, f"cublas{_BLAS_PREFIXES[dtype]}gemm")
    gemm(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)


def _qr(matrix: Any, mode: str, lib: str) -> Any:
    if mode == "economic":
        return _linalg.qr(matrix, mode)
    q, r = _linalg.qr(matrix, mode)
    # The caller assumes that R is contiguous.
    return q, gpuarray.to_gpu(numpy.asfortranarray(r.get()))


def eig(matrix: Any, *_: str, lib: str = "") -> tuple[Any, Any]:
    """Return the eigenvectors and eigenvalues in LAPACK's format.

    For a real matrix, only the real parts of the eigenvalues are returned. The eigenvector of a complex
    conjugate pair takes two columns: its real part and its imaginary part.
    """
    values, vectors = numpy.linalg.eig(matrix.get())
    if matrix.dtype.kind == "f":
        values, vectors = values.real, numpy.where(values.imag < 0, -vectors.imag, vectors.real)
    return gpuarray.to_gpu(numpy.asfortranarray(vectors, matrix.dtype)), gpuarray.to_gpu(
        values.astype(matrix.dtype)
    )


def _for_each_type(name: str, function: Any) -> dict[str, Any]:
    return {
        name.format(letter): functools.partial(function, dtype) for dtype, letter in _BLAS_PREFIXES.items()
    }


cula = types.SimpleNamespace(
    _libcula_toolkit="standard",
    culaFreeBuffers=lambda: None,
    **_for_each_type("culaDevice{}gesvd", _gesvd),
    **_for_each_type("culaDevice{}gels", _gels),
)
cublas = types.SimpleNamespace(**{**vars(_cublas), **_for_each_type("cublas{}gemm", _gemm)})
linalg = types.SimpleNamespace(qr=_qr, eig=eig, vander=_linalg.vander)
