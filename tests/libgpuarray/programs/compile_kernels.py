"""Compiles each kind of pygpu's kernels for cuda0. No value is read, so a stand-in driver is enough."""

import numpy
import pygpu

context = pygpu.init("cuda0")
for dtype in ("float16", "float32", "int64"):
    array = pygpu.array(numpy.ones((8, 8), dtype), context=context, cls=pygpu.ndgpuarray)
    array * array + 2
    array // 3
    array.astype("float64")
    array.take1(pygpu.array(numpy.arange(4), context=context))
    if dtype != "float16":
        array.sum(axis=0)
