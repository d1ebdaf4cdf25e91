"""Implements gpuarray's take functions without textures. gpubuild adds this module to PyCUDA.

An index outside the source array gives zero, as in the original functions, which used textures.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy
from pycuda.elementwise import get_elwise_kernel
from pycuda.tools import ScalarArg, VectorArg, context_dependent_memoize, dtype_to_ctype


def take(a: Any, indices: Any, out: Any = None, stream: Any = None) -> Any:
    return multi_take([a], indices, None if out is None else [out], stream)[0]


def multi_take(arrays: Sequence[Any], indices: Any, out: Any = None, stream: Any = None) -> Any:
    return _copy(arrays, None, indices, indices.shape, out, stream, None)


def multi_take_put(
    arrays: Sequence[Any],
    dest_indices: Any,
    src_indices: Any,
    dest_shape: Any = None,
    out: Any = None,
    stream: Any = None,
    src_offsets: Sequence[int] | None = None,
) -> Any:
    if dest_indices.dtype != src_indices.dtype:
        raise TypeError("dest_indices and src_indices must have the same dtype")
    if dest_indices.shape != src_indices.shape:
        raise ValueError("dest_indices and src_indices must have the same shape")
    return _copy(arrays, dest_indices, src_indices, dest_shape, out, stream, src_offsets)


def _copy(
    arrays: Sequence[Any],
    dest_indices: Any,
    src_indices: Any,
    shape: Any,
    out: Any,
    stream: Any,
    offsets: Any,
) -> Any:
    from pycuda.gpuarray import GPUArray

    if out is None:
        out = [GPUArray(shape, array.dtype, array.allocator) for array in arrays]
    if offsets is None:
        offsets = [0] * len(arrays)
    if len(src_indices.shape) != 1:
        raise ValueError("indices must have one dimension")
    if not len(arrays) == len(out) == len(offsets):
        raise ValueError("there must be one output, and one offset, for each array")
    if any(source.dtype != target.dtype for source, target in zip(arrays, out)):
        raise TypeError("each output must have the same dtype as its source array")
    if dest_indices is None and any(target.size < src_indices.size for target in out):
        raise ValueError("an output is shorter than the indices")
    if not all(
        array.flags.forc
        for array in (*arrays, *out, src_indices, src_indices if dest_indices is None else dest_indices)
    ):
        raise RuntimeError("the arrays must be contiguous")

    for source, target, offset in zip(arrays, out, offsets) if src_indices.size else ():
        pointers = [
            array.gpudata or 0
            for array in (target, src_indices if dest_indices is None else dest_indices, source, src_indices)
        ]
        kernel = _kernel(source.dtype, src_indices.dtype, dest_indices is not None)
        kernel.prepared_async_call(
            src_indices._grid,
            src_indices._block,
            stream,
            *pointers,
            int(offset),
            source.size,
            src_indices.size,
        )
    return out


@context_dependent_memoize
def _kernel(dtype: Any, index_dtype: Any, scatters: bool) -> Any:
    arguments = [VectorArg(dtype, "target"), VectorArg(index_dtype, "to")]
    arguments += [VectorArg(dtype, "source"), VectorArg(index_dtype, "at")]
    arguments += [ScalarArg(numpy.intp, "offset"), ScalarArg(numpy.intp, "size")]
    place = "to[i]" if scatters else "i"
    operation = f"long long j = at[i] + offset; target[{place}] = 0 <= j && j < size ? source[j] : value()"
    return get_elwise_kernel(arguments, operation, "take", preamble=f"typedef {dtype_to_ctype(dtype)} value;")
