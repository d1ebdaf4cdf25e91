"""Uses each part of PyCUDA that compiles kernels, on the GPU, and prints a digest of each result."""

import hashlib
import json

import numpy
import pycuda.autoinit  # noqa: F401
from pycuda import cumath, curandom, driver, gpuarray
from pycuda.compiler import DynamicSourceModule, SourceModule, compile
from pycuda.scan import InclusiveScanKernel

FILL = "__global__ void fill(int *out) { out[threadIdx.x] = 3 * threadIdx.x; }"
LAUNCHER = FILL.replace("fill", "child") + "__global__ void fill(int *out) { child<<<1, 32>>>(out); }"
GREETING = '__global__ void greet() { printf("%s %.2f %lld\\n", "printed", 1.5f, 1LL << 40); }'


def filled_by(module):
    out = gpuarray.zeros(32, numpy.int32)
    module.get_function("fill")(out, block=(32, 1, 1))
    assert out.get().tolist() == list(range(0, 96, 3))
    return out


host = numpy.random.default_rng(1).uniform(0.1, 4, 1000)
results = {}
for dtype in (numpy.float32, numpy.complex64, numpy.complex128):
    a = gpuarray.to_gpu((host if dtype is numpy.float32 else host + 1j * host[::-1]).astype(dtype))
    assert numpy.allclose((2 * a + 1).get(), 2 * a.get() + 1)
    made = [a / (a * a + 1), a**3, abs(a), cumath.log10(a), cumath.tanh(a), gpuarray.dot(a, a)]
    results.update({f"{dtype.__name__} {number}": each for number, each in enumerate(made)})

counts = gpuarray.to_gpu(numpy.arange(5000, dtype=numpy.int32))
results["scan"] = InclusiveScanKernel(numpy.int32, "a+b")(counts)
results["max"] = gpuarray.max(counts)
generator = curandom.XORWOWRandomNumberGenerator(lambda count: gpuarray.arange(count, dtype=numpy.int32))
results["curandom"] = generator.gen_normal(1000, numpy.float64)
results["ptx"] = filled_by(driver.module_from_buffer(compile(FILL, target="ptx")))
results["linked"] = filled_by(DynamicSourceModule(FILL))
results["launched by a kernel"] = filled_by(DynamicSourceModule(LAUNCHER))

SourceModule(GREETING).get_function("greet")(block=(1, 1, 1))
driver.Context.synchronize()
print(json.dumps({name: hashlib.sha256(each.get().tobytes()).hexdigest() for name, each in results.items()}))
