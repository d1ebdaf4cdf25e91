"""Usage: who_compiles.py own|callers|NAME...

Uses PyCUDA with a stand-in for the GPU, and prints which compilers each operation used.
"""

import json
import logging
import sys
from unittest import mock

import numpy
from pycuda import driver

driver.Context = mock.MagicMock()
driver.Context.get_device().compute_capability.return_value = (9, 0)
driver.Context.get_device().get_attribute.return_value = 1
driver.module_from_buffer = mock.MagicMock()
driver.memcpy_dtoh = mock.MagicMock()

from pycuda import characterize, compiler, cumath, curandom, elementwise, gpuarray, reduction, scan  # noqa: E402

gpuarray.splay = lambda *arguments: ((1, 1), (1, 1, 1))
gpuarray.GPUArray.get = mock.MagicMock()


def array(dtype, allocator=lambda size: 256):
    return gpuarray.GPUArray(4, dtype, allocator, gpudata=256)


def allocator_that_compiles(size):
    compiler.SourceModule("__global__ void clear() {}")
    raise MemoryError


def use_that_allocator():
    try:
        array("f4", allocator_that_compiles) + array("f4")
    except MemoryError:
        return


def start_generator():
    """This much of a generator's start compiles its kernels. The rest launches them."""
    generator = object.__new__(curandom.XORWOWRandomNumberGenerator)
    curandom._RandomNumberGeneratorBase.__init__(generator, "curandStateXORWOW", "unsigned int", 1, "")


def ask_size():
    with mock.patch.object(gpuarray, "empty"):
        characterize.sizeof("P", "struct P { char c; };")


OWN = {
    "add": lambda: array("f4") + array("c8"),
    "power": lambda: array("i8") ** array("f4"),
    "tanh": lambda: cumath.tanh(array("c8")),
    "dot": lambda: gpuarray.dot(array("c8"), array("c8")),
    "max": lambda: gpuarray.max(array("f8")),
    "sum": lambda: gpuarray.sum(array("f4")),
    "take": lambda: gpuarray.take(array("c8"), array("i4")),
    "generator": start_generator,
}
CALLERS = {
    "SourceModule": lambda: compiler.SourceModule("__global__ void nothing() {}"),
    "ElementwiseKernel": lambda: elementwise.ElementwiseKernel("float *x", "x[i] = 1")(array("f4")),
    "ReductionKernel": lambda: reduction.ReductionKernel(numpy.float32, "0", "a+b", "x[i]", "float *x"),
    "scan": lambda: scan.ExclusiveScanKernel(numpy.int32, "a+b", 0),
    "sizeof": ask_size,
    "allocator": use_that_allocator,
}

steps, handler = [], logging.Handler()
handler.emit = lambda record: steps.append(record.getMessage().partition(":")[0])
logging.getLogger("pycuda.kernels").addHandler(handler)
logging.getLogger("pycuda.kernels").setLevel(logging.DEBUG)

used = {}
for group, operations in (("own", OWN), ("callers", CALLERS)):
    for name, operation in operations.items():
        if {group, name} & set(sys.argv):
            steps.clear()
            operation()
            used[name] = sorted(set(steps))
print(json.dumps(used))
